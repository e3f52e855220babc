"""Partial clouds with their complete counterparts: the data of supervised completion."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.base import ShapeData
from partlab.data.sensor import TensorRandom
from partlab.data.shape_set import ShapeSet
from partlab.data.simulated import SCAN_POINTS, simulate
from partlab.errors import PartlabError
from partlab.nets.base import MIN_OUTPUT_POINTS
from partlab.shapes.categories import ALL_CATEGORIES, Category, without_parts
from partlab.shapes.sampling import choose_rows, pick
from partlab.shapes.shape import Shape

MAX_SCORED_POINTS = 2**16


class PairBatch(NamedTuple):
    """(B, 2048, 3) inputs and their (B, N, 3) complete shapes."""

    partial: Tensor
    complete: Tensor


def view_count(shape: Shape) -> int:
    return 1 if shape.views is None else int(shape.views.max()) + 1


def view_points(shape: Shape, view: int) -> np.ndarray:
    return shape.points if shape.views is None else shape.points[shape.views == view]


class PairData(ShapeData):
    """Pairs from a folder with train/ and train_complete/, or from PCN, ShapeNet-55 or MVP. No labels are needed.

    Args:
        category: ``all``, or the one to take of a source that holds several.
        points: How many points of a complete shape are learned and scored. By default 2048; a published benchmark
            has its own.
        mirror: Flip half of the training pairs left to right.
    """

    ROLE = "pairs"

    def __init__(
        self, category: str = ALL_CATEGORIES, points: int | None = None, mirror: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(category, **kwargs)
        if points is not None and not MIN_OUTPUT_POINTS <= points <= MAX_SCORED_POINTS:
            raise PartlabError(f"--data.points must be from {MIN_OUTPUT_POINTS} to {MAX_SCORED_POINTS}, not {points}")
        self.given_points = points
        self.mirror = mirror
        self._pairs: dict[str, ShapeSet] = {}

    def find_category(self, name: str, parts: list[str] | int | None) -> Category:
        if parts is not None:
            raise PartlabError("pairs are completed as wholes; leave out --data.parts")
        return without_parts(name.lower())

    @cached_property
    def benchmark(self) -> str:
        names = {reader.reader.BENCHMARK for reader in self.readers}
        if len(names) > 1:
            raise PartlabError(f"--data.source mixes the benchmarks {' and '.join(sorted(names))}; give one of them")
        return names.pop()

    @cached_property
    def points(self) -> int:
        published = self.readers[0].reader.COMPLETE_POINTS
        if published and self.given_points not in (None, published):
            raise PartlabError(f"the {self.benchmark} benchmark scores {published} points; leave out --data.points")
        return published or self.given_points or SCAN_POINTS

    def pairs(self, split: str) -> ShapeSet:
        if split not in self._pairs:
            splits = zip(self.readers, self.shapes(split).sources, strict=True)
            self._pairs[split] = ShapeSet(
                [(simulate(s, any_heading=False) if r.simulated else s, r.source.weight) for r, s in splits]
            )
        return self._pairs[split]

    @cached_property
    def training_shapes(self) -> ShapeSet:
        return self.pairs("train")

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "benchmark": self.benchmark, "points": self.points}

    def describe(self, *splits: str) -> dict[str, Any]:
        labels = ["simulated scans" if reader.simulated else "pairs" for reader in self.readers]
        return {**super().describe(*splits), "labels": labels}

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        partials = []
        completes = []
        for index in self.training_shapes.draw(self.batch_size, rng):
            shape = self.training_shapes[index]
            view = view_points(shape, int(rng.integers(view_count(shape))))
            complete = shape.points if shape.complete is None else shape.complete
            seed = int(rng.integers(2**62))
            partials.append(view[choose_rows(len(view), SCAN_POINTS, seed)])
            completes.append(complete[choose_rows(len(complete), self.points, seed)])
        return torch.from_numpy(np.stack(partials)), torch.from_numpy(np.stack(completes))

    def build(self, drawn: tuple[Tensor, Tensor], rng: TensorRandom, input_points: int) -> PairBatch:
        partial, complete = drawn
        if self.readers[0].reader.CROPPED:
            everything = torch.ones_like(complete[..., 0], dtype=torch.bool)
            kept = ops.gather(complete, pick(sensor.random_crop(complete, everything, rng), self.points))
            partial = ops.gather(kept, ops.farthest_points(kept, SCAN_POINTS))
        flipped = rng.bernoulli(0.5 * self.mirror, len(partial))
        return PairBatch(sensor.flip(partial, flipped), sensor.flip(complete, flipped))
