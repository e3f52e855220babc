"""PPCC's benchmark: scans of whole objects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from partlab import metrics, ops
from partlab.data import ScanData
from partlab.data.sensor import case_random
from partlab.data.shape_set import ShapeSet
from partlab.data.simulated import SCAN_POINTS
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


def scan_cases(data: ScanData, scans: ShapeSet, of_target: bool = True) -> Cases:
    def build(number: int) -> Case:
        scan = data.framed(scans[number])
        return Case(scan.id, scan.points, scan.complete, *data.scan_axes(scans.rows[number][0] if of_target else None))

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
    """Every method is scored twice on 2048 points: its output alone, as in the papers, and merged with the scan."""

    POINTS = SCAN_POINTS
    COLUMNS = (
        Column("merged_cd_l1_half", "Merged CD-L1 half ×10²", 1e2, -1),
        Column("merged_fscore_0.1", "Merged F@0.1 %", 1e2, 1),
        Column("merged_emd", "Merged EMD ×10²", 1e2, -1),
        Column("merged_cut_out_l1", "Merged cut-out ×10²", 1e2, -1),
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
        return cls(scan_cases(data, scans, of_target=not simulated), record)

    def _answers(self, method: Method, cases: Sequence[Case], brief: bool) -> list[dict[str, Answer]]:
        """For each scan, by prefix, the method's answers and the references. One that adds nothing gives its input."""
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
        return [
            {prefix: answer if len(answer.points) else Answer(case.input) for prefix, answer in row.items()}
            for row, case in zip(rows, cases, strict=True)
        ]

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
        clouds = self._scored_clouds(case, answers, reference)
        labels = answers[""].labels
        labels = labels if isinstance(labels, int) else at_count(labels, self.POINTS)
        result = CaseResult({}, Example(_in_cube(reference, case.input), clouds[""], truth, labels))
        if case.truth is None:
            return result
        for prefix, cloud in clouds.items():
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

    def score(self, method: Method, cases: Sequence[Case], brief: bool) -> list[CaseResult]:
        answered = zip(cases, self._answers(method, cases, brief), strict=True)
        results = [self._against_truth(case, answers, brief) for case, answers in answered]
        if not brief and method.takes_new_inputs:
            for result, scores in zip(results, self._cut_out(method, cases), strict=True):
                result.scores |= scores
        return results

    def exported(self, case: Case) -> dict[str, np.ndarray]:
        reference = _reference(case)
        clouds = {"inputs": _in_cube(reference, case.input)}
        return clouds if case.truth is None else clouds | {"truths": _in_cube(reference, reference)}
