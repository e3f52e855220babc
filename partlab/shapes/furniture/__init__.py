"""Generated furniture, so that every experiment runs with no download."""

from zlib import crc32

import numpy as np

from partlab.errors import PartlabError
from partlab.shapes.categories import CATEGORIES
from partlab.shapes.frames import to_unit_sphere
from partlab.shapes.furniture import unlabelled
from partlab.shapes.furniture.beds import bed
from partlab.shapes.furniture.chairs import chair
from partlab.shapes.furniture.lamps import lamp
from partlab.shapes.furniture.surfaces import DesignSampler, sample
from partlab.shapes.furniture.tables import table
from partlab.shapes.shape import Shape

DESIGNERS = {
    "chair": chair,
    "table": table,
    "lamp": lamp,
    "bed": bed,
    "bin": unlabelled.trash_bin,
    "tv": unlabelled.tv,
    "cabinet": unlabelled.cabinet,
    "bookshelf": unlabelled.bookshelf,
    "sofa": unlabelled.sofa,
    "tub": unlabelled.tub,
}


def check_category(category: str) -> None:
    if category not in DESIGNERS:
        raise PartlabError(
            f"there are no built-in shapes for {category!r}, only for {', '.join(DESIGNERS)}; "
            "give your own with --data.source"
        )


def generate(category: str, number: int, points: int = 8192) -> Shape:
    """Shape ``number`` of a category: y up, facing +z, radius 1, and the same on every call."""
    check_category(category)
    rng = DesignSampler(np.random.default_rng([crc32(category.encode()), number]))
    design = DESIGNERS[category](rng)
    cloud, piece = sample([piece.surfaces for piece in design.values()], points, rng.generator)
    shape = Shape(f"{category}-{number}", to_unit_sphere(cloud).astype(np.float32))
    if not CATEGORIES[category].clustered:
        shape.labels = np.array([CATEGORIES[category].find_part(name) for name in design])[piece]
        shape.styles = {name: piece.style for name, piece in design.items() if piece.style}
    return shape
