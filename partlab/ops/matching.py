"""The earth mover's distance.

Clouds of one size are matched by an auction with ever smaller bids. Its prices give a lower bound on the exact value,
and it stops once the matching is within the tolerance of that bound. Bids depend on one another, so pairs run side by
side on the CPU's cores, wherever their tensors lie.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from partlab.errors import PartlabError
from partlab.ops.geometry import check_clouds, gather
from partlab.ops.lanes import LANES, Array, kernel, parallel, stack_row
from partlab.ops.threads import launch

TOLERANCE = 1e-3
# Bids, for clouds scaled to an extent of 1. The last is what float32 prices can still tell apart.
FIRST_BID = 0.02
BID_FACTOR = 0.2
LAST_BID = 2e-7
MAX_EMD_POINTS = 2**17
MAX_UNEQUAL_PAIRS = 2**28
INFINITY = np.float32(np.inf)


@kernel
def _shortlist(bidder: Array, goods: Array, prices: Array, listed: Array, costs: Array) -> np.float32:
    """List the cheapest good of each lane with its distance, and give a price below which no other good lies.

    Prices only rise, so the list serves until all its goods have passed that price.
    """
    best, second, index = stack_row(np.float32), stack_row(np.float32), stack_row(np.int32)
    x, y, z, xs, ys, zs = bidder[0], bidder[1], bidder[2], goods[0], goods[1], goods[2]
    for lane in range(LANES):
        best[lane], second[lane], index[lane] = INFINITY, INFINITY, 0
    for start in range(np.uint64(0), np.uint64(len(prices)), np.uint64(LANES)):
        for lane in range(np.uint64(LANES)):
            dx, dy, dz = xs[start + lane] - x, ys[start + lane] - y, zs[start + lane] - z
            value = np.sqrt(dx * dx + dy * dy + dz * dz) + prices[start + lane]
            held = best[lane]
            loser = held if value < held else value
            second[lane] = loser if loser < second[lane] else second[lane]
            index[lane] = np.int32(start) if value < held else index[lane]
            best[lane] = value if value < held else held
    bound = INFINITY
    for lane in range(LANES):
        listed[lane] = good = index[lane] + lane
        dx, dy, dz = xs[good] - x, ys[good] - y, zs[good] - z
        costs[lane] = np.sqrt(dx * dx + dy * dy + dz * dz)
        bound = min(bound, second[lane])
    return bound


@kernel
def _two_cheapest(listed: Array, costs: Array, prices: Array) -> tuple[int, np.float32, np.float32]:
    slot, best, second = 0, INFINITY, INFINITY
    for lane in range(LANES):
        value = costs[lane] + prices[listed[lane]]
        loser = best if value < best else value
        second = loser if loser < second else second
        slot = lane if value < best else slot
        best = value if value < best else best
    return slot, best, second


@kernel
def _auction(bidders: Array, cloud: Array, matched: Array) -> None:
    size = len(bidders)
    padded = -(-size // LANES) * LANES
    goods = np.zeros((3, padded), np.float32)
    prices = np.full(padded, INFINITY)
    goods[:, :size], prices[:size] = cloud.T, 0
    listed = np.zeros((size, LANES), np.uint32)
    costs = np.zeros((size, LANES), np.float32)
    bounds = np.full(size, -INFINITY)
    paid = np.zeros(size, np.float32)
    owners = np.full(size, -1)
    waiting, count, bid = np.arange(size), size, np.float32(FIRST_BID)
    while True:
        while count:
            count -= 1
            i = waiting[count]
            slot, best, second = _two_cheapest(listed[i], costs[i], prices)
            if best > bounds[i]:
                bounds[i] = _shortlist(bidders[i], goods, prices, listed[i], costs[i])
                slot, best, second = _two_cheapest(listed[i], costs[i], prices)
            matched[i], paid[i] = good, _ = listed[i, slot], costs[i, slot]
            raised = prices[good] + (min(second, bounds[i]) - best + bid)
            prices[good] = max(raised, np.nextafter(prices[good], INFINITY))
            if owners[good] >= 0:
                waiting[count], count = owners[good], count + 1
            owners[good] = i
        total = 0.0
        slack = 0.0
        bid = np.float32(bid * BID_FACTOR)
        for i in range(size):
            best = _two_cheapest(listed[i], costs[i], prices)[1]
            if best > bounds[i]:
                bounds[i] = _shortlist(bidders[i], goods, prices, listed[i], costs[i])
                best = _two_cheapest(listed[i], costs[i], prices)[1]
            total = total + paid[i]
            slack = slack + (paid[i] + prices[matched[i]] - best)
        if slack <= TOLERANCE * (total - slack) or total == 0 or bid < LAST_BID:
            return
        owners[:], waiting[:], count = -1, np.arange(size), size


@parallel
def _match(a: Array, b: Array, matched: Array) -> None:
    for row in prange(len(a)):
        _auction(a[row], b[row], matched[row])


def _unequal(a: Tensor, b: Tensor) -> Tensor:
    """Exact transport between uniform weights, by POT's network simplex."""
    import ot

    distances = torch.cdist(a, b, compute_mode="donot_use_mm_for_euclid_dist")
    plan = ot.emd([], [], distances.detach().cpu().double().numpy(), numItermax=2**31 - 1)
    return (torch.from_numpy(plan).to(distances) * distances).sum()


def emd(a: Tensor, b: Tensor) -> Tensor:
    """(B,) mean Euclidean distance between (B, N, 3) and (B, M, 3) under their best matching; differentiable.

    It is at most 0.1% above the exact value, or a millionth of the clouds' extent. With N ≠ M each cloud's points
    share one unit of weight equally.
    """
    check_clouds(a, b)
    sizes = (a.shape[1], b.shape[1])
    precise = torch.promote_types(a.dtype, torch.float32)
    if max(sizes) > MAX_EMD_POINTS or (sizes[0] != sizes[1] and sizes[0] * sizes[1] > MAX_UNEQUAL_PAIRS):
        raise PartlabError(
            f"EMD takes two clouds of one size up to {MAX_EMD_POINTS:,} points, or of two sizes whose product is up to "
            f"{MAX_UNEQUAL_PAIRS:,}, not {sizes[0]:,} and {sizes[1]:,}; resample them"
        )
    a, b = a.to(precise), b.to(precise)
    both = torch.cat([a, b], 1).detach().cpu()
    if not both.isfinite().all():
        raise PartlabError("EMD needs finite points; drop the rows that hold NaN or infinity")
    if sizes[0] != sizes[1]:
        return torch.stack([_unequal(*pair) for pair in zip(a, b, strict=True)])
    both = both - both.amin(1, keepdim=True)
    both = (both / both.amax((1, 2), keepdim=True).clamp(min=torch.finfo(precise).tiny)).float()
    matched = torch.zeros(a.shape[:2], dtype=torch.int64)
    if sizes[0] > 1:
        launch(_match, *(cloud.contiguous() for cloud in both.split(sizes[0], 1)), matched)
    return torch.linalg.vector_norm(a - gather(b, matched.to(b.device)), dim=-1).mean(1)
