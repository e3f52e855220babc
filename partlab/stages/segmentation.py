"""Part segmentation and pose."""

from math import radians
from typing import Any, ClassVar

from torch import Tensor
from torch.nn import functional

from partlab import ops
from partlab.data import SegmentationData
from partlab.data.segments import FRONTAL_SHARE, FRONTAL_SPREAD, SegmentBatch
from partlab.nets import Segmenter
from partlab.nets.segmenter import Verdict, bin_angles
from partlab.protocols.benchmarks import PartSegmentation
from partlab.shapes.frames import wrap_angle
from partlab.stages.base import Stage

TARGET_SPREAD = radians(6)


def _gaussian_bins(angles: Tensor, variance: float) -> Tensor:
    return (-wrap_angle(angles).square() / (2 * variance)).softmax(-1)


class SegmentationStage(Stage):
    """Trains the segmenter that completion models carry.

    Args:
        network: The segmenter.
        pose_weight: Weighs the heading, and the verdict on whether the input is upright and of this category.
    """

    MONITOR = ("quality", "max")
    RATES: ClassVar[dict[str, float]] = {"smoke": 5e-3, "small": 3e-3, "paper": 1e-3}
    DATA = SegmentationData
    ROLE = "segmenter"

    def __init__(self, network: Segmenter, pose_weight: float = 0.15, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.pose_weight = pose_weight

    def protocol(self, data: SegmentationData, split: str, fitting: bool = False) -> PartSegmentation:
        return PartSegmentation.of(data, split)

    def method(self) -> Segmenter:
        return self.network

    def losses(self, batch: SegmentBatch) -> dict[str, Tensor]:
        logits = self.network.predict(batch.points)
        per_point = functional.cross_entropy(logits.labels.mT, batch.labels, ignore_index=-1, reduction="none")
        angles = bin_angles(self.device)
        target = _gaussian_bins(angles - batch.heading[:, None], TARGET_SPREAD**2)
        # Training favours frontal shapes. Adding that prior here keeps it out of what the network learns.
        frontal = _gaussian_bins(angles, FRONTAL_SPREAD**2 + TARGET_SPREAD**2)
        log_prior = (FRONTAL_SHARE * frontal + (1 - FRONTAL_SHARE) / len(angles)).log()
        heading = functional.cross_entropy(logits.heading + log_prior, target, reduction="none")
        return {
            "labels": ops.masked_mean(per_point.flatten(), batch.labels.flatten() >= 0),
            "heading": self.pose_weight * ops.masked_mean(heading, batch.verdict == Verdict.UPRIGHT.value),
            "verdict": self.pose_weight * functional.cross_entropy(logits.verdict, batch.verdict),
        }
