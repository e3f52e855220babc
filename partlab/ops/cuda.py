"""CUDA search in Triton. Distances live in registers a tile at a time, so memory grows with N."""

import torch
import triton
import triton.language as tl
from torch import Tensor

# Larger clouds do not fit one program's registers.
REGISTER_POINTS = 16384


@triton.jit
def _load(cloud: tl.tensor, rows: tl.tensor, real: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    at = cloud + rows * 3
    return tl.load(at, real, 0.0), tl.load(at + 1, real, 0.0), tl.load(at + 2, real, 0.0)


@triton.jit
def _squared(x: tl.tensor, y: tl.tensor, z: tl.tensor) -> tl.tensor:
    """Squared length as its bit pattern, which orders the same way and leaves NaN comparable."""
    return (x * x + y * y + z * z).to(tl.int32, bitcast=True) & 0x7FFFFFFF


@triton.jit
def knn_kernel(
    queries: tl.tensor,
    points: tl.tensor,
    query_lengths: tl.tensor,
    point_lengths: tl.tensor,
    squared: tl.tensor,
    out: tl.tensor,
    query_count: int,
    point_count: int,
    k: int,
    out_stride: int,
    SLOTS: tl.constexpr,
    QUERIES: tl.constexpr,
    POINTS: tl.constexpr,
) -> None:
    FAR: tl.constexpr = 0x7FFFFFFF
    blocks = tl.cdiv(query_count, QUERIES)
    b = (tl.program_id(0) // blocks).to(tl.int64)
    rows = tl.program_id(0) % blocks * QUERIES + tl.arange(0, QUERIES)
    real = rows < tl.load(query_lengths + b)
    size = tl.load(point_lengths + b).to(tl.int32)
    qx, qy, qz = _load(queries + b * query_count * 3, rows, real)
    slots = tl.arange(0, SLOTS)[None, :]
    best = tl.full((QUERIES, SLOTS), FAR, tl.int32)
    found = tl.zeros((QUERIES, SLOTS), tl.int32)
    lanes = tl.arange(0, POINTS)
    for start in range(0, size, POINTS):
        inside = start + lanes < size
        x, y, z = _load(points + b * point_count * 3, start + lanes, inside)
        gaps = _squared(qx[:, None] - x[None, :], qy[:, None] - y[None, :], qz[:, None] - z[None, :])
        gaps = tl.where(inside[None, :], gaps, FAR)
        gap, lane = tl.min(gaps, 1, return_indices=True)
        if SLOTS == 1:
            found = tl.where(gap[:, None] < best, start + lane[:, None], found)
            best = tl.minimum(best, gap[:, None])
        else:
            # Each round swaps a query's worst neighbour for the tile's best, until no query gains.
            worst, slot = tl.max(best, 1, return_indices=True)
            while tl.max((gap < worst).to(tl.int32)) > 0:
                swap = (gap < worst)[:, None] & (slots == slot[:, None])
                best = tl.where(swap, gap[:, None], best)
                found = tl.where(swap, start + lane[:, None], found)
                gaps = tl.where(lanes[None, :] == lane[:, None], FAR, gaps)
                gap, lane = tl.min(gaps, 1, return_indices=True)
                worst, slot = tl.max(best, 1, return_indices=True)
    if SLOTS > 1:
        ranked = tl.sort(best.to(tl.int64) << 32 | found.to(tl.int64), 1)
        best = (ranked >> 32).to(tl.int32)
        found = ranked.to(tl.int32)
    at = b * out_stride + rows[:, None] * k + slots
    filled = real[:, None] & (slots < size)
    stored = (rows[:, None] < query_count) & (slots < k)
    tl.store(squared + at, tl.where(filled, best, 0).to(tl.float32, bitcast=True), stored)
    tl.store(out + at, tl.where(filled, found, 0), stored)


@triton.jit
def farthest_kernel(
    points: tl.tensor,
    lengths: tl.tensor,
    spilled: tl.tensor,
    out: tl.tensor,
    point_count: int,
    count: int,
    POINTS: tl.constexpr,
    SPILLS: tl.constexpr,
) -> None:
    """The first POINTS points stay in registers; the gaps of any others are kept in ``spilled``."""
    b = tl.program_id(0).to(tl.int64)
    cloud = points + b * point_count * 3
    size = tl.load(lengths + b).to(tl.int32)
    lanes = tl.arange(0, POINTS)
    xs, ys, zs = _load(cloud, lanes, lanes < size)
    gaps = tl.where(lanes < size, 0x7FFFFFFF, -1)
    latest = tl.zeros((), tl.int32)
    tl.store(out + b * count, latest)
    for step in range(1, count):
        x = tl.load(cloud + latest * 3)
        y = tl.load(cloud + latest * 3 + 1)
        z = tl.load(cloud + latest * 3 + 2)
        gaps = tl.minimum(gaps, _squared(xs - x, ys - y, zs - z))
        widest, latest = tl.max(gaps, 0, return_indices=True)
        if SPILLS:
            for start in range(POINTS, size, POINTS):
                inside = start + lanes < size
                tile_x, tile_y, tile_z = _load(cloud, start + lanes, inside)
                at = spilled + b * point_count + start + lanes
                tile = tl.minimum(tl.load(at, inside, -1), _squared(tile_x - x, tile_y - y, tile_z - z))
                tl.store(at, tile, inside)
                tile_widest, lane = tl.max(tile, 0, return_indices=True)
                latest = tl.where(tile_widest > widest, start + lane, latest)
                widest = tl.maximum(widest, tile_widest)
        tl.store(out + b * count + step, latest)


def knn_tiles(k: int) -> dict[str, int]:
    return {"SLOTS": triton.next_power_of_2(k), "QUERIES": 64 if k == 1 else 16, "POINTS": 64}


def knn(a: Tensor, b: Tensor, k: int, a_lengths: Tensor, b_lengths: Tensor, both: bool) -> tuple[Tensor, Tensor]:
    out = torch.empty(len(a), a.shape[1] + both * b.shape[1], k, dtype=torch.int64, device=a.device)
    squared = torch.empty_like(out, dtype=torch.float32)
    tiles = knn_tiles(k)
    ways = [(a, b, a_lengths, b_lengths, 0), (b, a, b_lengths, a_lengths, a.shape[1])]
    with torch.cuda.device_of(a):
        for queries, points, *lengths, start in ways[: 1 + both]:
            sizes = (queries.shape[1], points.shape[1], k, out.stride(0))
            knn_kernel[(len(a) * triton.cdiv(queries.shape[1], tiles["QUERIES"]),)](
                queries, points, *lengths, squared[:, start:], out[:, start:], *sizes, **tiles
            )
    return squared, out


def farthest_points(points: Tensor, count: int, lengths: Tensor) -> Tensor:
    batch, size = points.shape[:2]
    out = torch.empty(batch, count, dtype=torch.int64, device=points.device)
    spills = size > REGISTER_POINTS
    held = REGISTER_POINTS // 4 if spills else max(triton.next_power_of_2(size), 32)
    spilled = torch.full((batch, size if spills else 1), 2**31 - 1, dtype=torch.int32, device=points.device)
    with torch.cuda.device_of(points):
        farthest_kernel[(batch,)](
            points, lengths, spilled, out, size, count, held, spills, num_warps=min(max(held // 512, 1), 16)
        )
    return out
