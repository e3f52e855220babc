"""MPC's removal: any of a shape's single pieces, so that one arm may go and the other stay."""

from random import Random

import numpy as np

from partlab.data.descriptions import MIN_REMOVED_SHARE
from partlab.data.shape_set import ShapeSet
from partlab.errors import PartlabError
from partlab.inference.cleaning import MIN_POINTS
from partlab.shapes.shape import Shape

MAX_PIECES = 256


def _least(shape: Shape) -> float:
    return max(MIN_REMOVED_SHARE * len(shape.points), MIN_POINTS)


def _sizes(shape: Shape) -> np.ndarray:
    if shape.instances is None:
        raise PartlabError(
            f"--data.benchmark instances needs PartNet's part trees, and the source of {shape.id} has none; "
            "give a folder in PartNet's data_v0 layout"
        )
    return np.bincount(shape.instances[shape.instances >= 0], minlength=1)


def separable(shapes: ShapeSet) -> np.ndarray:
    """(S,) which shapes keep enough without their largest piece."""
    sizes = ((_sizes(shapes[index]), _least(shapes[index])) for index in range(len(shapes)))
    found = np.array([len(s) <= MAX_PIECES and min(s.max(), s.sum() - s.max()) >= least for s, least in sizes])
    if not found.any():
        raise PartlabError("no shape of a split has two pieces, so --data.benchmark instances can remove none")
    return found


def draw_pieces(shape: Shape, random: Random) -> tuple[list[int], list[int]]:
    """Between one and all but one of a separable shape's pieces, and the parts that they belong to."""
    assert shape.instances is not None and shape.labels is not None
    sizes = _sizes(shape)
    pieces = np.flatnonzero(sizes).tolist()
    while True:
        removed = random.sample(pieces, random.randint(1, len(pieces) - 1))
        if _least(shape) <= sizes[removed].sum() <= sizes.sum() - _least(shape):
            lost = np.bincount(shape.labels[np.isin(shape.instances, removed)].clip(0))
            return removed, np.flatnonzero(lost >= np.minimum(_least(shape), lost.max())).tolist()
