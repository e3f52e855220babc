"""Scores between a prediction and its ground truth."""

from collections.abc import Iterable
from typing import Literal

import torch
from torch import Tensor
from torchmetrics import MeanMetric

from partlab import ops

Direction = Literal["pred_to_gt", "gt_to_pred"]


class CaseMetric(MeanMetric):
    """The mean over cases of :meth:`per_case`. ``name`` is what results call it."""

    def __init__(self, name: str) -> None:
        super().__init__(nan_strategy="error")
        self.name = name

    def per_case(self, *clouds: Tensor) -> Tensor:
        """(B,) scores."""
        raise NotImplementedError

    def update(self, *clouds: Tensor) -> None:  # type: ignore[override]
        super().update(self.per_case(*clouds))


class NearestNeighbourMetric(CaseMetric):
    """A function of the distances from each of (B, N, 3) predicted points to the (B, M, 3) truth, and back."""

    def from_distances(self, to_truth: Tensor, to_prediction: Tensor) -> Tensor:
        raise NotImplementedError

    def per_case(self, *clouds: Tensor) -> Tensor:
        prediction, truth = clouds
        return self.from_distances(*ops.two_way_distances(prediction, truth))


class ChamferL2(NearestNeighbourMetric):
    """The two directed means of squared distances, added."""

    def __init__(self) -> None:
        super().__init__("cd_l2")

    def from_distances(self, to_truth: Tensor, to_prediction: Tensor) -> Tensor:
        return to_truth.square().mean(1) + to_prediction.square().mean(1)


class ChamferL1Half(NearestNeighbourMetric):
    """The two directed mean distances, averaged."""

    def __init__(self) -> None:
        super().__init__("cd_l1_half")

    def from_distances(self, to_truth: Tensor, to_prediction: Tensor) -> Tensor:
        return (to_truth.mean(1) + to_prediction.mean(1)) / 2


class ChamferL1Sum(NearestNeighbourMetric):
    """The two directed mean distances, added."""

    def __init__(self) -> None:
        super().__init__("cd_l1_sum")

    def from_distances(self, to_truth: Tensor, to_prediction: Tensor) -> Tensor:
        return to_truth.mean(1) + to_prediction.mean(1)


class OneWayChamfer(NearestNeighbourMetric):
    """The mean distance, or squared distance, in one direction."""

    def __init__(self, direction: Direction, squared: bool = False) -> None:
        self.power = 2 if squared else 1
        super().__init__(f"ucd_l{self.power}_{direction}")
        self.direction = direction

    def from_distances(self, to_truth: Tensor, to_prediction: Tensor) -> Tensor:
        return (to_truth if self.direction == "pred_to_gt" else to_prediction).pow(self.power).mean(1)


class OneWayHausdorff(NearestNeighbourMetric):
    """The largest distance in one direction (UHD)."""

    def __init__(self, direction: Direction) -> None:
        super().__init__(f"uhd_{direction}")
        self.direction = direction

    def from_distances(self, to_truth: Tensor, to_prediction: Tensor) -> Tensor:
        return (to_truth if self.direction == "pred_to_gt" else to_prediction).amax(1)


def harmonic_mean(precision: Tensor, recall: Tensor) -> Tensor:
    """0 where both are."""
    return torch.nan_to_num(2 * precision * recall / (precision + recall))


class FScore(NearestNeighbourMetric):
    """The harmonic mean of precision and recall at a Euclidean, unsquared ``threshold``."""

    def __init__(self, threshold: float) -> None:
        super().__init__(f"fscore_{threshold:g}")
        self.threshold = threshold

    def from_distances(self, to_truth: Tensor, to_prediction: Tensor) -> Tensor:
        precision = (to_truth < self.threshold).to(to_truth.dtype).mean(1)
        recall = (to_prediction < self.threshold).to(to_truth.dtype).mean(1)
        return harmonic_mean(precision, recall)


class EarthMovers(CaseMetric):
    """The mean Euclidean distance under the best one-to-one matching (EMD), within 0.1%."""

    def __init__(self) -> None:
        super().__init__("emd")

    def per_case(self, *clouds: Tensor) -> Tensor:
        return ops.emd(*clouds)


def cloud_scores(prediction: Tensor, truth: Tensor, metrics: Iterable[CaseMetric]) -> dict[str, Tensor]:
    """(B,) scores by name. The metrics of nearest neighbours share one search."""
    distances = ops.two_way_distances(prediction, truth)
    return {
        metric.name: metric.from_distances(*distances)
        if isinstance(metric, NearestNeighbourMetric)
        else metric.per_case(prediction, truth)
        for metric in metrics
    }
