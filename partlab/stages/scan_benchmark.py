"""Scoring a pipeline on scans of whole objects."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data.scans import POINTS, ScanCase
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement, distinct_sample, place, samples
from partlab.nets import Prediction
from partlab.ops.scores import cloud_scores, distance_scores
from partlab.shapes.frames import Frame
from partlab.shapes.sampling import choose_rows, pick, subsample
from partlab.stages.exhibits import Exhibits
from partlab.views.pictures import completion_panel

REPORTED = ("cd_l1_half", "cd_l2", "fscore_0.1", "fscore_0.01")
THRESHOLDS = (0.1, 0.01)
NEW_POINTS = 512
Answers = dict[str, np.ndarray]


def place_scans(pipeline: Pipeline, cases: Sequence[ScanCase]) -> list[Placement]:
    alike = groupby(cases, lambda case: (case.up, case.front))
    return [
        p for pose, group in alike for p in place(pipeline, [distinct_sample(case.points) for case in group], *pose)
    ]


def _one(points: np.ndarray) -> Tensor:
    return torch.tensor(points, dtype=torch.float32)[None]


def _with_scan(prediction: Prediction, scans: Tensor) -> Tensor:
    """POINTS points for a network that gives only what scans lack: theirs, and the new ones that add the most."""
    assert prediction.lacking is not None
    joined = torch.cat([scans, prediction.points.where(prediction.lacking.any(1)[:, None, None], scans)], 1)
    order = ops.farthest_points(joined, 2 * POINTS)
    new = (order >= POINTS) & ((order >= POINTS).cumsum(1) <= NEW_POINTS)
    return torch.cat(
        [subsample(scans, POINTS - NEW_POINTS), ops.gather(joined, order.gather(1, pick(new, NEW_POINTS)))], 1
    )


def _complete(pipeline: Pipeline, cases: Sequence[ScanCase], exhibits: Exhibits) -> list[Answers]:
    """For each scan the method's points and the two references, in the scan's own frame, by prefix."""
    placements = place_scans(pipeline, cases)
    prediction = pipeline(placed := samples(pipeline, placements), count=POINTS)
    for row in exhibits.room(len(cases)):
        labels = 0 if prediction.labels is None else prediction.labels[row].cpu().numpy()
        exhibits.panels.append(completion_panel(placements[row].points, prediction.points[row].cpu().numpy(), labels))
    clouds = {"": prediction.points}
    answers = []
    if pipeline.completer.chooses_parts:
        scans = samples(pipeline, placements, POINTS)
        hedged = pipeline(placed, count=POINTS, hedge=True)
        clouds = {"": _with_scan(prediction, scans), "hedged/": _with_scan(hedged, scans)}
    for row, (case, placement) in enumerate(zip(cases, placements, strict=True)):
        middle = (placement.points[:, 0].min() + placement.points[:, 0].max()) * np.array([1, 0, 0])
        mirrored = np.concatenate([case.points, placement.leave(placement.points * [-1, 1, 1] + middle)])
        own = {prefix: placement.leave(cloud[row].cpu().numpy()) for prefix, cloud in clouds.items()}
        answers.append(own | {"input/": case.points, "mirrored/": mirrored})
    return answers


def _against_truth(case: ScanCase, answers: Answers, exhibits: Exhibits, brief: bool) -> dict[str, Tensor]:
    frame, truth = case.reference()
    clouds = {prefix: frame.enter(_one(answer)) for prefix, answer in answers.items()}
    tables = {prefix: cloud_scores(cloud, truth, THRESHOLDS) for prefix, cloud in clouds.items()}
    # A point is as far from the rest of its sample as from another sample, which many data sets lack.
    spacing = ops.knn(truth, truth, 2)[0][..., 1]
    tables["floor/"] = distance_scores(spacing, spacing, THRESHOLDS)
    scores = {prefix + name: table[name] for prefix, table in tables.items() for name in REPORTED}
    if not brief:
        exhibits.keep(
            case.number, input=clouds["input/"][0].numpy(), output=clouds[""][0].numpy(), truth=truth[0].numpy()
        )
        for prefix, cloud in clouds.items():
            matched = cloud[:, choose_rows(cloud.shape[1], truth.shape[1])]
            scores[f"{prefix}emd"] = torch.zeros(1) if case.complete is None else ops.emd(matched, truth)
    return {name: score * (torch.nan if case.complete is None else 1) for name, score in scores.items()}


def _cut_out(case: ScanCase, answers: Answers) -> dict[str, Tensor]:
    frame = Frame.cube(_one(case.points))
    removed = frame.enter(_one(case.points[case.cut_out]))
    return {
        f"{prefix}cut_out_l1": ops.nearest_distances(removed, frame.enter(_one(answer))).mean(1)
        for prefix, answer in answers.items()
    }


def score_scans(
    pipeline: Pipeline, cases: Sequence[ScanCase], exhibits: Exhibits, brief: bool
) -> tuple[Tensor, dict[str, Tensor]]:
    """The cases' numbers and (B,) scores; with ``brief``, without EMD and the cut-out test."""
    completed = zip(cases, _complete(pipeline, cases, exhibits), strict=True)
    rows = [_against_truth(case, answers, exhibits, brief) for case, answers in completed]
    if not brief:
        remaining = _complete(pipeline, [case._replace(points=case.points[~case.cut_out]) for case in cases], exhibits)
        rows = [row | _cut_out(case, answers) for row, case, answers in zip(rows, cases, remaining, strict=True)]
    numbers = torch.tensor([case.number for case in cases])
    return numbers, {name: torch.cat([row[name] for row in rows]) for name in rows[0]}
