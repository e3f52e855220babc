"""Whole and partial clouds of distorted shapes, from which PartFlow learns to tell that an input lacks nothing."""

from math import log, tau

import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.sensor import TensorRandom
from partlab.data.shape_set import PADDING
from partlab.shapes.frames import turn
from partlab.shapes.sampling import pick

STRETCH = 0.25
PART_STRETCH = 0.2
WAVES = 3
WAVE_HEIGHT = 0.06
WAVE_NUMBER = 2.5
LOSES_OPTIONAL = 0.2
CUT_HEIGHT = (0.3, 0.5)
HEADING_ERROR = 0.04
ANY_HEADING = 0.15
SPARSE = 0.25
NOISY = 0.4
NOISE = 0.02
# A cloud that shows this share of the surface is whole.
WHOLE = 0.97


def _distort(points: Tensor, labels: Tensor, part_count: int, rng: TensorRandom) -> Tensor:
    """Other proportions and gentle bends, which keep a symmetric shape symmetric."""
    batch = len(points)
    sideways = torch.arange(3, device=points.device) == 0
    scales = (rng.uniform(-PART_STRETCH, PART_STRETCH, batch, part_count, 1) * sideways).exp()
    points = points * ops.gather(scales, labels.clamp(min=0))
    angles = torch.where(sideways, points.abs(), points) @ (WAVE_NUMBER * rng.normal(batch, 3, WAVES))
    waves = (angles + rng.uniform(0, tau, batch, 1, WAVES)).sin() @ (WAVE_HEIGHT * rng.normal(batch, WAVES, 3))
    return sensor.stretch(points + waves * torch.where(sideways, 2 * points, 1), STRETCH, rng)


def completeness_cases(
    points: Tensor, labels: Tensor, optional: Tensor, count: int, rng: TensorRandom
) -> tuple[Tensor, Tensor]:
    """(B, count, 3) clouds of labelled shapes, and (B,) whether each is whole, as about half are.

    A shape is whole without its (P,) ``optional`` parts. Noise and density say nothing of the answer.
    """
    batch = len(points)
    labels = labels.long()
    parts = labels.clamp(min=0)
    points = _distort(points, labels, len(optional), rng)
    surface = labels != PADDING
    lost = optional & rng.bernoulli(LOSES_OPTIONAL, batch, 1)
    surface = sensor.unless_too_few(surface & ~lost.gather(1, parts), surface)

    removed = (rng.uniform(0, 1, batch, len(optional)) * ~optional).argmax(1, keepdim=True)
    heights = points[..., 1].contiguous()
    cut = heights.amin(1, keepdim=True).lerp(heights.amax(1, keepdim=True), rng.uniform(*CUT_HEIGHT, batch, 1))
    view = sensor.visible(points, surface, rng.uniform(0, tau, batch), rng.uniform(0, sensor.ELEVATION[1], batch))
    view = view.where(rng.bernoulli(0.5, batch, 1), sensor.sensor_view(points, surface, rng))
    kind = rng.uniform(0, 1, batch, 1)
    shown = torch.where(kind < 0.25, view, torch.where(kind < 0.43, parts != removed, (heights > cut) | (kind > 0.5)))
    shown = sensor.unless_too_few(surface & shown, surface)

    returns = rng.uniform(log(sensor.RETURNS[0]), log(count), batch, 1).exp()
    rows = pick(shown & ((shown.cumsum(1) <= returns) | ~rng.bernoulli(SPARSE, batch, 1)), count)
    noise = rng.normal(batch, count, 3) * rng.uniform(0, NOISE, batch, 1, 1) * rng.bernoulli(NOISY, batch, 1, 1)
    clouds = ops.gather(points, rows) + ops.gather(noise, torch.searchsorted(rows, rows))
    headings = HEADING_ERROR * rng.normal(batch) + rng.uniform(0, tau, batch) * rng.bernoulli(ANY_HEADING, batch)
    return turn(clouds, headings), shown.sum(1) >= WHOLE * surface.sum(1)
