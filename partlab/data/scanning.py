"""Every way in which people's scans fall short of an object, simulated on dense shapes of radius about 1.

Of each batch, the first rows are samples of a model, whole or with a piece missing; the next are single frames of a
depth camera; and the last are cut from room scans: several views, sparse and noisy.
"""

from collections.abc import Sequence
from math import log, radians, tau

import torch
from torch import Tensor

from partlab import ops
from partlab.data.depth_camera import View, look, point_spacing
from partlab.data.sensor import TensorRandom
from partlab.shapes.sampling import pick

SAMPLED_SHARE = 0.19
ROOM_SHARE = 0.31
WHOLE_SHARE = 0.55
# A scan that shows this share of the surface lacks nothing.
WHOLE = 0.99
ELEVATION = (radians(3), radians(55))
DISTANCE = (2.2, 6.0)
TOLERANCE = (0.7, 1.9)
# In degrees of incidence: where a camera stops getting returns.
GRAZING = (66, 84)
# For samples, frames and rooms: the fewest and most points, and the least and most noise.
RETURNS = ((900, 6000), (1400, 8000), (250, 5000))
NOISE = ((0.0, 0.012), (0.0015, 0.013), (0.002, 0.028))
# A model has no noise, and most scanners smooth theirs away. The odds of that, and the most that is then left.
SMOOTH = ((0.65, 0.0), (0.25, 0.3), (0.55, 0.3))
# For the same three: the odds of a hidden base, a crop, a hole, a missing leg, a band, lost feet
# and a missing part.
LOSSES = (
    (0.15, 0.25, 0.25, 0.3, 0.05, 0.0, 0.4),
    (0.48, 0.06, 0.06, 0.02, 0.04, 0.08, 0.02),
    (0.04, 0.15, 0.55, 0.1, 0.25, 0.4, 0.1),
)
# In a room, little is seen under tops and seats: in so many scans, only what stands in one of a few columns.
SHADED_SHARE = 0.55
COLUMN_ODDS = (0.88, 0.6, 0.35)
COLUMN_RADIUS = (0.08, 0.5)
FURTHER_VIEWS = (0.85, 0.55)
MIN_SEEN_SHARE = 0.04
MAX_STRAYS = 0.006
STRAY_SPREAD = 0.12
WARP = 0.012
FLOOR_LAYER = 0.14
# In multiples of the noise.
FLOOR_SMEAR = 5.0


def _unless_too_few(narrowed: Tensor, mask: Tensor) -> Tensor:
    enough = narrowed.sum(1, keepdim=True, dtype=torch.int32) >= MIN_SEEN_SHARE * mask.shape[1]
    return narrowed | mask & ~enough


def _view(points: Tensor, spacing: Tensor, azimuth: Tensor, rng: TensorRandom) -> View:
    batch = len(points)
    elevation = rng.uniform(*ELEVATION, batch)
    distance = rng.uniform(*DISTANCE, batch)
    max_slope = rng.uniform(*GRAZING, batch, 1).deg2rad().tan()
    return look(points, spacing, azimuth, elevation, distance, rng.uniform(*TOLERANCE, batch, 1), max_slope)


def _behind_something(view: View, rng: TensorRandom) -> Tensor:
    """The points behind a rectangle, in a fifth of the images."""
    batch = len(view.seen)
    half = rng.uniform(0.08, 0.5, 2, batch, 1) * rng.bernoulli(0.2, batch, 1)
    across = (view.across - rng.uniform(-0.7, 0.7, batch, 1)).abs() < half[0]
    return across & ((view.upward - rng.uniform(-0.8, 0.4, batch, 1)).abs() < 1.5 * half[1])


def _cropped(points: Tensor, odds: Tensor, rng: TensorRandom) -> Tensor:
    """The points lost to each cause in ``LOSSES`` but the last, by their (B, 6) odds."""
    batch = len(points)
    x, y, z = points.mT.contiguous().unbind(1)
    happens = (rng.uniform(0, 1, batch, 6) < odds)[..., None].unbind(1)
    floor = y.amin(1, keepdim=True)
    level = (y - floor) / (y.amax(1, keepdim=True) - floor + 1e-9)
    # Taking the floor away often takes the feet with it.
    feet = rng.uniform(0, 0.08, batch, 1) * happens[5]
    lost = level < torch.where(happens[0], rng.uniform(0.06, 0.29, 2, batch, 1).sum(0), feet)
    normal = torch.nn.functional.normalize(rng.normal(batch, 3) * rng.bernoulli(0.7, batch, 3) + 1e-3, dim=-1)
    along = (normal[:, None] @ points.mT)[:, 0]
    lost |= happens[1] & (along > along.amax(1, keepdim=True) * rng.uniform(0, 0.8, batch, 1))
    squares = (x - x[:, :1]).square() + (y - y[:, :1]).square() + (z - z[:, :1]).square()
    lost |= happens[2] & (squares < rng.uniform(0.25, 0.85, batch, 1).square())
    # From above, the feet are seen but not what joins them to the seat.
    lost |= happens[4] & (level > rng.uniform(0.03, 0.2, batch, 1)) & (level < rng.uniform(0.25, 0.5, batch, 1))
    corner = rng.normal(2, batch, 1)
    return lost | happens[3] & (x * corner[0] > 0) & (z * corner[1] > 0) & (level < rng.uniform(0.3, 0.9, batch, 1))


def _shaded(points: Tensor, seen: Tensor, rng: TensorRandom) -> Tensor:
    """The points of room scans that are lost in the clutter under their median height."""
    batch = len(points)
    x, y, z = points.mT.contiguous().unbind(1)
    middle = y.gather(1, pick(seen, 63)).median(1, keepdim=True).values
    floor = y.amin(1, keepdim=True)
    level = (y - floor) / (middle - floor + 1e-9)
    lost = (level < rng.uniform(0.7, 0.92, batch, 1)) & rng.bernoulli(SHADED_SHARE, batch, 1)
    for row, odds in zip(pick(seen & (level < 0.25), len(COLUMN_ODDS)).split(1, 1), COLUMN_ODDS, strict=True):
        radius = rng.uniform(*COLUMN_RADIUS, batch, 1) * rng.bernoulli(odds, batch, 1)
        lost &= (x - x.gather(1, row)).square() + (z - z.gather(1, row)).square() >= radius.square()
    return lost


def _by_row(values: Sequence[Sequence[float]], counts: tuple[int, ...], like: Tensor) -> Tensor:
    """(B, K) from K values for each run of rows."""
    columns = [
        torch.cat([like.new_full((count,), value) for value, count in zip(column, counts, strict=True)])
        for column in zip(*values, strict=True)
    ]
    return torch.stack(columns, 1)


def _measure(points: Tensor, seen: Tensor, counts: tuple[int, ...], count: int, rng: TensorRandom) -> Tensor:
    """``count`` noisy returns. A sparse scan is filled up with exact repeats, as a sparse file is."""
    batch = len(points)
    fewest, most = _by_row(RETURNS, counts, points).log().unbind(1)
    returns = fewest.lerp(most, rng.uniform(0, 1, batch)).clamp(max=log(count)).exp()
    rows = pick(seen & (seen.cumsum(1, dtype=torch.int32) <= returns.int()[:, None]), count)
    least, greatest = _by_row(NOISE, counts, points).unbind(1)
    odds, left = _by_row(SMOOTH, counts, points).unbind(1)
    left = (left * rng.uniform(-0.2, 1, batch).clamp(min=0)).where(rng.uniform(0, 1, batch) < odds, 1)
    noise = (left * least.lerp(greatest, rng.uniform(0, 1, batch).square()))[:, None]
    is_sensor = (torch.arange(batch, device=points.device) >= counts[0])[:, None]
    stray = rng.uniform(0, 1, batch, count) < rng.uniform(-MAX_STRAYS, MAX_STRAYS, batch, 1) * is_sensor
    offsets = rng.normal(batch, count, 3) * torch.where(stray, STRAY_SPREAD, noise)[..., None]
    is_first = torch.nn.functional.pad(rows[:, 1:] != rows[:, :-1], (1, 0), value=True)
    measured = ops.gather(points, rows)
    # A crop from a room leaves some floor around the feet.
    is_room = (torch.arange(batch, device=points.device) >= batch - counts[2])[:, None]
    on_floor = measured[..., 1] < points[:, :count, 1].amin(1, keepdim=True) + FLOOR_LAYER
    smear = rng.uniform(-FLOOR_SMEAR, FLOOR_SMEAR, batch, 1).clamp(min=0) * is_room * on_floor
    level_axes = torch.arange(3, device=points.device) != 1
    offsets = ops.gather(offsets, is_first.cumsum(1) - 1) * (1 + smear[..., None] * level_axes)
    # Real sensors bend surfaces a little, and fused views do not quite agree.
    ripples = (measured @ (3 * rng.normal(batch, 3, 3)) + rng.uniform(0, tau, batch, 1, 3)).sin()
    warp = rng.uniform(-WARP, WARP, batch, 1).clamp(min=0) * is_sensor
    return measured + warp[..., None] * ripples + offsets


def simulate_scans(
    points: Tensor, real: Tensor, removed: Tensor, count: int, rng: TensorRandom
) -> tuple[Tensor, Tensor]:
    """(B, count, 3) scans of shuffled (B, N, 3) shapes, and (B,) whether each lacks nothing.

    Args:
        real: (B, N), false on padding.
        removed: (B, N) the points of a part that some of the scans are to lack altogether.
    """
    batch = len(points)
    sampled = round(SAMPLED_SHARE * batch)
    rooms = round(ROOM_SHARE * batch)
    counts = (sampled, batch - sampled - rooms, rooms)
    seen = real.clone()
    spacing = point_spacing(points, real.sum(1))
    azimuth = rng.uniform(0, tau, batch)
    first = _view(points[sampled:], spacing[sampled:], azimuth[sampled:], rng)
    seen[sampled:] = first.seen & ~_behind_something(first, rng)
    for chance in FURTHER_VIEWS if rooms else ():
        azimuth = azimuth + rng.uniform(0.4, 2.6, batch)
        other = _view(points[-rooms:], spacing[-rooms:], azimuth[-rooms:], rng)
        seen[-rooms:] |= other.seen & rng.bernoulli(chance, rooms, 1)
    seen = _unless_too_few(seen & real, real)
    if rooms:
        seen[-rooms:] = _unless_too_few(seen[-rooms:] & ~_shaded(points[-rooms:], seen[-rooms:], rng), seen[-rooms:])
    odds = _by_row(LOSSES, counts, points)
    odds[:sampled] *= ~rng.bernoulli(WHOLE_SHARE, sampled, 1)
    seen = _unless_too_few(seen & ~(removed & (rng.uniform(0, 1, batch, 1) < odds[:, 6:])), seen)
    seen = _unless_too_few(seen & ~_cropped(points, odds[:, :6], rng), seen)
    return _measure(points, seen, counts, count, rng), seen.sum(1) > WHOLE * real.sum(1)
