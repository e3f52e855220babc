"""The trees that the CPU's searches walk. A leaf holds WIDTH points and any other node WIDTH children.

A tree is two arrays. ``points`` has the cloud's x, y, z and row numbers, in the order of the leaves. ``boxes`` has
each node's low and high corner: the root is node 1, and the children of node n start at n * WIDTH.
"""

from typing import Any

import numpy as np

from partlab.ops.lanes import Array, inlined, kernel
from partlab.ops.vectors import WIDTH, filled, lane_numbers, least, load, most, squared_lengths, store, where

# x, y and z, as scalars or vectors.
Points = tuple[Any, Any, Any]
ROWS = 3
PARTS = 4
MAX_BUCKETS = 64
# Each nested sort adds at most PARTS tasks, and float32 has room for about a hundred such.
MAX_TASKS = 1024
INFINITY = np.float32(np.inf)
ANY_AXIS = -1


@inlined
def leaf_count(size: int) -> int:
    return -(-size // WIDTH)


@kernel
def first_leaf(size: int) -> int:
    node = WIDTH
    while node * WIDTH < size:
        node *= WIDTH
    return node


@inlined
def tree_widths(size: int) -> tuple[int, int]:
    """The columns of ``points`` and ``boxes``. The spare ones keep rows from sharing the cache's sets."""
    return (leaf_count(size) + 1) * WIDTH, first_leaf(size) + leaf_count(size) + WIDTH


@inlined
def vectors_at(array: Array, row: int, column: int) -> Points:
    step = array.shape[1]
    start = row * step + column
    return load(array, start), load(array, start + step), load(array, start + 2 * step)


@inlined
def scalars_at(array: Array, row: int, column: int) -> Points:
    return array[row, np.uint64(column)], array[row + 1, np.uint64(column)], array[row + 2, np.uint64(column)]


@inlined
def real_children(node: int, last_leaf: int) -> Any:
    last = last_leaf
    while last >= node * WIDTH * WIDTH:
        last //= WIDTH
    return lane_numbers() < last + 1 - node * WIDTH


@inlined
def gaps_between(a: Points, b: Points) -> Any:
    return squared_lengths(a[0] - b[0], a[1] - b[1], a[2] - b[2])


@inlined
def gaps_to_box(points: Points, low: Points, high: Points) -> Any:
    x, y, z = points
    nearest = min(max(x, low[0]), high[0]), min(max(y, low[1]), high[1]), min(max(z, low[2]), high[2])
    return gaps_between(points, nearest)


@inlined
def _bounds(values: Array, low: int, high: int) -> tuple[float, float]:
    """Of at least WIDTH values."""
    lows, highs = filled(INFINITY), filled(-INFINITY)
    for start in range(low, high, WIDTH):
        some = load(values, min(start, high - WIDTH))
        lows, highs = min(lows, some), max(highs, some)
    return least(lows), most(highs)


@kernel
def _sort(points: Array, size: int) -> None:
    """Order the points as a k-d tree does, roughly: by a counting sort along each node's longest side."""
    step = points.shape[1]
    moved = np.empty_like(points)
    buckets = np.empty(size, np.uint8)
    places = np.empty(MAX_BUCKETS, np.uint32)
    tasks = np.empty((MAX_TASKS, 3), np.int64)
    tasks[0, 0], tasks[0, 1], tasks[0, 2] = 0, size, ANY_AXIS
    waiting = np.int64(size > WIDTH)
    while waiting:
        waiting -= 1
        low, high, given = tasks[waiting, 0], tasks[waiting, 1], tasks[waiting, 2]
        axis, start, extent = 0, np.float32(0), np.float32(0)
        for other in range(3) if given == ANY_AXIS else range(given, given + 1):
            lowest, highest = _bounds(points, other * step + low, other * step + high)
            if highest - lowest > extent:
                axis, start, extent = other, lowest, highest - lowest
        if not extent:
            continue
        count = min((high - low) // 2, MAX_BUCKETS)
        scale = np.float32(count) / extent
        for i in range(np.uint64(low), np.uint64(high)):
            buckets[i] = np.int32(min(np.float32(count - 1), max(np.float32(0), (points[axis, i] - start) * scale)))
        places[:] = 0
        for i in range(np.uint64(low), np.uint64(high)):
            places[buckets[i]] += 1
        part = WIDTH
        while part * PARTS < high - low:
            part *= 2
        if given == ANY_AXIS and part > WIDTH:
            for first in range(low, high - WIDTH, part):
                tasks[waiting, 0], tasks[waiting, 1], tasks[waiting, 2] = first, min(first + part, high), ANY_AXIS
                waiting += 1
        first = low
        for bucket in range(count):
            held = places[bucket]
            # A stray point crowds the others into one bucket, which is then sorted before the parts are.
            if max(WIDTH, (high - low) // PARTS) < held < high - low:
                tasks[waiting, 0], tasks[waiting, 1], tasks[waiting, 2] = first, first + held, axis
                waiting += 1
            places[bucket] = first
            first += held
        for i in range(np.uint64(low), np.uint64(high)):
            place = places[buckets[i]]
            places[buckets[i]] += 1
            for row in range(ROWS + 1):
                moved[row, place] = points[row, i]
        for first in range(low, high, WIDTH):
            for row in range(ROWS + 1):
                column = row * step + min(first, high - WIDTH)
                store(points, column, load(moved, column))


@kernel
def build(cloud: Array, sort: bool, points: Array, boxes: Array) -> None:
    """Fill the tree of an (N, 3) cloud, N > 0. Its last point fills up the last leaf."""
    size = len(cloud)
    rows = points[ROWS].view(np.int32)
    for i in range(size):
        points[0, i], points[1, i], points[2, i], rows[i] = cloud[i, 0], cloud[i, 1], cloud[i, 2], i
    if sort:
        _sort(points, size)
    for i in range(size, leaf_count(size) * WIDTH):
        for row in range(ROWS + 1):
            points[row, i] = points[row, size - 1]
    first = first_leaf(size)
    last = first + leaf_count(size) - 1
    for axis in range(3):
        for leaf in range(leaf_count(size)):
            start = axis * points.shape[1] + leaf * WIDTH
            boxes[axis, first + leaf], boxes[3 + axis, first + leaf] = _bounds(points, start, start + WIDTH)
    while first > 1:
        for node in range(first // WIDTH, last // WIDTH + 1):
            real = real_children(node, last)
            for axis in range(3):
                start = axis * boxes.shape[1] + node * WIDTH
                boxes[axis, node] = least(where(real, load(boxes, start), INFINITY))
                boxes[3 + axis, node] = most(where(real, load(boxes, start + 3 * boxes.shape[1]), -INFINITY))
        first, last = first // WIDTH, last // WIDTH
