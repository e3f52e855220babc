"""Draw the README's sheet of generated furniture: furniture_sheet.py PICTURE"""

import sys

from PIL import Image

from partlab.shapes.furniture import generate
from partlab.views.colours import part_colours
from partlab.views.pictures import Panel, draw_sheet

COUNTS = {"chair": 16, "table": 8, "lamp": 8, "bed": 8}

if __name__ == "__main__":
    shapes = [generate(category, number + 3) for category, count in COUNTS.items() for number in range(count)]
    draw_sheet([Panel(s.points, part_colours(s.labels)) for s in shapes], sys.argv[1], columns=8, inches=1.3)
    Image.open(sys.argv[1]).convert("RGB").quantize(32).save(sys.argv[1])
