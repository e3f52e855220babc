"""Complete one unseen generated chair under several prompts: demo.py MODEL FOLDER"""

import sys
from pathlib import Path

import numpy as np

import partlab
from partlab.files import Cloud, write_cloud
from partlab.shapes.furniture import generate
from partlab.views.pictures import completion_panel, draw_sheet

# In the generator's test split.
CHAIR = 29
PROMPTS = {
    "leg": [
        "four straight legs",
        "four splayed legs",
        "five-star swivel base",
        "sled base",
        "pedestal base",
    ],
    "back": ["tall upright back", "tall inclined back", "low back", "round back", "tall open back"],
}


def main(model_path: str, folder: Path) -> None:
    model, chair, panels = partlab.load(model_path), generate("chair", CHAIR), []
    write_cloud(folder / "chair.ply", Cloud(chair.points))
    for part, prompts in PROMPTS.items():
        partial = chair.points[chair.labels != model.part_names.index(part)]
        write_cloud(folder / f"chair_without_{part}.ply", Cloud(partial))
        panels.append(completion_panel(partial[:2048], np.empty((0, 3)), 0, "input"))
        for prompt in prompts:
            [done] = model.complete(partial, prompt, up="y", front="+z")
            new = done.generated
            panels.append(completion_panel(partial[:2048], done.points[new], done.labels[new], f'"{prompt}"'))
    legless = chair.points[chair.labels != model.part_names.index("leg")]
    panels.append(completion_panel(legless[:2048], np.empty((0, 3)), 0, "input"))
    for number, done in enumerate(model.complete(legless, "legs", up="y", front="+z", samples=6)[1:], 1):
        new = done.generated
        panels.append(
            completion_panel(legless[:2048], done.points[new], done.labels[new], f'"{done.prompt}", sample {number}')
        )
    draw_sheet(panels, folder / "demo.png", columns=6, same_scale=True, azimuth=50, elevation=14)
    print(f"The picture is {folder / 'demo.png'}; its inputs, with y up, lie beside it.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
