"""Occlusion and a simulated depth sensor, as batched tensor operations on shapes of radius about 1."""

from math import log, pi, radians, tau
from zlib import crc32

import torch
from torch import Tensor

from partlab import ops
from partlab.shapes.frames import turn
from partlab.shapes.sampling import pick

PIXELS = 32
DEPTH_TOLERANCE = 0.08
MIN_SEEN = 64
CLUTTER = 127

# The sensor. These are part of the scan benchmark: changing one changes every score.
ELEVATION = (radians(15), radians(55))
SECOND_VIEW = 0.7
LOW_BAND = 0.6
LOW_BAND_TOP = (0.25, 0.5)
LOW_BAND_REACHES_FLOOR = 0.5
HOLE = 0.5
HOLE_RADIUS = (0.2, 0.55)
RETURNS = (300, 2048)
NOISE = (0.003, 0.022)
MAX_STRAYS = 0.015
STRAY_SPREAD = 0.15


class TensorRandom:
    """Random tensors on one device. Without a seed they come from its own stream, which a CUDA graph can replay."""

    def __init__(self, seed: int | None, device: torch.device | str = "cpu") -> None:
        self.generator = None if seed is None else torch.Generator(device).manual_seed(seed)
        self.device = device

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * torch.rand(shape, generator=self.generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def bernoulli(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < probability


def case_random(*names: object) -> TensorRandom:
    """Randomness that depends on a case's shape id and protocol alone."""
    return TensorRandom(crc32(" ".join(map(str, names)).encode()))


def unless_too_few(narrowed: Tensor, mask: Tensor) -> Tensor:
    return torch.where(narrowed.sum(1, keepdim=True) >= MIN_SEEN, narrowed, mask)


def without_a_part(labels: Tensor, mask: Tensor, part_count: int, share: float, rng: TensorRandom) -> Tensor:
    """The mask, less one random part in a ``share`` of the clouds."""
    # Past the last part, the draw hides nothing.
    hidden = rng.uniform(0, part_count / share, len(labels), 1).long()
    return unless_too_few(mask & (labels != hidden), mask)


def visible(points: Tensor, mask: Tensor, azimuth: Tensor, elevation: Tensor) -> Tensor:
    """Which masked (B, N, 3) points an orthographic camera sees, by a depth buffer."""
    across, y, z = turn(points, azimuth).unbind(-1)
    sin = elevation.sin()[:, None]
    cos = elevation.cos()[:, None]
    upward = cos * y - sin * z
    nearness = (sin * y + cos * z).masked_fill(~mask, -torch.inf)
    column, row = (((axis + 1) * (PIXELS / 2)).clamp(0, PIXELS - 1).long() for axis in (across, upward))
    pixel = row * PIXELS + column
    nearest = points.new_full((len(points), PIXELS**2), -torch.inf).scatter_reduce(1, pixel, nearness, "amax")
    return mask & (nearness >= nearest.gather(1, pixel) - DEPTH_TOLERANCE)


def one_view(points: Tensor, mask: Tensor, rng: TensorRandom) -> Tensor:
    """PartNet-Scan's view: from any direction, without noise."""
    return unless_too_few(visible(points, mask, *rng.uniform(0, tau, 2, len(points))), mask)


def sensor_view(points: Tensor, mask: Tensor, rng: TensorRandom) -> Tensor:
    """What a hand-held sensor sees: one or two views from above, less a band low down and a hole."""
    batch = len(points)
    azimuth = rng.uniform(0, tau, batch)
    seen = visible(points, mask, azimuth, rng.uniform(*ELEVATION, batch))
    second = visible(points, mask, azimuth + rng.uniform(pi / 3, 5 * pi / 3, batch), rng.uniform(*ELEVATION, batch))
    seen = unless_too_few(seen | second & rng.bernoulli(SECOND_VIEW, batch, 1), mask)
    heights = points[..., 1].contiguous()
    floor = heights.amin(1, keepdim=True)
    ceiling = heights.amax(1, keepdim=True)
    level = (heights - floor) / (ceiling - floor + 1e-9)
    top = rng.uniform(*LOW_BAND_TOP, batch, 1)
    bottom = top * rng.uniform(0.2, 0.8, batch, 1) - rng.bernoulli(LOW_BAND_REACHES_FLOOR, batch, 1).float()
    seen = unless_too_few(seen & ~((level > bottom) & (level < top) & rng.bernoulli(LOW_BAND, batch, 1)), seen)
    radius = rng.uniform(*HOLE_RADIUS, batch, 1) * rng.bernoulli(HOLE, batch, 1)
    return unless_too_few(seen & ((points - points[:, :1]).norm(dim=-1) >= radius), seen)


def measure_points(
    points: Tensor, labels: Tensor, seen: Tensor, count: int, rng: TensorRandom
) -> tuple[Tensor, Tensor]:
    """``count`` noisy returns from the seen points, with their labels; strays are ``CLUTTER``.

    A sparse scan is filled up with exact repeats, as a sparse file is.
    """
    batch = len(seen)
    returns = rng.uniform(log(RETURNS[0]), log(RETURNS[1]), batch, 1).exp()
    rows = pick(seen & (seen.cumsum(1) <= returns), count)
    first = torch.searchsorted(rows, rows)
    stray = rng.uniform(0, 1, batch, count) < rng.uniform(-MAX_STRAYS, MAX_STRAYS, batch, 1)
    spread = torch.where(stray, STRAY_SPREAD, rng.uniform(*NOISE, batch, 1))
    noise = ops.gather(rng.normal(batch, count, 3) * spread[..., None], first)
    return ops.gather(points, rows) + noise, labels.gather(1, rows).masked_fill(stray.gather(1, first), CLUTTER)


def scan(points: Tensor, labels: Tensor, mask: Tensor, count: int, rng: TensorRandom) -> tuple[Tensor, Tensor]:
    return measure_points(points, labels, sensor_view(points, mask, rng), count, rng)


def add_floor(points: Tensor, labels: Tensor, share: float, rng: TensorRandom) -> tuple[Tensor, Tensor]:
    """Turn some points of a ``share`` of the clouds into a patch of floor, level with or below their bottom."""
    batch, count = labels.shape
    level = points[..., 1].amin(1, keepdim=True) - rng.uniform(-0.8, 0.8, batch, 1).clamp(min=-0.02)
    patch = rng.uniform(-1, 1, batch, count, 3) * rng.uniform(0.6, 1.8, batch, 1, 3)
    patch = turn(patch + rng.uniform(-0.25, 0.25, batch, 1, 3), rng.uniform(0, tau, batch))
    patch[..., 1] = level + rng.normal(batch, count) * rng.uniform(0, 0.015, batch, 1)
    floor = (rng.uniform(0, 1, batch, count) < rng.uniform(0.05, 0.55, batch, 1)) & rng.bernoulli(share, batch, 1)
    return torch.where(floor[..., None], patch, points), labels.masked_fill(floor, CLUTTER)


def random_crop(points: Tensor, mask: Tensor, rng: TensorRandom) -> Tensor:
    """The mask without the quarter to three quarters of its points nearest to a random place on the unit sphere."""
    centres = torch.nn.functional.normalize(rng.normal(len(points), 1, 3), dim=-1)
    shares = rng.uniform(0.25, 0.75, len(points), 1)
    distances = (points - centres).norm(dim=-1)
    sample = distances.gather(1, pick(mask, 256)).sort().values
    return mask & (distances > sample.gather(1, (shares * 256).long()))


def flip(points: Tensor, flipped: Tensor) -> Tensor:
    """Mirror left to right the (B, N, 3) clouds that (B,) marks."""
    return points * (1 - 2 * flipped[:, None, None] * (torch.arange(3, device=points.device) == 0))


def mirror(points: Tensor, rng: TensorRandom) -> Tensor:
    """Flip half of the clouds left to right."""
    return flip(points, rng.bernoulli(0.5, len(points)))


def stretch(points: Tensor, most: float, rng: TensorRandom) -> Tensor:
    return points * (mirror(torch.ones_like(points[:, :1]), rng) * rng.uniform(-most, most, len(points), 1, 3).exp())
