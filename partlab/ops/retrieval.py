"""Nearest clouds by Chamfer distance, without comparing all pairs."""

from itertools import product

import torch
from torch import Tensor

from partlab.ops.geometry import chamfer, nearest_distances

GRID_FACTOR = 4.5
FINEST_GRID = 36
SKETCHES_AT_ONCE = 128
PAIRS_AT_ONCE = 256
ROUNDING = 1e-4


def _sketch(clouds: Tensor, low: Tensor, step: Tensor, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each cloud's mass on the grid's nodes, its squared distance from them, and what moving that mass there cost."""
    ticks = torch.arange(side, device=clouds.device)
    nodes = low + step * torch.cartesian_prod(ticks, ticks, ticks)
    # The other side's clouds lie within the grid, so moving a point onto it only brings it nearer to them.
    places = ((clouds - low) / step).clamp(0, side - 1).movedim(-1, 0).contiguous()
    cells = places.floor().clamp(max=side - 2)
    first = ((cells[0] * side + cells[1]) * side + cells[2]).long()
    shares = (1 - places + cells, places - cells)
    mass = clouds.new_zeros(len(clouds), side**3)
    for x, y, z in product((0, 1), repeat=3):
        mass.scatter_add_(1, first + (x * side + y) * side + z, shares[x][0] * shares[y][1] * shares[z][2])
    field = nearest_distances(nodes.expand(len(clouds), -1, -1), clouds, squared=True)
    return mass / clouds.shape[1], field, (shares[0] * shares[1]).mean(-1).T @ step.square()


def _lower_bounds(queries: Tensor, pool: Tensor) -> Tensor:
    """(Q, P) bounds on CD-L2, as two matrix products.

    A point's squared distance to a cloud, less its own squared norm, is concave. Interpolating it between grid nodes
    therefore never gives too much.
    """
    if len(queries) > len(pool):
        return _lower_bounds(pool, queries).T
    # A finer grid rules out more pairs, and costs more for each cloud.
    side = min(max(round(GRID_FACTOR * len(queries) ** (1 / 3)), 8), FINEST_GRID)
    low = queries.amin((0, 1))
    step = ((queries.amax((0, 1)) - low) / (side - 1)).clamp(min=1e-12)
    sketches = [_sketch(chunk, low, step, side) for chunk in queries.split(SKETCHES_AT_ONCE)]
    mass, field, moved = (torch.cat(pieces) for pieces in zip(*sketches, strict=True))
    columns = []
    for chunk in pool.split(SKETCHES_AT_ONCE):
        their_mass, their_field, their_moved = _sketch(chunk, low, step, side)
        columns.append((mass @ their_field.T + field @ their_mass.T) * (1 - ROUNDING) - moved[:, None] - their_moved)
    return torch.cat(columns, 1)


@torch.no_grad()
def nearest_clouds(queries: Tensor, pool: Tensor) -> Tensor:
    """(Q,) the exact least CD-L2 from each of (Q, N, 3) clouds to any of (P, M, 3)."""
    bounds, order = _lower_bounds(queries, pool).sort(1)
    least = queries.new_full((len(queries),), torch.inf)
    start = 0
    while start < len(pool):
        end = 2 * start + 1
        pairs = (bounds[:, start:end] < least[:, None]).nonzero()
        for rows, ranks in (chunk.T for chunk in pairs.split(PAIRS_AT_ONCE) if len(chunk)):
            least.scatter_reduce_(0, rows, chamfer(queries[rows], pool[order[rows, start + ranks]]), "amin")
        start = end
    return least
