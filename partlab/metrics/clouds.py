"""Scores between a prediction and its ground truth."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor
from torchmetrics import MeanMetric

from partlab import ops

Direction = Literal["pred_to_gt", "gt_to_pred"]


def cloud_scores(prediction: Tensor, truth: Tensor, thresholds: Sequence[float] = (0.01,)) -> dict[str, Tensor]:
    """Every nearest-neighbour score of (B, N, 3) against (B, M, 3), each (B,), from one pair of searches."""
    a, b = ops.nearest_distances(prediction, truth), ops.nearest_distances(truth, prediction)
    scores = {
        "cd_l2": a.square().mean(1) + b.square().mean(1),
        "cd_l1_half": (a.mean(1) + b.mean(1)) / 2,
        "cd_l1_sum": a.mean(1) + b.mean(1),
    }
    for direction, distances in (("pred_to_gt", a), ("gt_to_pred", b)):
        scores[f"ucd_l1_{direction}"] = distances.mean(1)
        scores[f"ucd_l2_{direction}"] = distances.square().mean(1)
        scores[f"uhd_{direction}"] = distances.amax(1)
    for threshold in thresholds:
        precision, recall = ((distances < threshold).to(a.dtype).mean(1) for distances in (a, b))
        scores[f"fscore_{threshold:g}"] = torch.nan_to_num(2 * precision * recall / (precision + recall))
    return scores


class _CloudMetric(MeanMetric):
    """The mean over shapes of one of :func:`cloud_scores`."""

    def __init__(self, name: str, *thresholds: float) -> None:
        super().__init__(nan_strategy="error")
        self.name, self.thresholds = name, thresholds

    def update(self, prediction: Tensor, truth: Tensor) -> None:  # type: ignore[override]
        super().update(cloud_scores(prediction, truth, self.thresholds)[self.name])


class ChamferL2(_CloudMetric):
    """The two directed means of squared distances, added."""

    def __init__(self) -> None:
        super().__init__("cd_l2")


class ChamferL1Half(_CloudMetric):
    """The two directed mean distances, averaged."""

    def __init__(self) -> None:
        super().__init__("cd_l1_half")


class ChamferL1Sum(_CloudMetric):
    """The two directed mean distances, added."""

    def __init__(self) -> None:
        super().__init__("cd_l1_sum")


class OneWayChamfer(_CloudMetric):
    """The mean distance, or squared distance, in one direction."""

    def __init__(self, direction: Direction, squared: bool = False) -> None:
        super().__init__(f"ucd_l{2 if squared else 1}_{direction}")


class OneWayHausdorff(_CloudMetric):
    """The largest distance in one direction (UHD)."""

    def __init__(self, direction: Direction) -> None:
        super().__init__(f"uhd_{direction}")


class FScore(_CloudMetric):
    """The harmonic mean of precision and recall at a Euclidean, unsquared ``threshold``."""

    def __init__(self, threshold: float) -> None:
        super().__init__(f"fscore_{threshold:g}", threshold)
