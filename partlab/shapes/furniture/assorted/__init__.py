"""A far wider range of furniture than ``furniture.generate`` gives, to train networks that meet real designs.

A design is in metres, has y up, faces +z and stands on y = 0. Its surfaces may pass through one another.
"""

from functools import partial

from partlab.shapes import furniture
from partlab.shapes.categories import Y
from partlab.shapes.furniture.assorted import beds, chairs, fixtures, lamps, others, seating, storage, tables
from partlab.shapes.furniture.assorted.solids import Designer, all_surfaces, moved
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface

BASIC_SHARE = 0.15
# Modellers often leave out the faces that look at the floor.
OPEN_BELOW_SHARE = 0.05

_OWN_DESIGNERS: dict[str, Designer] = {
    "chair": chairs.chair,
    "stool": seating.stool,
    "table": tables.table,
    "lamp": lamps.lamp,
    "bed": beds.bed,
    "bin": fixtures.trash_bin,
    "tv": fixtures.tv,
    "cabinet": storage.cabinet,
    "bookshelf": storage.bookshelf,
    "sofa": seating.sofa,
    "tub": fixtures.tub,
    "other": others.other,
}


def _open_below(surface: Surface) -> Surface:
    return surface[1:] if len(surface) > 3 and (surface[:2, :, Y] == surface[..., Y].min()).all() else surface


def _design(kind: str, rng: DesignSampler) -> Design:
    basic = kind in furniture.DESIGNERS and rng.bernoulli(BASIC_SHARE)
    design = (furniture.DESIGNERS if basic else _OWN_DESIGNERS)[kind](rng)
    if rng.bernoulli(OPEN_BELOW_SHARE):
        design = {name: Piece(piece.style, list(map(_open_below, piece.surfaces))) for name, piece in design.items()}
    # Slanted feet and rockers dip below the height that they were drawn from.
    floor = min(float(surface[..., Y].min()) for surface in all_surfaces(design))
    return {name: Piece(piece.style, moved(piece.surfaces, y=-floor)) for name, piece in design.items()}


DESIGNERS: dict[str, Designer] = {kind: partial(_design, kind) for kind in _OWN_DESIGNERS}
