"""Labelled shapes as the segmenter will meet them: partial, noisy, sparse, on a floor, at any heading."""

from functools import cached_property
from math import pi, tau
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.base import Cases, ShapeData, case_random
from partlab.data.cache import CachedShapes, cached, digest, write_shapes
from partlab.data.sensor import CLUTTER, TensorRandom
from partlab.data.shape_set import PADDING, ShapeSet
from partlab.data.sources import code_version
from partlab.nets.segmenter import Verdict
from partlab.shapes.frames import turn
from partlab.shapes.furniture.distractors import distractor
from partlab.shapes.sampling import pick

POINTS = 2048
WIDTH = 4096
DISTRACTORS = 200
FOREIGN_SHARE = 0.07
TIPPED_SHARE = 0.13
SCANNED_SHARE = 0.5
REMOVED_SHARE = 0.25
FLOOR_SHARE = 0.15
# Most shapes face nearly front, as they do once the pose is found; the others face anywhere.
FRONTAL_SHARE = 0.65
FRONTAL_SPREAD = 0.08
STRETCH = 0.15


class SegmentBatch(NamedTuple):
    """(B, N, 3) points, their (B, N) labels (-1 for none, P for clutter), (B,) headings and verdicts."""

    points: Tensor
    labels: Tensor
    heading: Tensor
    verdict: Tensor


class SegmentCase(NamedTuple):
    """One shape complete and facing front, and scanned at a random heading."""

    number: Any
    complete: SegmentBatch
    scanned: SegmentBatch


class SegmentationData(ShapeData):
    """The data of the segmentation stage."""

    # The stage lowers this to what its network reads.
    points = POINTS

    @cached_property
    def distractors(self) -> ShapeSet:
        """Generated rooms and other furniture, from which the segmenter learns to say that it sees neither."""
        count = min(DISTRACTORS, self.builtin_shapes)
        shapes = (distractor(self.category.name, number, WIDTH) for number in range(count))
        key = digest("distractors", code_version(), self.category.name, count)
        return ShapeSet([(CachedShapes(cached(key, lambda folder: write_shapes(shapes, folder))), 1)])

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        foreign = torch.from_numpy(rng.random(self.batch_size) < FOREIGN_SHARE)
        shapes = self.labelled_shapes("train")
        points, labels = shapes.stack(shapes.draw(self.batch_size, rng).tolist(), WIDTH, rng)
        points[foreign], labels[foreign] = self.distractors.stack(
            self.distractors.draw(int(foreign.sum()), rng).tolist(), WIDTH
        )
        return points, labels, foreign

    def _with_clutter(self, labels: Tensor) -> Tensor:
        return labels.long().masked_fill(labels == CLUTTER, self.part_count)

    def build(self, drawn: tuple[Tensor, Tensor, Tensor], rng: TensorRandom) -> SegmentBatch:
        shapes, shape_labels, foreign = drawn
        batch = len(shapes)
        shapes = sensor.stretch(shapes, STRETCH, rng)
        mask = sensor.without_a_part(shape_labels, shape_labels != PADDING, self.part_count, REMOVED_SHARE, rng)
        rows = pick(mask, self.points)
        count = round(SCANNED_SHARE * batch)
        points = ops.gather(shapes, rows)
        labels = shape_labels.gather(1, rows)
        points[:count], labels[:count] = sensor.scan(
            shapes[:count], shape_labels[:count], mask[:count], self.points, rng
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

    def cases(self, split: str) -> Cases:
        shapes = self.shapes(split)

        def build(number: int) -> SegmentCase:
            rng = case_random(shapes.ids[number], "segmentation")
            points, labels = shapes.stack([number], len(shapes[number].points))
            rows = pick(labels[0] != PADDING, POINTS)
            heading = rng.uniform(-pi, pi, 1)
            upright = torch.tensor(0)
            scan, scan_labels = sensor.scan(points, labels, labels != PADDING, POINTS, rng)
            return SegmentCase(
                number,
                SegmentBatch(points[0, rows], labels[0, rows].long(), torch.tensor(0.0), upright),
                SegmentBatch(turn(scan, heading)[0], self._with_clutter(scan_labels[0]), heading[0], upright),
            )

        return Cases(shapes.ids, build)
