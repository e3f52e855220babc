"""Nearest neighbours on a CPU.

Both clouds are sorted into trees. A leaf of queries then walks the other tree together, one query per SIMD lane,
so small clouds run at vector speed and large ones in N log N.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from partlab.ops.cpu_trees import (
    ROWS,
    Points,
    build,
    first_leaf,
    gaps_between,
    gaps_to_box,
    leaf_count,
    real_children,
    scalars_at,
    tree_widths,
    vectors_at,
)
from partlab.ops.lanes import FAR, Array, aligned, bits, inlined, kernel, parallel
from partlab.ops.threads import launch
from partlab.ops.vectors import (
    WIDTH,
    count_true,
    filled,
    first_true,
    lane_numbers,
    load,
    most,
    packed,
    squared_lengths,
    store,
    where,
)

# Vectors of squared distances and of rows.
Candidates = tuple[Any, Any]
Box = tuple[Points, Points]
LEAVES_PER_TASK = 16
MAX_LEVELS = 8
# With so few queries, or so few points to find the nearest of, sorting costs more than it saves.
FEW_QUERIES = 64
FEW_POINTS = 200


@inlined
def _read(slots: Array, slot: int) -> Candidates:
    return load(slots, 2 * slot * WIDTH), load(slots, (2 * slot + 1) * WIDTH)


@inlined
def _write(slots: Array, slot: int, candidates: Candidates) -> None:
    store(slots, 2 * slot * WIDTH, candidates[0])
    store(slots, (2 * slot + 1) * WIDTH, candidates[1])


@inlined
def _in_order(held: Candidates, new: Candidates) -> tuple[Candidates, Candidates]:
    swap = new[0] < held[0]
    return (min(held[0], new[0]), where(swap, new[1], held[1])), (max(held[0], new[0]), where(swap, held[1], new[1]))


@inlined
def _push_children(boxes: Array, node: int, last_leaf: int, box: Box, reach: int, stack: Array, depth: int) -> int:
    """Stack those within reach of the queries' box, the nearest on top. Gives the new depth."""
    (x0, y0, z0), (x1, y1, z1) = vectors_at(boxes, 0, node * WIDTH), vectors_at(boxes, 3, node * WIDTH)
    (u0, v0, w0), (u1, v1, w1) = box
    gaps = squared_lengths(max(max(x0 - u1, u0 - x1), 0), max(max(y0 - v1, v0 - y1), 0), max(max(z0 - w1, w0 - z1), 0))
    near = where(real_children(node, last_leaf), gaps, FAR) < reach
    middles_apart = gaps_between((x0 + x1, y0 + y1, z0 + z1), (u0 + u1, v0 + v1, w0 + w1))
    # The lane numbers break ties, and the children that are out of reach land above the top.
    keys = where(near, middles_apart & -WIDTH | lane_numbers(), -1)
    store(stack, 0, keys)
    for lane in range(WIDTH):
        stack[np.uint64(depth + count_true(stack[lane] < keys))] = node * WIDTH + lane
    return depth + count_true(near)


@inlined
def _insert(queries: Points, points: Array, low: int, high: int, best: Array, k: int, closer: Array) -> None:
    """Sort some points into each query's list."""
    worst = _read(best, k - 1)[0]
    count = 0
    for i in range(low, high):
        gaps = gaps_between(queries, scalars_at(points, 0, i))
        _write(closer, count, (gaps, filled(bits(points[ROWS, np.uint64(i)]))))
        count += packed(gaps < worst) != 0
    _write(closer, count, (filled(FAR), worst))
    # Storing the lists costs more than comparing, so candidates go through them in pairs.
    for pair in range(0, count, 2):
        early, late = _read(closer, pair), _read(closer, pair + 1)
        for slot in range(k):
            held, early = _in_order(_read(best, slot), early)
            held, late = _in_order(held, late)
            _write(best, slot, held)


@kernel
def _search(
    own_points: Array,
    own_boxes: Array,
    own_size: int,
    task: int,
    points: Array,
    boxes: Array,
    size: int,
    squares: Array,
    out: Array,
) -> None:
    """Write the neighbours of one task's leaves of queries."""
    k = out.shape[1]
    first, own_first = first_leaf(size), first_leaf(own_size)
    best, closer = aligned(2 * k * WIDTH), aligned(2 * (WIDTH + 1) * WIDTH)
    # Its first WIDTH places are for sorting children.
    stack = aligned((1 + MAX_LEVELS) * WIDTH)
    for leaf in range(task * LEAVES_PER_TASK, min((task + 1) * LEAVES_PER_TASK, leaf_count(own_size))):
        queries = vectors_at(own_points, 0, leaf * WIDTH)
        box = scalars_at(own_boxes, 0, own_first + leaf), scalars_at(own_boxes, 3, own_first + leaf)
        worst = filled(FAR), filled(np.int32(0))
        for slot in range(k):
            _write(best, slot, worst)
        stack[WIDTH], depth = 1, WIDTH + 1
        while depth > WIDTH:
            depth -= 1
            node = np.int64(stack[np.uint64(depth)])
            if not packed(gaps_to_box(queries, scalars_at(boxes, 0, node), scalars_at(boxes, 3, node)) < worst[0]):
                continue
            start = (node - first) * WIDTH
            if node < first:
                depth = _push_children(boxes, node, first + leaf_count(size) - 1, box, most(worst[0]), stack, depth)
            elif k > 1:
                _insert(queries, points, start, min(start + WIDTH, size), best, k, closer)
                worst = _read(best, k - 1)
            else:
                # Only the leaf is noted here, and its point is looked up at the end.
                gaps = filled(FAR)
                for i in range(WIDTH):
                    gaps = min(gaps, gaps_between(queries, scalars_at(points, 0, start + i)))
                worst = _in_order(worst, (gaps, filled(np.int32(start))))[0]
        if k == 1:
            _write(best, 0, worst)
            for lane in range(WIDTH):
                start = best[WIDTH + lane]
                gaps = gaps_between(vectors_at(points, 0, start), scalars_at(own_points, 0, leaf * WIDTH + lane))
                best[WIDTH + lane] = bits(points[ROWS, np.uint64(start + first_true(gaps == best[lane]) % WIDTH)])
        for lane in range(WIDTH):
            row = np.uint32(bits(own_points[ROWS, leaf * WIDTH + lane]))
            for slot in range(min(k, size)):
                squares[row, slot], out[row, slot] = best[2 * slot * WIDTH + lane], best[(2 * slot + 1) * WIDTH + lane]


@parallel
def _knn(a: Array, b: Array, a_lengths: Array, b_lengths: Array, squares: Array, out: Array) -> None:
    """Rows of ``squares`` and ``out`` are the points of ``a`` and then, if there is room, those of ``b``."""
    batch = len(a)
    split = a.shape[1]
    widest = max(split, b.shape[1])
    ways = 1 + (out.shape[1] > split)
    queries = widest if ways == 2 else split
    few = queries <= FEW_QUERIES or (out.shape[2] == 1 and b.shape[1] <= FEW_POINTS)
    points_width, boxes_width = tree_widths(widest)
    points = np.empty((2, batch, ROWS + 1, points_width), np.float32)
    boxes = np.empty((2, batch, 6, boxes_width), np.float32)
    for job in prange(2 * batch):
        row, side = np.int64(job) // 2, np.int64(job) % 2
        size = (b_lengths if side else a_lengths)[row]
        if size:
            build((b if side else a)[row, :size], not few, points[side, row], boxes[side, row])
    tasks = -(-leaf_count(queries) // LEAVES_PER_TASK)
    for job in prange(batch * ways * tasks):
        row = np.int64(job) // (ways * tasks)
        side = np.int64(job) // tasks % ways
        if a_lengths[row] and b_lengths[row]:
            _search(
                points[side, row],
                boxes[side, row],
                (b_lengths if side else a_lengths)[row],
                np.int64(job) % tasks,
                points[1 - side, row],
                boxes[1 - side, row],
                (a_lengths if side else b_lengths)[row],
                squares[row, side * split :],
                out[row, side * split :],
            )


def knn(a: Tensor, b: Tensor, k: int, a_lengths: Tensor, b_lengths: Tensor, both: bool) -> tuple[Tensor, Tensor]:
    shape = (len(a), a.shape[1] + both * b.shape[1], k)
    squares = np.zeros(shape, np.float32)
    indices = np.zeros(shape, np.int64)
    launch(_knn, a, b, a_lengths, b_lengths, squares.view(np.int32), indices)
    return torch.from_numpy(squares), torch.from_numpy(indices)
