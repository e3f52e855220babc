"""PPCC's benchmark: scans of whole objects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from partlab import metrics, ops
from partlab.data import ScanData
from partlab.data.cached_shapes import CachedShapes
from partlab.data.sensor import case_random
from partlab.data.shape_set import ShapeSet
from partlab.data.simulated import SCAN_POINTS, scan_of
from partlab.protocols.base import (
    Case,
    CaseResult,
    Cases,
    CaseScores,
    Column,
    Example,
    Protocol,
    as_batch,
    at_count,
    compare,
)
from partlab.protocols.floor import own_floor
from partlab.protocols.methods import Answer, Method, Request
from partlab.shapes.frames import Frame

CUT_OUT_SHARE = 0.25
_SCAN_METRICS = (metrics.ChamferL1Half(), metrics.ChamferL2(), metrics.FScore(0.1), metrics.FScore(0.01))
_EMD = metrics.EarthMovers()
_COVERAGE = metrics.OneWayChamfer("gt_to_pred")


def scan_cases(
    data: ScanData, scans: ShapeSet, of_target: bool = True, originals: Sequence[CachedShapes | None] = ()
) -> Cases:
    """``originals`` has, for each source of simulated scans, their shapes: a scan keeps only a sample of its own."""
    rows = [{} if shapes is None else {name: row for row, name in enumerate(shapes.ids)} for shapes in originals]

    def build(number: int) -> Case:
        source = scans.rows[number][0]
        stored = scans[number]
        scan = data.framed(stored)
        surface = scan.complete
        if originals and (shapes := originals[source]) is not None and stored.complete is not None:
            _, surface = scan_of(shapes[rows[source][scan.id]], any_heading=data.frame == "input")
            surface = surface if data.frame == "input" else _in_cube(stored.complete, surface)
        return Case(
            scan.id, scan.points, scan.complete, *data.scan_axes(source if of_target else None), surface=surface
        )

    return Cases(scans.ids, build, signatures=scans.signatures())


def _in_cube(reference: np.ndarray, cloud: np.ndarray) -> np.ndarray:
    """``cloud`` in the frame in which ``reference`` just fits [-1, 1]³."""
    return Frame.cube(as_batch([reference])).enter(as_batch([cloud]))[0].numpy()


def _reference(case: Case) -> np.ndarray:
    cloud = case.input if case.truth is None else case.truth
    return at_count(cloud, min(len(cloud), SCAN_POINTS))


def _merged(scan: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Farthest points of both, so that neither counts for more by being denser."""
    both = np.unique(np.concatenate([at_count(scan, SCAN_POINTS), output], dtype=np.float32), axis=0)
    if len(both) <= SCAN_POINTS:
        return at_count(both, SCAN_POINTS)
    return both[ops.farthest_points(as_batch([both]), SCAN_POINTS)[0].numpy()]


class ScanCompletion(Protocol):
    """Every method is scored twice on 2048 points: its output alone, as in the papers, and merged with the scan.

    Unseen F and the spoiled share take all of its points, since their grids are a common rule already.
    """

    POINTS = SCAN_POINTS
    OPTIONAL_FOLDERS = ("surfaces",)
    COLUMNS = (
        Column("merged_cd_l1_half", "Merged CD-L1 half ×10²", 1e2, -1),
        Column("merged_fscore_0.1", "Merged F@0.1 %", 1e2, 1),
        Column("merged_emd", "Merged EMD ×10²", 1e2, -1),
        Column("merged_cut_out_l1", "Merged cut-out ×10²", 1e2, -1),
        Column("unseen_f", "Unseen F", 1, 1),
        Column("unseen_precision", "Unseen precision", 1, 1),
        Column("unseen_recall", "Unseen recall", 1, 1),
        Column("spoiled", "Spoiled %", 1e2, -1),
        Column("cd_l1_half", "CD-L1 half ×10²", 1e2, -1),
        Column("cd_l2", "CD-L2 ×10³", 1e3, -1),
        Column("emd", "EMD ×10²", 1e2, -1),
        Column("fscore_0.1", "F@0.1 %", 1e2, 1),
        Column("cut_out_l1", "Cut-out ×10²", 1e2, -1),
    )

    @classmethod
    def of(cls, data: ScanData, split: str, simulated: bool = False) -> Self:
        """With ``simulated``, on scans of the source's shapes in place of the target's."""
        record = {"split": split, **data.describe(split)}
        record["protocol"] |= {"scale": "longest side 2", "points": cls.POINTS}
        scans = data.simulated_scans(split) if simulated else data.scans(split)
        originals: Sequence[CachedShapes | None]
        if simulated or not data.scan_sources:
            originals = data.shapes(split).sources
        else:
            originals = [reader.split(split) if reader.simulated else None for reader in data.scan_readers]
        return cls(scan_cases(data, scans, not simulated, originals), record)

    def _answers(self, method: Method, cases: Sequence[Case], brief: bool) -> list[dict[str, Answer]]:
        """For each scan, by prefix, the method's answers and the references."""
        requests = [Request(case) for case in cases]
        rows = [{"": answer} for answer in method(requests, self.POINTS)]
        if not brief:
            hedged = method(requests, self.POINTS, hedge=True) if method.hedges else []
            for row, answer in zip(rows, hedged, strict=False):
                row["hedged/"] = answer
            for row, case in zip(rows, cases, strict=True):
                row["input/"] = Answer(case.input)
                if (image := method.mirrored(case)) is not None:
                    row["mirrored/"] = Answer(np.concatenate([case.input, image]))
        return rows

    def _scored_clouds(self, case: Case, answers: dict[str, Answer], reference: np.ndarray) -> dict[str, np.ndarray]:
        scan = _in_cube(reference, case.input)
        clouds = {}
        for prefix, answer in answers.items():
            clouds[prefix] = _in_cube(reference, at_count(answer.points, self.POINTS))
            clouds[f"{prefix}merged_"] = _merged(scan, clouds[prefix])
        return clouds

    def _against_truth(self, case: Case, answers: dict[str, Answer], brief: bool) -> CaseResult:
        reference = _reference(case)
        truth = _in_cube(reference, reference)
        output = _in_cube(reference, at_count(answers[""].points, self.POINTS))
        labels = answers[""].labels
        labels = labels if isinstance(labels, int) else at_count(labels, self.POINTS)
        result = CaseResult({}, Example(_in_cube(reference, case.input), output, truth, labels))
        if case.truth is None:
            return result
        if case.surface is not None:
            for prefix, answer in answers.items():
                unseen = metrics.unseen_scores(answer.points, case.surface, case.input)
                result.scores |= {prefix + name: score for name, score in unseen.items()}
        for prefix, cloud in self._scored_clouds(case, answers, reference).items():
            result.scores |= compare(cloud, truth, _SCAN_METRICS, prefix)
            if not brief:
                result.scores |= compare(at_count(cloud, len(truth)), truth, [_EMD], prefix)
        if not brief:
            floor = own_floor(truth, _SCAN_METRICS)
            result.scores |= floor | {name.replace("/", "/merged_"): score for name, score in floor.items()}
        return result

    def _cut_out(self, method: Method, cases: Sequence[Case]) -> list[CaseScores]:
        """How well a removed quarter of each scan is covered, which needs no ground truth."""
        masks = []
        for case in cases:
            centre = case.input[int(case_random(case.name, "cut-out").uniform(0, len(case.input)))]
            distances = np.linalg.norm(case.input - centre, axis=1)
            masks.append(distances <= np.quantile(distances, CUT_OUT_SHARE))
        cut = [replace(case, input=case.input[~mask]) for case, mask in zip(cases, masks, strict=True)]
        rows = []
        for case, rest, mask, answers in zip(cases, cut, masks, self._answers(method, cut, brief=False), strict=True):
            removed = _in_cube(case.input, case.input[mask])
            clouds = self._scored_clouds(rest, answers, case.input)
            rows.append(
                {f"{p}cut_out_l1": compare(cloud, removed, [_COVERAGE])[_COVERAGE.name] for p, cloud in clouds.items()}
            )
        return rows

    def _spoiled(self, method: Method, cases: Sequence[Case]) -> list[CaseScores]:
        """Whether each complete shape is left alone when it is the input."""
        whole = {row: replace(case, input=case.surface) for row, case in enumerate(cases) if case.surface is not None}
        rows: list[CaseScores] = [{} for _ in cases]
        for row, answers in zip(whole, self._answers(method, list(whole.values()), brief=False), strict=True):
            for prefix, answer in answers.items():
                rows[row][f"{prefix}spoiled"] = float(metrics.is_spoiled(answer.points, whole[row].input))
        return rows

    def score(self, method: Method, cases: Sequence[Case], brief: bool) -> list[CaseResult]:
        answered = zip(cases, self._answers(method, cases, brief), strict=True)
        results = [self._against_truth(case, answers, brief) for case, answers in answered]
        if not brief and method.takes_new_inputs:
            further = zip(results, self._cut_out(method, cases), self._spoiled(method, cases), strict=True)
            for result, cut_out, spoiled in further:
                result.scores |= cut_out | spoiled
        return results

    def exported(self, case: Case) -> dict[str, np.ndarray]:
        reference = _reference(case)
        clouds = {"inputs": case.input, "truths": None if case.truth is None else reference, "surfaces": case.surface}
        return {folder: _in_cube(reference, cloud) for folder, cloud in clouds.items() if cloud is not None}
