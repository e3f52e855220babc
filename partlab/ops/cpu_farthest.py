"""Farthest-point sampling on a CPU. A large cloud is dealt into grid cells, and a step visits only those in reach."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from partlab.ops.lanes import FAR, Array, inlined, kernel, parallel, squared_bits
from partlab.ops.threads import launch

# Below these, visiting every point is quicker.
GRID_FROM_POINTS = 6000
GRID_FROM_COUNT = 64
POINTS_PER_FACE_CELL = 900


@inlined
def _update(xs: Array, ys: Array, zs: Array, gaps: Array, x: float, y: float, z: float) -> tuple[np.int32, np.int32]:
    """Shrink the gaps to a new point; give the widest and its first row."""
    widest, first = np.int32(0), FAR
    for i in range(len(gaps)):
        gaps[i] = gap = min(gaps[i], squared_bits(xs[i] - x, ys[i] - y, zs[i] - z))
        widest = max(widest, gap)
    for i in range(len(gaps)):
        first = min(first, np.int32(i) if gaps[i] == widest else FAR)
    return widest, first


@kernel
def _spread(cloud: Array, out: Array) -> None:
    xs, ys, zs = cloud[:, 0].copy(), cloud[:, 1].copy(), cloud[:, 2].copy()
    gaps = np.full(len(cloud), FAR, np.int32)
    latest = np.int32(0)
    for step in range(1, len(out) if len(cloud) else 0):
        out[step] = latest = _update(xs, ys, zs, gaps, xs[latest], ys[latest], zs[latest])[1]


@kernel
def _deal(cloud: Array) -> tuple[Array, Array]:
    """The rows in order of their cells, ascending within each, and where each occupied cell starts."""
    side = int((len(cloud) / POINTS_PER_FACE_CELL) ** 0.5) + 2
    cells = np.zeros(len(cloud), np.uint32)
    for axis in range(3):
        # Any grid gives the exact answer, so its span comes from a sample, without the strays.
        sample = np.sort(cloud[:: len(cloud) // 256, axis])
        low = sample[2]
        scale = np.float32(side) / (sample[-3] - sample[2])
        for i in range(len(cloud)):
            place = (cloud[i, axis] - low) * scale
            cells[i] = cells[i] * side + (np.uint32(min(place, side - 1)) if place > 0 else np.uint32(0))
    starts = np.zeros(side**3 + 1, np.int64)
    order = np.empty(len(cloud), np.int32)
    for cell in cells:
        starts[cell + 1] += 1
    starts = starts.cumsum()
    occupied = np.unique(starts)
    for i in range(len(cloud)):
        order[starts[cells[i]]] = i
        starts[cells[i]] += 1
    return order, occupied


@kernel
def _spread_by_cells(cloud: Array, out: Array) -> None:
    order, starts = _deal(cloud)
    count, zero = len(starts) - 1, np.float32(0)
    dealt = np.empty((3, len(cloud)), np.float32)
    low = np.empty((3, count), np.float32)
    high = np.empty((3, count), np.float32)
    for cell in range(count):
        for axis in range(3):
            least, most = np.float32(np.inf), np.float32(-np.inf)
            for i in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
                dealt[axis, i] = value = cloud[np.uint32(order[i]), axis]
                least, most = min(least, value), max(most, value)
            low[axis, cell], high[axis, cell] = least, most
    gaps = np.full(len(cloud), FAR, np.int32)
    widest = np.full(count, FAR, np.int32)
    rows = order[starts[:-1]]
    reached = np.empty(count, np.bool_)
    latest = np.int32(0)
    for step in range(1, len(out)):
        x, y, z = cloud[latest, 0], cloud[latest, 1], cloud[latest, 2]
        for cell in range(count):
            reached[cell] = widest[cell] > squared_bits(
                max(low[0, cell] - x, x - high[0, cell], zero),
                max(low[1, cell] - y, y - high[1, cell], zero),
                max(low[2, cell] - z, z - high[2, cell], zero),
            )
        for cell in range(count):
            if reached[cell]:
                i, j = starts[cell], starts[cell + 1]
                widest[cell], first = _update(dealt[0, i:j], dealt[1, i:j], dealt[2, i:j], gaps[i:j], x, y, z)
                rows[cell] = order[i + first]
        top, latest = np.int32(0), FAR
        for cell in range(count):
            top = max(top, widest[cell])
        for cell in range(count):
            row = rows[cell]
            latest = min(latest, row if widest[cell] == top else FAR)
        out[step] = latest


@parallel
def _farthest_points(points: Array, lengths: Array, out: Array) -> None:
    for b in prange(len(points)):
        if lengths[b] >= GRID_FROM_POINTS and out.shape[1] >= GRID_FROM_COUNT:
            _spread_by_cells(points[b, : lengths[b]], out[b])
        else:
            _spread(points[b, : lengths[b]], out[b])


def farthest_points(points: Tensor, count: int, lengths: Tensor) -> Tensor:
    indices = np.zeros((len(points), count), np.int64)
    launch(_farthest_points, points, lengths, indices)
    return torch.from_numpy(indices)
