"""Part segmentation and pose."""

from math import pi, radians, tau
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from partlab import ops
from partlab.data import SegmentationData
from partlab.data.segments import FRONTAL_SHARE, FRONTAL_SPREAD, SegmentBatch, SegmentCase
from partlab.inference.placement import UP_ODDS
from partlab.nets import Segmenter
from partlab.nets.segmenter import Verdict, bin_angles
from partlab.shapes.frames import turn
from partlab.stages.base import Stage
from partlab.views.colours import part_colours
from partlab.views.pictures import Panel

HEADING_TOLERANCE = radians(15)
TARGET_SPREAD = radians(6)
POSE_WEIGHT = 0.15


def _wrapped(angles: Tensor, period: float = tau) -> Tensor:
    return (angles + period / 2) % period - period / 2


class SegmentationStage(Stage):
    """Trains the segmenter that every completion model carries.

    Args:
        network: The segmenter.
    """

    MONITOR = ("quality", "max")
    RATES: ClassVar[dict[str, float]] = {"smoke": 5e-3, "small": 3e-3, "paper": 1e-3}
    DATA = SegmentationData
    ROLE = "segmenter"

    def __init__(self, network: Segmenter, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hold(network)

    @property
    def segmenter(self) -> Segmenter:
        assert self.pipeline.segmenter is not None
        return self.pipeline.segmenter

    def on_fit_start(self) -> None:
        self.data.points = self.segmenter.dims.input_points

    def losses(self, batch: SegmentBatch) -> dict[str, Tensor]:
        seen = self.segmenter.predict(batch.points)
        angles = bin_angles(self.device)
        per_point = functional.cross_entropy(seen.labels.mT, batch.labels, ignore_index=-1, reduction="none")
        target = (-_wrapped(angles - batch.heading[:, None]).square() / (2 * TARGET_SPREAD**2)).softmax(-1)
        # Training favours frontal shapes. Adding that prior here keeps it out of what the network learns.
        frontal = (-_wrapped(angles).square() / (2 * (FRONTAL_SPREAD**2 + TARGET_SPREAD**2))).softmax(-1)
        prior = (FRONTAL_SHARE * frontal + (1 - FRONTAL_SHARE) / len(angles)).log()
        heading = functional.cross_entropy(seen.heading + prior, target, reduction="none")
        return {
            "labels": ops.masked_mean(per_point.flatten(), batch.labels.flatten() >= 0),
            "heading": POSE_WEIGHT * ops.masked_mean(heading, batch.verdict == Verdict.UPRIGHT.value),
            "verdict": POSE_WEIGHT * functional.cross_entropy(seen.verdict, batch.verdict),
        }

    def _overlap(self, prefix: str, points: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """Per shape, as in ShapeNetPart: a part that is neither there nor predicted has an IoU of 1."""
        parts = self.pipeline.category.part_names
        predicted = self.segmenter.label(points)[..., :-1].argmax(-1)
        known = (labels >= 0) & (labels < len(parts))
        each = torch.arange(len(parts), device=self.device)[:, None]
        ours = (predicted[:, None] == each) & known[:, None]
        theirs = labels[:, None] == each
        union = (ours | theirs).sum(-1)
        iou = (ours & theirs).sum(-1) / union
        scores = {"miou": iou.nan_to_num(1).mean(1), "accuracy": ops.masked_mean((predicted == labels).float(), known)}
        scores |= {
            f"iou/{name}": column.where(theirs[:, i].any(-1), torch.nan)
            for i, (name, column) in enumerate(zip(parts, iou.T, strict=True))
        }
        for row in self.exhibits.room(len(points)):
            self.exhibits.panels.append(Panel(points[row].cpu().numpy(), part_colours(predicted[row].cpu().numpy())))
        return {prefix + name: score.where(known.any(1), torch.nan) for name, score in scores.items()}

    def score(self, case: SegmentCase) -> tuple[Tensor, dict[str, Tensor]]:
        scan = case.scanned
        symmetry = self.pipeline.category.symmetry
        heading, verdict = self.segmenter.find_pose(scan.points)
        error = _wrapped(heading - scan.heading, tau / symmetry).abs() if symmetry else torch.zeros_like(heading)
        scores = self._overlap("scan_", turn(scan.points, -heading), scan.labels)
        scores |= self._overlap("", case.complete.points, case.complete.labels)
        scores |= {"heading_within_15": error <= HEADING_TOLERANCE, "heading_error_degrees": error * 180 / pi}
        if not self.fitting:
            fallen = self.segmenter.find_pose(scan.points.roll(1, -1))[1]
            scores["up_found"] = verdict[:, Verdict.UPRIGHT] >= UP_ODDS * fallen[:, Verdict.UPRIGHT]
        scores["quality"] = (scores["miou"] + scores["scan_miou"] + scores["heading_within_15"]) / 3
        return case.number, scores
