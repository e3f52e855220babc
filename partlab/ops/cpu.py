"""CPU search in numba.

Both clouds are sorted into k-d trees. A leaf of queries then walks the other tree together, one query per
SIMD lane, so small clouds run at vector speed and large ones in N log N. Non-negative floats order like
their bit patterns, which lets integer minima and maxima do the comparing: those vectorise, and NaN cannot
derail them.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, prange, types
from numba.extending import intrinsic
from torch import Tensor

from partlab.ops.threads import launch

Array = np.ndarray
LANES = 32
LEAVES_PER_TASK = 8
FAR = np.int32(2**31 - 1)
kernel = njit(cache=True, error_model="numpy", fastmath={"contract"})
inlined = njit(inline="always", error_model="numpy")
parallel = njit(cache=True, error_model="numpy", parallel=True)


@intrinsic
def _bits(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int32))

    return types.int32(types.float32), generate


@intrinsic
def _stack_row(_: Any, kind: Any) -> Any:
    """LANES values on the stack. The compiler knows that nothing aliases them, and keeps them in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_data_type(kind.dtype), LANES)

    return types.CPointer(kind.dtype)(kind), generate


@inlined
def _squared(x: float, y: float, z: float) -> np.int32:
    return np.int32(_bits(x * x + y * y + z * z) & FAR)


@kernel
def _leaf_count(size: int) -> int:
    leaves = 1
    while leaves * LANES < size:
        leaves *= 2
    return leaves


@kernel
def _select(keys: Array, low: Any, high: Any, rank: int) -> None:
    """Reorder distinct ``keys[low:high]`` so that the smaller ones lie before ``rank``."""
    while high - low > 1:
        first, middle, last = keys[low], keys[(low + high) // 2], keys[high - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        if pivot == min(first, middle, last):
            pivot = max(first, middle, last)
        split = np.uint64(low)
        for i in range(np.uint64(low), np.uint64(high)):
            key = keys[i]
            keys[i] = keys[split]
            keys[split] = key
            split += np.uint64(key < pivot)
        if np.int64(split) == rank:
            return
        if np.int64(split) < rank:
            low = np.int64(split)
        else:
            high = np.int64(split)


@kernel
def _build(cloud: Array, size: int, order: Array, boxes: Array) -> None:
    """Fill ``order`` so that leaf i of n holds rows i*size//n onwards, and ``boxes`` in heap order."""
    leaves = _leaf_count(size)
    keys = np.arange(size)
    first = 1
    while first <= leaves and size:
        for node in range(first, 2 * first):
            low, high = (node - first) * size // first, (node - first + 1) * size // first
            x0 = y0 = z0 = np.float32(np.inf)
            x1 = y1 = z1 = np.float32(-np.inf)
            for i in range(np.uint64(low), np.uint64(high)):
                row = np.uint32(keys[i])
                x, y, z = cloud[row, 0], cloud[row, 1], cloud[row, 2]
                x0, y0, z0 = min(x0, x), min(y0, y), min(z0, z)
                x1, y1, z1 = max(x1, x), max(y1, y), max(z1, z)
            boxes[node, 0], boxes[node, 1], boxes[node, 2] = x0, y0, z0
            boxes[node, 3], boxes[node, 4], boxes[node, 5] = x1, y1, z1
            if first < leaves:
                axis = 0 if x1 - x0 >= max(y1 - y0, z1 - z0) else 1 if y1 - y0 >= z1 - z0 else 2
                start = boxes[node, axis]
                for i in range(np.uint64(low), np.uint64(high)):
                    row = np.uint32(keys[i])
                    keys[i] = np.int64(_bits(cloud[row, axis] - start)) << 32 | row
                _select(keys, low, high, (2 * (node - first) + 1) * size // (2 * first))
        first *= 2
    for i in range(size):
        order[i] = np.uint32(keys[i])


@inlined
def _box_gap(box: Array, node: int, x: float, y: float, z: float) -> np.int32:
    zero = np.float32(0)
    return _squared(
        max(box[node, 0] - x, x - box[node, 3], zero),
        max(box[node, 1] - y, y - box[node, 4], zero),
        max(box[node, 2] - z, z - box[node, 5], zero),
    )


@kernel
def _search(
    queries: Array,
    rows: Array,
    cloud: Array,
    order: Array,
    boxes: Array,
    best: Array,
    stack: Array,
    gaps: Array,
    out: Array,
) -> None:
    """Write the neighbours of one leaf of queries. ``best`` holds k rows of distances, then k of indices."""
    k, size = out.shape[1], len(order)
    leaves = _leaf_count(size)
    xs, ys, zs = _stack_row(np.float32), _stack_row(np.float32), _stack_row(np.float32)
    worst, gap, index = _stack_row(np.int32), _stack_row(np.int32), _stack_row(np.int32)
    for lane in range(LANES):
        row = rows[min(lane, len(rows) - 1)]
        xs[lane], ys[lane], zs[lane], worst[lane] = queries[row, 0], queries[row, 1], queries[row, 2], FAR
    best[: k * LANES] = FAR
    best[k * LANES :] = 0
    centre_x = centre_y = centre_z = np.float32(0)
    for lane in range(LANES):
        centre_x += xs[lane] / np.float32(LANES)
        centre_y += ys[lane] / np.float32(LANES)
        centre_z += zs[lane] / np.float32(LANES)
    stack[0], depth = 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        closer = False
        for lane in range(LANES):
            closer |= _box_gap(boxes, node, xs[lane], ys[lane], zs[lane]) < worst[lane]
        if not closer:
            continue
        if node < leaves:
            left = _box_gap(boxes, 2 * node, centre_x, centre_y, centre_z)
            right_first = _box_gap(boxes, 2 * node + 1, centre_x, centre_y, centre_z) < left
            stack[depth], stack[depth + 1] = 2 * node + 1 - right_first, 2 * node + right_first
            depth += 2
            continue
        for i in range((node - leaves) * size // leaves, (node - leaves + 1) * size // leaves):
            row = order[np.uint64(i)]
            x, y, z = cloud[row, 0], cloud[row, 1], cloud[row, 2]
            if k == 1:
                for lane in range(LANES):
                    squared = _squared(xs[lane] - x, ys[lane] - y, zs[lane] - z)
                    index[lane] = np.int32(row) if squared < worst[lane] else index[lane]
                    worst[lane] = min(squared, worst[lane])
                continue
            closer = False
            for lane in range(LANES):
                gap[lane] = _squared(xs[lane] - x, ys[lane] - y, zs[lane] - z)
                index[lane] = row
                closer |= gap[lane] < worst[lane]
            if not closer:
                continue
            for slot in range(k):
                gaps_at, indices_at = np.uint64(slot * LANES), np.uint64((k + slot) * LANES)
                for lane in range(np.uint64(LANES)):
                    held_gap, held_index = best[gaps_at + lane], best[indices_at + lane]
                    new_gap, new_index = gap[lane], index[lane]
                    swap = new_gap < held_gap
                    best[gaps_at + lane] = worst[lane] = min(new_gap, held_gap)
                    best[indices_at + lane] = new_index if swap else held_index
                    gap[lane] = max(new_gap, held_gap)
                    index[lane] = held_index if swap else new_index
    for lane in range(len(rows)):
        if k == 1:
            out[rows[lane], 0] = index[lane] if worst[lane] < FAR else 0
            gaps[rows[lane], 0] = worst[lane]
        else:
            for slot in range(min(k, size)):
                gaps[rows[lane], slot] = best[slot * LANES + lane]
                out[rows[lane], slot] = best[(k + slot) * LANES + lane]


@parallel
def _knn(queries: Array, points: Array, query_lengths: Array, point_lengths: Array, gaps: Array, out: Array) -> None:
    batch, k = len(points), out.shape[2]
    most_leaves = _leaf_count(queries.shape[1])
    order = np.empty((batch, points.shape[1]), np.uint32)
    boxes = np.empty((batch, 2 * _leaf_count(points.shape[1]), 6), np.float32)
    query_order = np.empty((batch, queries.shape[1]), np.uint32)
    for job in prange(2 * batch):
        b = job // 2
        if job % 2:
            _build(points[b], point_lengths[b], order[b], boxes[b])
        else:
            _build(queries[b], query_lengths[b], query_order[b], np.empty((2 * most_leaves, 6), np.float32))
    tasks = (most_leaves + LEAVES_PER_TASK - 1) // LEAVES_PER_TASK
    for job in prange(batch * tasks):
        b, first = job // tasks, job % tasks * LEAVES_PER_TASK
        size, leaves = query_lengths[b], _leaf_count(query_lengths[b])
        best, stack = np.empty(2 * k * LANES, np.int32), np.empty(64, np.int64)
        if size and point_lengths[b]:
            for leaf in range(first, min(first + LEAVES_PER_TASK, leaves)):
                rows = query_order[b, leaf * size // leaves : (leaf + 1) * size // leaves]
                _search(
                    queries[b], rows, points[b], order[b, : point_lengths[b]], boxes[b], best, stack, gaps[b], out[b]
                )


@kernel
def _spread(cloud: Array, out: Array) -> None:
    size = len(cloud)
    xs, ys, zs = cloud[:, 0].copy(), cloud[:, 1].copy(), cloud[:, 2].copy()
    gaps = np.full(size, FAR, np.int32)
    latest = np.int32(0)
    for step in range(1, len(out) if size else 0):
        x, y, z = xs[latest], ys[latest], zs[latest]
        widest = np.int32(0)
        for i in range(size):
            gaps[i] = gap = min(gaps[i], _squared(xs[i] - x, ys[i] - y, zs[i] - z))
            widest = max(widest, gap)
        first = FAR
        for i in range(size):
            first = min(first, np.int32(i) if gaps[i] == widest else FAR)
        out[step] = latest = first


@parallel
def _farthest_points(points: Array, lengths: Array, out: Array) -> None:
    for b in prange(len(points)):
        _spread(points[b, : lengths[b]], out[b])


def knn(queries: Tensor, points: Tensor, k: int, query_lengths: Tensor, point_lengths: Tensor) -> tuple[Tensor, Tensor]:
    indices = torch.zeros(*queries.shape[:2], k, dtype=torch.int64)
    squared = torch.zeros(indices.shape)
    launch(_knn, queries, points, query_lengths, point_lengths, squared.view(torch.int32), indices)
    return squared, indices


def farthest_points(points: Tensor, count: int, lengths: Tensor) -> Tensor:
    indices = torch.zeros(len(points), count, dtype=torch.int64)
    launch(_farthest_points, points, lengths, indices)
    return indices
