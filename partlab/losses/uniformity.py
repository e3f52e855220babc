"""Losses against clumps, which need no truth."""

from torch import Tensor

from partlab import ops

SPREAD_NEIGHBOURS = 15
PATCHES = 100
PATCH_NEIGHBOURS = 30


def _spacing(centres: Tensor, points: Tensor, k: int) -> Tensor:
    """(B, Q) mean distances from some of a cloud's own points to their ``k`` neighbours."""
    return ops.knn(centres, points, k + 1)[0][..., 1:].mean(-1)


def spread(points: Tensor) -> Tensor:
    """USSPA's: how much the spacing varies within each (B, N, 3) cloud."""
    return _spacing(points, points, SPREAD_NEIGHBOURS).std(1).mean()


def patch_variance(points: Tensor) -> Tensor:
    """ShapeInversion's: how much the relative spacing varies over the patches of the whole batch."""
    spacing = _spacing(ops.gather(points, ops.farthest_points(points, PATCHES)), points, PATCH_NEIGHBOURS)
    return (spacing / (spacing.mean() + 1e-8)).var()
