"""The segmenter's benchmark: parts of complete shapes, and parts and pose of their scans."""

from collections.abc import Mapping, Sequence
from math import degrees, pi, radians, tau
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from partlab.data import ShapeData, sensor
from partlab.data.shape_set import PADDING
from partlab.data.simulated import SCAN_POINTS
from partlab.errors import PartlabError
from partlab.inference.placement import UP_ODDS
from partlab.metrics import MeanIoU, PointAccuracy
from partlab.nets.segmenter import Segmenter, Verdict
from partlab.protocols.base import CaseResult, Cases, CaseScores, Column, Example, Protocol, by_case
from partlab.shapes.categories import Category
from partlab.shapes.frames import turn, wrap_angle
from partlab.shapes.sampling import pick

HEADING_TOLERANCE = radians(15)


class SegmentationCase(NamedTuple):
    """A shape complete and facing front, and scanned at a random heading. Labels are -1 for no part."""

    complete: Tensor
    labels: Tensor
    scan: Tensor
    scan_labels: Tensor
    heading: Tensor


class PartSegmentation(Protocol):
    COLUMNS = (
        Column("miou", "mIoU", 1e2, 1),
        Column("scan_miou", "Scan mIoU", 1e2, 1),
        Column("heading_within_15", "Heading within 15° %", 1e2, 1),
    )

    def __init__(self, cases: Cases, record: dict[str, Any], category: Category) -> None:
        super().__init__(cases, record)
        self.category = category
        self.iou = MeanIoU(len(category.parts))
        self.accuracy = PointAccuracy()

    @classmethod
    def title(cls, record: Mapping[str, Any]) -> str:
        return "segmentation"

    @classmethod
    def of(cls, data: ShapeData, split: str) -> Self:
        shapes = data.shapes(split)

        def build(number: int) -> SegmentationCase:
            rng = sensor.case_random(shapes.ids[number], "segmentation")
            points, labels = shapes.stack([number], len(shapes[number].points))
            rows = pick(labels[0] != PADDING, SCAN_POINTS)
            heading = rng.uniform(-pi, pi, 1)
            scan, scan_labels = sensor.scan(points, labels, labels != PADDING, SCAN_POINTS, rng)
            scan_labels = scan_labels.masked_fill(scan_labels == sensor.CLUTTER, -1)
            return SegmentationCase(
                points[0, rows], labels[0, rows], turn(scan, heading)[0], scan_labels[0], heading[0]
            )

        cases = Cases(shapes.ids, build, signatures=shapes.signatures())
        return cls(cases, {"split": split, **data.describe(split)}, data.category)

    def _overlap(self, prefix: str, predicted: Tensor, true: Tensor) -> list[CaseScores]:
        """A shape without labels has no such scores, nor a part's IoU a shape without that part."""
        means = {metric.name: metric.per_case(predicted, true) for metric in (self.iou, self.accuracy)}
        rows = by_case(means, prefix)
        for row, ious, labels in zip(rows, self.iou.per_part(predicted, true).tolist(), true, strict=True):
            present = [part for part in labels.unique().tolist() if part >= 0]
            row |= {f"{prefix}iou/{self.category.part_names[part]}": ious[part] for part in present}
            if not present:
                row.clear()
        return rows

    def score(self, method: Segmenter, cases: Sequence[SegmentationCase], brief: bool) -> list[CaseResult]:
        batch = SegmentationCase(*map(torch.stack, zip(*cases, strict=True)))
        device = next(method.parameters()).device

        def label(points: Tensor) -> Tensor:
            logits = method.label(points.to(device))
            if not logits.isfinite().all():
                raise PartlabError("the segmenter's answers are not finite; train it again at a lower rate")
            return logits[..., :-1].argmax(-1).cpu()

        heading, verdict = (found.cpu() for found in method.find_pose(batch.scan.to(device)))
        symmetry = self.category.symmetry
        error = wrap_angle(heading - batch.heading, tau / symmetry).abs() if symmetry else torch.zeros_like(heading)
        pose = {"heading_within_15": error <= HEADING_TOLERANCE, "heading_error_degrees": error * degrees(1)}
        if not brief:
            tipped = method.find_pose(batch.scan.roll(1, -1).to(device))[1].cpu()
            pose["up_found"] = verdict[:, Verdict.UPRIGHT] >= UP_ODDS * tipped[:, Verdict.UPRIGHT]
        posed = turn(batch.scan, -heading)
        predicted = label(posed)
        tables = zip(
            self._overlap("scan_", predicted, batch.scan_labels),
            self._overlap("", label(batch.complete), batch.labels),
            by_case(pose),
            strict=True,
        )
        results = []
        for row, (on_scan, on_shape, on_pose) in enumerate(tables):
            scores = on_scan | on_shape | on_pose
            if on_scan and on_shape:
                scores["quality"] = (scores["miou"] + scores["scan_miou"] + scores["heading_within_15"]) / 3
            results.append(CaseResult(scores, Example(None, posed[row].numpy(), None, predicted[row].numpy())))
        return results
