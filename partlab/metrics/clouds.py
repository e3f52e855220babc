"""Scores between a prediction and its ground truth."""

from typing import Literal

from torch import Tensor
from torchmetrics import MeanMetric

from partlab import ops
from partlab.ops.scores import cloud_scores

Direction = Literal["pred_to_gt", "gt_to_pred"]


class _CloudMetric(MeanMetric):
    """The mean over shapes of one of :func:`cloud_scores`."""

    def __init__(self, name: str, *thresholds: float) -> None:
        super().__init__(nan_strategy="error")
        self.name = name
        self.thresholds = thresholds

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


class EarthMovers(MeanMetric):
    """The mean Euclidean distance under the best one-to-one matching (EMD), within 0.1%."""

    def update(self, prediction: Tensor, truth: Tensor) -> None:  # type: ignore[override]
        super().update(ops.emd(prediction, truth))
