"""Nearest neighbours on a CPU.

Both clouds are sorted into k-d trees. A leaf of queries then walks the other tree together, one query per
SIMD lane, so small clouds run at vector speed and large ones in N log N.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from partlab.ops.lanes import (
    FAR,
    LANES,
    Array,
    aligned,
    bits,
    inlined,
    kernel,
    parallel,
    select,
    squared_bits,
    stack_row,
)
from partlab.ops.threads import launch

Box = tuple[float, float, float, float, float, float]
# A squared distance and a row.
Candidate = tuple[np.int32, np.int32]
LEAVES_PER_TASK = 8
# Up to here, comparing all pairs is quicker than building trees.
FEW_POINTS = 640
FEW_QUERIES = 64


@kernel
def _leaf_count(size: int) -> int:
    leaves = 1
    while leaves * LANES < size:
        leaves *= 2
    return leaves


@kernel
def _build(cloud: Array, size: int, leaves: int, order: Array, boxes: Array) -> None:
    """Fill ``order`` so that leaf i of n holds rows i*size//n onwards, and ``boxes`` in heap order."""
    keys = np.arange(size)
    first = 1
    while first <= leaves and size:
        for node in range(first, 2 * first):
            low = (node - first) * size // first
            high = (node - first + 1) * size // first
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
                    keys[i] = np.int64(bits(cloud[row, axis] - start)) << 32 | row
                select(keys, low, high, (2 * (node - first) + 1) * size // (2 * first))
        first *= 2
    for i in range(size):
        order[i] = np.uint32(keys[i])


@inlined
def _box(boxes: Array, node: int) -> Box:
    row = np.uint64(node)
    return boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3], boxes[row, 4], boxes[row, 5]


@inlined
def _box_gap(box: Box, x: float, y: float, z: float) -> np.int32:
    x0, y0, z0, x1, y1, z1 = box
    return squared_bits(x - min(max(x, x0), x1), y - min(max(y, y0), y1), z - min(max(z, z0), z1))


@inlined
def _in_order(held: Candidate, new: Candidate) -> tuple[Candidate, Candidate]:
    swap = new[0] < held[0]
    return (min(new[0], held[0]), new[1] if swap else held[1]), (max(new[0], held[0]), held[1] if swap else new[1])


@inlined
def _insert(best: Array, k: int, worst: Any, gap: Any, index: Any, next_gap: Any, next_index: Any) -> None:
    """Sort two candidates into each lane's list."""
    for slot in range(k):
        gaps_at = np.uint64(slot * LANES)
        indices_at = np.uint64((k + slot) * LANES)
        for lane in range(np.uint64(LANES)):
            held = best[gaps_at + lane], best[indices_at + lane]
            held, (gap[lane], index[lane]) = _in_order(held, (gap[lane], index[lane]))
            held, (next_gap[lane], next_index[lane]) = _in_order(held, (next_gap[lane], next_index[lane]))
            best[gaps_at + lane], best[indices_at + lane] = held
            worst[lane] = held[0]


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
    k, size, leaves = out.shape[1], len(order), len(boxes) // 2
    xs, ys, zs = stack_row(np.float32), stack_row(np.float32), stack_row(np.float32)
    worst, gap, index = stack_row(np.int32), stack_row(np.int32), stack_row(np.int32)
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
    early_gap, early_index, waiting = stack_row(np.int32), stack_row(np.int32), False
    stack[0], depth = 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        box = _box(boxes, node)
        # A maximum vectorises, where an `or` of the comparisons does not.
        slack = np.int32(0)
        for lane in range(LANES):
            slack = max(slack, np.int32(worst[lane] - _box_gap(box, xs[lane], ys[lane], zs[lane])))
        if not slack:
            continue
        if node < leaves:
            left = _box_gap(_box(boxes, 2 * node), centre_x, centre_y, centre_z)
            right_first = _box_gap(_box(boxes, 2 * node + 1), centre_x, centre_y, centre_z) < left
            stack[depth] = 2 * node + 1 - right_first
            stack[depth + 1] = 2 * node + right_first
            depth += 2
            continue
        for i in range((node - leaves) * size // leaves, (node - leaves + 1) * size // leaves):
            row = order[np.uint64(i)]
            x, y, z = cloud[row, 0], cloud[row, 1], cloud[row, 2]
            if k == 1:
                for lane in range(LANES):
                    squared = squared_bits(xs[lane] - x, ys[lane] - y, zs[lane] - z)
                    index[lane] = np.int32(row) if squared < worst[lane] else index[lane]
                    worst[lane] = min(squared, worst[lane])
                continue
            closer = False
            for lane in range(LANES):
                gap[lane] = squared_bits(xs[lane] - x, ys[lane] - y, zs[lane] - z)
                index[lane] = row
                closer |= gap[lane] < worst[lane]
            if not closer:
                continue
            # Storing the lists costs more than comparing, so candidates go through them in pairs.
            if waiting:
                _insert(best, k, worst, early_gap, early_index, gap, index)
            else:
                for lane in range(LANES):
                    early_gap[lane], early_index[lane] = gap[lane], index[lane]
            waiting = not waiting
    if waiting:
        for lane in range(LANES):
            gap[lane] = FAR
        _insert(best, k, worst, early_gap, early_index, gap, index)
    for lane in range(len(rows)):
        if k == 1:
            out[rows[lane], 0] = index[lane] if worst[lane] < FAR else 0
            gaps[rows[lane], 0] = worst[lane]
        else:
            for slot in range(min(k, size)):
                gaps[rows[lane], slot] = best[slot * LANES + lane]
                out[rows[lane], slot] = best[(k + slot) * LANES + lane]


@kernel
def _compare_all(queries: Array, cloud: Array, gaps: Array, out: Array) -> None:
    xs, ys, zs = stack_row(np.float32), stack_row(np.float32), stack_row(np.float32)
    least, index = stack_row(np.int32), stack_row(np.int32)
    for start in range(0, len(queries) if len(cloud) else 0, LANES):
        for lane in range(LANES):
            row = min(start + lane, len(queries) - 1)
            xs[lane], ys[lane], zs[lane] = queries[row, 0], queries[row, 1], queries[row, 2]
            least[lane], index[lane] = FAR, 0
        for row in range(len(cloud)):
            x, y, z = cloud[row, 0], cloud[row, 1], cloud[row, 2]
            for lane in range(LANES):
                squared = squared_bits(xs[lane] - x, ys[lane] - y, zs[lane] - z)
                index[lane] = np.int32(row) if squared < least[lane] else index[lane]
                least[lane] = min(squared, least[lane])
        for lane in range(min(LANES, len(queries) - start)):
            gaps[start + lane, 0], out[start + lane, 0] = least[lane], index[lane]


@parallel
def _knn(a: Array, b: Array, a_lengths: Array, b_lengths: Array, gaps: Array, out: Array) -> None:
    """Rows of ``gaps`` and ``out`` are the points of ``a`` and then, if there is room, those of ``b``."""
    batch = len(a)
    k = out.shape[2]
    split = a.shape[1]
    widest = max(a.shape[1], b.shape[1])
    ways = 1 + (out.shape[1] > split)
    few = k == 1 and (widest if ways == 2 else b.shape[1]) <= FEW_POINTS
    flat = ways == 1 and split <= FEW_QUERIES
    order = np.empty((2, batch, widest), np.uint32)
    boxes = np.empty((2, batch, 2 * _leaf_count(widest), 6), np.float32)
    if not few:
        for job in prange(2 * batch):
            row, side = np.int64(job) // 2, np.int64(job) % 2
            size = (b_lengths if side else a_lengths)[row]
            _build((b if side else a)[row], size, 1 if flat else _leaf_count(size), order[side, row], boxes[side, row])
    tasks = -(-_leaf_count(widest) // LEAVES_PER_TASK)
    for job in prange(batch * ways * tasks):
        row = np.int64(job) // (ways * tasks)
        side = np.int64(job) // tasks % ways
        task = np.int64(job) % tasks
        queries = (b if side else a)[row]
        size = (b_lengths if side else a_lengths)[row]
        cloud = (a if side else b)[row]
        cloud_size = (a_lengths if side else b_lengths)[row]
        own_gaps = gaps[row, side * split :]
        own_out = out[row, side * split :]
        if few:
            low = task * LEAVES_PER_TASK * LANES
            high = min(low + LEAVES_PER_TASK * LANES, size)
            _compare_all(queries[low:high], cloud[:cloud_size], own_gaps[low:], own_out[low:])
        elif size and cloud_size:
            best = aligned(2 * k * LANES)
            stack = np.empty(64, np.int64)
            leaves = _leaf_count(size)
            theirs = order[1 - side, row, :cloud_size]
            their_boxes = boxes[1 - side, row, : 2 * (1 if flat else _leaf_count(cloud_size))]
            for leaf in range(task * LEAVES_PER_TASK, min((task + 1) * LEAVES_PER_TASK, leaves)):
                rows = order[side, row, leaf * size // leaves : (leaf + 1) * size // leaves]
                _search(queries, rows, cloud, theirs, their_boxes, best, stack, own_gaps, own_out)


def knn(a: Tensor, b: Tensor, k: int, a_lengths: Tensor, b_lengths: Tensor, both: bool) -> tuple[Tensor, Tensor]:
    shape = (len(a), a.shape[1] + both * b.shape[1], k)
    squared = np.zeros(shape, np.float32)
    indices = np.zeros(shape, np.int64)
    launch(_knn, a, b, a_lengths, b_lengths, squared.view(np.int32), indices)
    return torch.from_numpy(squared), torch.from_numpy(indices)
