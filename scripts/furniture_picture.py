"""Draw the README's picture of the shipped model on the example scan: furniture_picture.py docs/images/example.png"""

import sys
from pathlib import Path

import numpy as np

import partlab
from partlab.views.pictures import completion_panel, draw_sheet

PROMPTS = (None, "splayed legs", "sled base", "five-star swivel base")

if __name__ == "__main__":
    model = partlab.load("furniture")
    scan = partlab.read_points(Path(__file__).parents[1] / "examples/scan.ply")
    panels = [completion_panel(scan, np.empty((0, 3)), 0, "examples/scan.ply")]
    for prompt in PROMPTS:
        [done] = model.complete(scan, prompt, replace=["leg"] if prompt else [])
        given = done.points[~done.generated]
        title = f'"{prompt}"' if prompt else "completed"
        panels.append(completion_panel(given, done.points[done.generated], done.labels[done.generated], title))
    draw_sheet(panels, sys.argv[1], same_scale=True, azimuth=35, elevation=12, inches=2.4)
