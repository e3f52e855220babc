"""Labelled shapes from the assorted designs, of one category or of all furniture."""

from zlib import crc32

import numpy as np

from partlab.shapes.categories import ALL_CATEGORIES, CATEGORIES, FURNITURE
from partlab.shapes.frames import to_unit_sphere
from partlab.shapes.furniture.assorted import DESIGNERS
from partlab.shapes.furniture.surfaces import DesignSampler, sample
from partlab.shapes.shape import Shape

# How often each kind is drawn among all furniture. Chairs and tables vary the most.
ODDS = {
    "chair": 32,
    "table": 33,
    "stool": 6,
    "cabinet": 7,
    "bookshelf": 6,
    "sofa": 5,
    "bed": 5,
    "lamp": 5,
    "other": 6,
    "bin": 1.7,
    "tv": 2,
    "tub": 1.3,
}
# To a model of chairs, a stool is a chair that has no back.
STOOL_SHARE = 0.12
FURNITURE_POINTS = 2**14
CATEGORY_POINTS = 2**13


def generate_assorted(category: str, number: int) -> Shape:
    """Shape ``number`` of a category: y up, facing +z, radius 1, and the same on every call."""
    rng = DesignSampler(np.random.default_rng([crc32(f"assorted {category}".encode()), number]))
    mixed = category in (FURNITURE.name, ALL_CATEGORIES)
    kind = rng.style(**ODDS) if mixed else category
    if category == "chair" and rng.bernoulli(STOOL_SHARE):
        kind = "stool"
    design = DESIGNERS[kind](rng)
    count = FURNITURE_POINTS if category == FURNITURE.name else CATEGORY_POINTS
    cloud, piece = sample([piece.surfaces for piece in design.values()], count, rng.generator)
    shape = Shape(f"assorted-{kind}-{number}", to_unit_sphere(cloud).astype(np.float32), category=kind if mixed else "")
    parts = FURNITURE if mixed else CATEGORIES[category]
    if not parts.clustered:
        shape.labels = np.array([parts.part_names.index("body" if name == "whole" else name) for name in design])[piece]
        shape.styles = {name: piece.style for name, piece in design.items() if piece.style}
    return shape
