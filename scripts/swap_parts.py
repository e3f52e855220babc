"""Draw part-feature swaps between two unseen generated chairs: swap_parts.py PPCC_MODEL PICTURE"""

import sys

import partlab
from partlab.shapes.furniture import generate
from partlab.views.colours import part_colours
from partlab.views.pictures import Panel, draw_sheet

# In the generator's test split.
CHAIRS = (86, 29)

if __name__ == "__main__":
    model, panels = partlab.load(sys.argv[1]), []
    chairs = dict(zip("AB", (generate("chair", number, 2048) for number in CHAIRS), strict=True))
    for name, other in ("AB", "BA"):
        panels.append(Panel(chairs[name].points, part_colours(chairs[name].labels), name))
        for part in ("leg", "back", "armrest"):
            points, labels = model.swap_part(chairs[name].points, chairs[other].points, part, up="y", front="+z")
            panels.append(Panel(points, part_colours(labels), f"{name} with {other}'s {part}"))
    draw_sheet(panels, sys.argv[2], columns=4, same_scale=True)
