"""Labelled shapes as the segmenter will meet them: partial, noisy, sparse, on a floor, at any heading."""

from functools import cached_property
from math import pi, tau
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.base import ShapeData
from partlab.data.cached_shapes import cache_shapes
from partlab.data.sensor import CLUTTER, TensorRandom
from partlab.data.shape_set import DRAWN_POINTS, PADDING, ShapeSet
from partlab.data.simulated import without_held_out
from partlab.data.sources import code_version
from partlab.digests import digest
from partlab.nets.segmenter import Verdict
from partlab.shapes.frames import turn
from partlab.shapes.furniture.distractors import distractor
from partlab.shapes.sampling import pick
from partlab.shapes.signatures import shape_signatures

DISTRACTORS = 200
FOREIGN_SHARE = 0.07
TIPPED_SHARE = 0.13
SCANNED_SHARE = 0.5
REMOVED_SHARE = 0.25
FLOOR_SHARE = 0.15
# Most shapes face nearly front, as they do once the pose is found; the others face anywhere.
FRONTAL_SHARE = 0.65
FRONTAL_SPREAD = 0.08
SEGMENT_STRETCH = 0.15


class SegmentBatch(NamedTuple):
    """(B, N, 3) points, their (B, N) labels (-1 for none, P for clutter), (B,) headings and verdicts."""

    points: Tensor
    labels: Tensor
    heading: Tensor
    verdict: Tensor


class SegmentationData(ShapeData):
    """The data of the segmentation stage.

    Args:
        hold_out: Leave out the quarter of the training shapes that PPCC, given no scans, sees only as scans.
    """

    def __init__(self, hold_out: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hold_out = hold_out

    @cached_property
    def training_shapes(self) -> ShapeSet:
        shapes = self.labelled_shapes("train")
        return without_held_out(shapes, self.sources) if self.hold_out else shapes

    @cached_property
    def distractors(self) -> ShapeSet:
        """Generated rooms and other furniture, from which the segmenter learns to say that it sees neither."""
        count = min(DISTRACTORS, self.builtin_shapes)
        shapes = (distractor(self.category.name, number, DRAWN_POINTS) for number in range(count))
        signed = ((shape, shape_signatures(shape)) for shape in shapes)
        cached = cache_shapes(digest("distractors", self.category.name, count), code_version(), lambda: signed)
        return ShapeSet([(cached, 1)])

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        foreign = torch.from_numpy(rng.random(self.batch_size) < FOREIGN_SHARE)
        shapes = self.training_shapes
        points, labels = shapes.stack(shapes.draw(self.batch_size, rng).tolist(), DRAWN_POINTS, rng)
        points[foreign], labels[foreign] = self.distractors.stack(
            self.distractors.draw(int(foreign.sum()), rng).tolist(), DRAWN_POINTS
        )
        return points, labels, foreign

    def _with_clutter(self, labels: Tensor) -> Tensor:
        return labels.long().masked_fill(labels == CLUTTER, self.part_count)

    def build(self, drawn: tuple[Tensor, Tensor, Tensor], rng: TensorRandom, input_points: int) -> SegmentBatch:
        shapes, shape_labels, foreign = drawn
        batch = len(shapes)
        shapes = sensor.stretch(shapes, SEGMENT_STRETCH, rng)
        mask = sensor.without_a_part(shape_labels, shape_labels != PADDING, self.part_count, REMOVED_SHARE, rng)
        rows = pick(mask, input_points)
        count = round(SCANNED_SHARE * batch)
        points = ops.gather(shapes, rows)
        labels = shape_labels.gather(1, rows)
        points[:count], labels[:count] = sensor.scan(
            shapes[:count], shape_labels[:count], mask[:count], input_points, rng
        )
        points, labels = sensor.add_floor(points, labels, FLOOR_SHARE, rng)
        frontal = rng.bernoulli(FRONTAL_SHARE, batch)
        heading = torch.where(frontal, FRONTAL_SPREAD * rng.normal(batch), rng.uniform(-pi, pi, batch))
        tipped = rng.bernoulli(TIPPED_SHARE, batch)
        points = turn(points, torch.where(tipped, rng.uniform(0, tau, batch), heading))
        # Mistaking y for z, or z for y, lays the vertical along z; the search for a heading then turns it.
        fallen = turn(points.roll(1, -1), rng.uniform(0, tau, batch))
        verdict = torch.where(foreign, Verdict.FOREIGN.value, tipped * Verdict.TIPPED.value)
        labels = self._with_clutter(labels).masked_fill((foreign | tipped)[:, None], -1)
        return SegmentBatch(torch.where(tipped[:, None, None], fallen, points), labels, heading, verdict)
