"""The earth mover's distance.

Clouds of one size are matched by an auction with ever smaller bids. Its prices give a lower bound on the exact value,
and it stops once the matching is within the tolerance of that bound. Bids depend on one another, so pairs run side by
side on the CPU's cores, wherever their tensors lie.

Clouds of two sizes are solved exactly by POT while that takes little memory. Past that, the auction sells each good in
lots to several bidders (Bertsekas and Castañon's auction for the transportation problem), and stops by the same bound.
"""

import math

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
# POT takes about 45 bytes for each pair of points.
MAX_EXACT_PAIRS = 2**23
INFINITY = np.float32(np.inf)
Offer = tuple[int, np.float32, np.float32, np.float32]


@kernel
def _shortlist(bidder: Array, goods: Array, prices: Array, listed: Array, costs: Array) -> np.float32:
    """List the cheapest good of each lane with its distance, and give a price below which no other good lies.

    Prices only rise, so the list serves until all its goods have passed that price.
    """
    best = stack_row(np.float32)
    second = stack_row(np.float32)
    index = stack_row(np.int32)
    x, y, z = bidder[0], bidder[1], bidder[2]
    xs, ys, zs = goods[0], goods[1], goods[2]
    for lane in range(LANES):
        best[lane] = INFINITY
        second[lane] = INFINITY
        index[lane] = 0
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
        good = index[lane] + lane
        listed[lane] = good
        dx, dy, dz = xs[good] - x, ys[good] - y, zs[good] - z
        costs[lane] = np.sqrt(dx * dx + dy * dy + dz * dz)
        bound = min(bound, second[lane])
    return bound


@kernel
def _two_cheapest(listed: Array, costs: Array, prices: Array) -> tuple[int, np.float32, np.float32]:
    slot = 0
    best = INFINITY
    second = INFINITY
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
    goods[:, :size] = cloud.T
    prices[:size] = 0
    listed = np.zeros((size, LANES), np.uint32)
    costs = np.zeros((size, LANES), np.float32)
    bounds = np.full(size, -INFINITY)
    paid = np.zeros(size, np.float32)
    owners = np.full(size, -1)
    waiting = np.arange(size)
    count = size
    bid = np.float32(FIRST_BID)
    while True:
        while count:
            count -= 1
            i = waiting[count]
            slot, best, second = _two_cheapest(listed[i], costs[i], prices)
            if best > bounds[i]:
                bounds[i] = _shortlist(bidders[i], goods, prices, listed[i], costs[i])
                slot, best, second = _two_cheapest(listed[i], costs[i], prices)
            good = listed[i, slot]
            matched[i] = good
            paid[i] = costs[i, slot]
            raised = prices[good] + (min(second, bounds[i]) - best + bid)
            prices[good] = max(raised, np.nextafter(prices[good], INFINITY))
            if owners[good] >= 0:
                waiting[count] = owners[good]
                count += 1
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
        owners[:] = -1
        waiting[:] = np.arange(size)
        count = size


@parallel
def _match(a: Array, b: Array, matched: Array) -> None:
    for row in prange(len(a)):
        _auction(a[row], b[row], matched[row])


@kernel
def _offer(bidder: Array, goods: Array, prices: Array, listed: Array, costs: Array, bounds: Array, i: int) -> Offer:
    """A bidder's cheapest good, its distance, its price with that distance, and a floor under every other good's."""
    slot, best, second = _two_cheapest(listed[i], costs[i], prices)
    if best > bounds[i]:
        bounds[i] = _shortlist(bidder, goods, prices, listed[i], costs[i])
        slot, best, second = _two_cheapest(listed[i], costs[i], prices)
    return int(listed[i, slot]), costs[i, slot], best, min(second, bounds[i])


@kernel
def _add_lot(owners: Array, amounts: Array, offers: Array, count: int, bidder: int, amount: int, offer: float) -> int:
    """Put a lot in its place among a good's, joined with the bidder's earlier one. Gives their new number."""
    place = 0
    while place < count and owners[place] != bidder:
        place += 1
    if place < count:
        amount += amounts[place]
        offer = max(offer, offers[place])
    count = max(count, place + 1)
    while place and offers[place - 1] < offer:
        owners[place] = owners[place - 1]
        amounts[place] = amounts[place - 1]
        offers[place] = offers[place - 1]
        place -= 1
    owners[place] = bidder
    amounts[place] = amount
    offers[place] = offer
    return count


@kernel
def _transport(bidders: Array, cloud: Array, demand: int, supply: int) -> tuple[Array, Array, Array]:
    """Each lot's bidder, good and amount, when every bidder buys ``demand`` units and every good has ``supply``."""
    size = len(bidders)
    padded = -(-len(cloud) // LANES) * LANES
    goods = np.zeros((3, padded), np.float32)
    goods[:, : len(cloud)] = cloud.T
    prices = np.full(padded, INFINITY)
    prices[: len(cloud)] = 0
    listed = np.zeros((size, LANES), np.uint32)
    costs = np.zeros((size, LANES), np.float32)
    bounds = np.full(size, -INFINITY)
    # Each good's lots stand in a row, from the highest offer to the lowest.
    room = 2 * (supply // demand) + 4
    owners = np.zeros((len(cloud), room), np.int32)
    amounts = np.zeros((len(cloud), room), np.int32)
    offers = np.zeros((len(cloud), room), np.float32)
    bid = np.float32(FIRST_BID)
    while True:
        lots = np.zeros(len(cloud), np.int64)
        unsold = np.full(len(cloud), supply)
        wanted = np.full(size, demand)
        # First in, first out, so that the small amounts that a bidder loses add up before it bids again.
        queue = np.arange(size)
        head = 0
        waiting = size
        while waiting:
            i = queue[head]
            head = head + 1 if head + 1 < size else 0
            waiting -= 1
            good, _, best, second = _offer(bidders[i], goods, prices, listed, costs, bounds, i)
            offer = max(prices[good] + (second - best + bid), np.nextafter(prices[good], INFINITY))
            if lots[good] == owners.shape[1]:
                owners = np.hstack((owners, owners))
                amounts = np.hstack((amounts, amounts))
                offers = np.hstack((offers, offers))
            count = _add_lot(owners[good], amounts[good], offers[good], lots[good], i, wanted[i], offer)
            unsold[good] -= wanted[i]
            wanted[i] = 0
            while unsold[good] < 0:
                loser = owners[good, count - 1]
                lost = min(-unsold[good], amounts[good, count - 1])
                if wanted[loser] == 0:
                    queue[(head + waiting) % size] = loser
                    waiting += 1
                wanted[loser] += lost
                unsold[good] += lost
                amounts[good, count - 1] -= lost
                count -= amounts[good, count - 1] == 0
            lots[good] = count
            if unsold[good] == 0:
                prices[good] = offers[good, count - 1]
        total = 0.0
        slack = 0.0
        for good in range(len(cloud)):
            amounts[good, lots[good] :] = 0
            for lot in range(lots[good]):
                i = owners[good, lot]
                distance = np.sqrt(np.sum((bidders[i] - cloud[good]) ** 2))
                best = _offer(bidders[i], goods, prices, listed, costs, bounds, i)[2]
                total += amounts[good, lot] * np.float64(distance)
                slack += amounts[good, lot] * np.float64(distance + prices[good] - best)
        bid = np.float32(bid * BID_FACTOR)
        if slack <= TOLERANCE * (total - slack) or total == 0 or bid < LAST_BID:
            sold = np.flatnonzero(amounts)
            return owners.ravel()[sold], sold // owners.shape[1], amounts.ravel()[sold]


def _auctioned(a: Tensor, b: Tensor) -> Tensor:
    """Transport between uniform weights, in memory that grows only with the number of points."""
    many, few = (a, b) if len(a) > len(b) else (b, a)
    both = _in_unit_cube(torch.cat([many, few])[None].detach().cpu())[0].numpy()
    unit = math.gcd(len(many), len(few))
    lots = _transport(both[: len(many)], both[len(many) :], len(few) // unit, len(many) // unit)
    bidders, goods, amounts = (torch.from_numpy(column).to(a.device) for column in lots)
    return (torch.linalg.vector_norm(many[bidders] - few[goods], dim=-1) * amounts).sum() / amounts.sum()


def _in_unit_cube(clouds: Tensor) -> Tensor:
    clouds = clouds - clouds.amin(1, keepdim=True)
    return (clouds / clouds.amax((1, 2), keepdim=True).clamp(min=torch.finfo(clouds.dtype).tiny)).float()


def _exact(a: Tensor, b: Tensor) -> Tensor:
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
    a = a.to(precise)
    b = b.to(precise)
    both = torch.cat([a, b], 1).detach().cpu()
    if not both.isfinite().all():
        raise PartlabError("EMD needs finite points; drop the rows that hold NaN or infinity")
    if sizes[0] != sizes[1]:
        solve = _exact if sizes[0] * sizes[1] <= MAX_EXACT_PAIRS else _auctioned
        return torch.stack([solve(*pair) for pair in zip(a, b, strict=True)])
    both = _in_unit_cube(both)
    matched = torch.zeros(a.shape[:2], dtype=torch.int64)
    if sizes[0] > 1:
        launch(_match, *(cloud.contiguous() for cloud in both.split(sizes[0], 1)), matched)
    return torch.linalg.vector_norm(a - gather(b, matched.to(b.device)), dim=-1).mean(1)
