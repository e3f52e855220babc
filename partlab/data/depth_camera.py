"""A pinhole depth camera for dense clouds of radius about 1, as batched tensor operations."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from partlab import ops

PIXELS = 128
FIELD = 2.3
SPACING_QUERIES = 64
SPACING_POINTS = 2048
SPACING_NEIGHBOURS = 8


class View(NamedTuple):
    """(B, N) which points a camera sees, and their (B, N) places across and up its image."""

    seen: Tensor
    across: Tensor
    upward: Tensor


def point_spacing(points: Tensor, counts: Tensor) -> Tensor:
    """(B, 1) the side of a square of surface that holds one point, for shuffled clouds of (B,) distinct points."""
    sample = points[:, :SPACING_POINTS]
    radii = ops.knn(sample[:, :SPACING_QUERIES], sample, SPACING_NEIGHBOURS + 1)[0][..., -1]
    area = torch.pi * radii.square().mean(1) / SPACING_NEIGHBOURS
    return (area * (SPACING_POINTS / counts).clamp(max=1)).sqrt()[:, None]


def _spread(image: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Combine each pixel with its eight neighbours; the result is two pixels smaller each way."""
    rows = combine(combine(image[:, :-2], image[:, 1:-1]), image[:, 2:])
    return combine(combine(rows[..., :-2], rows[..., 1:-1]), rows[..., 2:])


def _slope(before: Tensor, middle: Tensor, after: Tensor) -> Tensor:
    """The gentler of the steps to either side, and none at a ridge, so that an object's edge is no slope."""
    rise = middle - before
    next_rise = after - middle
    return rise.abs().minimum(next_rise.abs()).where(rise * next_rise > 0, 0)


def _slopes(depths: Tensor) -> Tensor:
    """How much (B, H, W) depths change from pixel to pixel."""
    padded = functional.pad(depths, (2, 2, 2, 2), value=-torch.inf)
    down = _slope(padded[:, :-4, 2:-2], depths, padded[:, 4:, 2:-2])
    return down.hypot(_slope(padded[:, 2:-2, :-4], depths, padded[:, 2:-2, 4:])) / 2


def look(
    points: Tensor,
    spacing: Tensor,
    azimuth: Tensor,
    elevation: Tensor,
    distance: Tensor,
    tolerance: Tensor | float,
    max_slope: Tensor | None = None,
) -> View:
    """What (B,) cameras that face the origin see of (B, N, 3) points.

    ``tolerance`` is how many pixels a point may lie behind its pixel's nearest. A low one thins grazing surfaces.
    Those steeper than the (B, 1) ``max_slope``, the tangent of the angle of incidence, return nothing.
    """
    towards = torch.stack([azimuth.sin() * elevation.cos(), elevation.sin(), azimuth.cos() * elevation.cos()], -1)
    right = torch.stack([azimuth.cos(), torch.zeros_like(azimuth), -azimuth.sin()], -1)
    across, upward, nearness = (
        torch.stack([right, torch.linalg.cross(towards, right), towards], 1) @ points.mT
    ).unbind(1)
    zoom = (distance[:, None] - 0.5) / (distance[:, None] - nearness).clamp(min=0.1)
    across = across * zoom
    upward = upward * zoom
    pixel_size = spacing.clamp(min=FIELD / PIXELS)
    column, row = ((axis / pixel_size + PIXELS / 2).clamp(0, PIXELS - 1).int() for axis in (across, upward))
    pixel = (row * PIXELS + column).long()
    nearest = points.new_full((len(points), PIXELS**2), -torch.inf).scatter_reduce_(1, pixel, nearness, "amax")
    # Points leave gaps between them. Closing those keeps what lies behind a surface from showing through it.
    padded = functional.pad(nearest.view(-1, PIXELS, PIXELS), (2, 2, 2, 2), value=-torch.inf)
    closed = _spread(_spread(padded, torch.maximum), torch.minimum)
    if max_slope is not None:
        closed = closed.masked_fill(_slopes(closed) > (max_slope * pixel_size)[..., None], torch.inf)
    return View(nearness >= closed.flatten(1).gather(1, pixel) - tolerance * pixel_size, across, upward)
