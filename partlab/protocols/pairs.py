"""Supervised completion: a user's own pairs, and the PCN, ShapeNet-55 and MVP benchmarks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import ClassVar, Self

import numpy as np

from partlab import metrics, ops
from partlab.data import PairData
from partlab.data.pairs import view_count, view_points
from partlab.data.simulated import SCAN_POINTS
from partlab.protocols.base import Case, CaseResult, Cases, Column, Example, Protocol, as_batch, at_count, compare
from partlab.protocols.floor import own_floor
from partlab.protocols.methods import Method, Request
from partlab.shapes.shape import Shape

CROP_LEVELS = {"simple": 0.25, "moderate": 0.5, "hard": 0.75}
CROP_CORNERS = np.array(list(product((1, -1), repeat=3)), np.float32)
_PAIR_METRICS = (metrics.ChamferL1Half(), metrics.ChamferL2(), metrics.FScore(0.01))
_CD_L1 = Column("cd_l1_half", "CD-L1 half ×10³", 1e3, -1)
_CD_L2 = Column("cd_l2", "CD-L2 ×10³", 1e3, -1)
_F_SCORE = Column("fscore_0.01", "F@0.01", 1, 1)


class PairCompletion(Protocol):
    """Each view of each shape is a case, and a method's whole output is scored against the complete shape.

    Attributes:
        BY_CATEGORY: Whether a mean is taken within each category first, and then across them.
    """

    BY_CATEGORY: ClassVar[bool] = False
    CASES_SHARE_SHAPES = True
    COLUMNS: ClassVar[tuple[Column, ...]] = (_CD_L1, _CD_L2, _F_SCORE)

    @classmethod
    def suffixes(cls, shape: Shape) -> list[str]:
        """What tells a shape's cases apart."""
        return [str(view) for view in range(view_count(shape))]

    @classmethod
    def input_of(cls, shape: Shape, view: int) -> np.ndarray:
        points = view_points(shape, view)
        return points[:SCAN_POINTS]

    @classmethod
    def of(cls, data: PairData, split: str) -> Self:
        shapes = data.pairs(split)
        keys = []
        names = []
        groups = []
        for index in range(len(shapes)):
            shape = shapes[index]
            for view, suffix in enumerate(cls.suffixes(shape)):
                keys.append((index, view))
                names.append(f"{shape.id}-{suffix}")
                groups.append(shape.category)

        def build(number: int) -> Case:
            index, view = keys[number]
            shape = shapes[index]
            complete = shape.points if shape.complete is None else shape.complete
            return Case(names[number], cls.input_of(shape, view), complete[: data.points])

        signatures = shapes.signatures()[[index for index, _ in keys]]
        return cls(Cases(names, build, groups, signatures), {"split": split, **data.describe(split)})

    def score(self, method: Method, cases: Sequence[Case], brief: bool) -> list[CaseResult]:
        count = self.record["protocol"]["points"]
        results = []
        floors = {}
        for case, answer in zip(cases, method([Request(case) for case in cases], count), strict=True):
            assert case.truth is not None
            output = at_count(answer.points, count)
            scores = compare(output, case.truth, _PAIR_METRICS)
            if not brief:
                if (shape := case.name.rpartition("-")[0]) not in floors:
                    floors[shape] = own_floor(case.truth, _PAIR_METRICS)
                scores |= compare(case.input, case.truth, _PAIR_METRICS, "input/") | floors[shape]
            results.append(CaseResult(scores, Example(case.input, output, case.truth)))
        return results

    def weights(self, numbers: Sequence[int]) -> np.ndarray | None:
        if not self.BY_CATEGORY:
            return None
        groups = [self.cases.groups[number] for number in numbers]
        sizes = Counter(groups)
        return np.array([len(groups) / len(sizes) / sizes[group] for group in groups])

    def further_means(self, numbers: Sequence[int], columns: Mapping[str, np.ndarray]) -> dict[str, float]:
        groups = np.array([self.cases.groups[number] for number in numbers])
        return {
            f"category/{group}/{metric.name}": float(columns[metric.name][groups == group].mean())
            for group in sorted(set(groups) - {""})
            for metric in _PAIR_METRICS
        }

    def exported(self, case: Case) -> dict[str, np.ndarray]:
        assert case.truth is not None
        return {"inputs": case.input, "truths": case.truth}


class PCNBenchmark(PairCompletion):
    """One view of each shape, against 16,384 points."""

    BY_CATEGORY = True


class MVPBenchmark(PairCompletion):
    """26 views of each shape, against 2048 points. The mean is over scans."""

    COLUMNS = (Column("cd_l2", "CD-L2 ×10⁴", 1e4, -1), _F_SCORE, _CD_L1)


class ShapeNet55Benchmark(PairCompletion):
    """A quarter, half or three quarters of 8192 points removed around each of eight corners."""

    BY_CATEGORY = True
    COLUMNS = (
        _CD_L2,
        *(Column(f"{level}_cd_l2", f"{level.capitalize()} CD-L2 ×10³", 1e3, -1) for level in CROP_LEVELS),
        _F_SCORE,
    )

    @classmethod
    def suffixes(cls, shape: Shape) -> list[str]:
        return [f"{level}_{corner}" for level in CROP_LEVELS for corner in range(len(CROP_CORNERS))]

    @classmethod
    def input_of(cls, shape: Shape, view: int) -> np.ndarray:
        level, corner = divmod(view, len(CROP_CORNERS))
        nearest_first = np.linalg.norm(shape.points - CROP_CORNERS[corner], axis=1).argsort(kind="stable")
        kept = shape.points[nearest_first[int(list(CROP_LEVELS.values())[level] * len(shape.points)) :]]
        return kept[ops.farthest_points(as_batch([kept]), min(SCAN_POINTS, len(kept)))[0].numpy()]

    def score(self, method: Method, cases: Sequence[Case], brief: bool) -> list[CaseResult]:
        results = super().score(method, cases, brief)
        for case, result in zip(cases, results, strict=True):
            level = case.name.rpartition("-")[2].partition("_")[0]
            at_level = {name: score for name, score in result.scores.items() if name.endswith("cd_l2")}
            result.scores |= {name.replace("cd_l2", f"{level}_cd_l2"): score for name, score in at_level.items()}
        return results


PAIR_PROTOCOLS: dict[str, type[PairCompletion]] = {
    "pairs": PairCompletion,
    "pcn": PCNBenchmark,
    "shapenet55": ShapeNet55Benchmark,
    "mvp": MVPBenchmark,
}
