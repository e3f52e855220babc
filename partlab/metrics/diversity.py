"""Scores of (B, K, N, 3) completions: K for each input."""

import torch
from torch import Tensor
from torchmetrics import MeanMetric, Metric
from torchmetrics.utilities import dim_zero_cat

from partlab import ops
from partlab.ops.scores import each_against, mutual_difference


class TotalMutualDifference(MeanMetric):
    """TMD: each completion's mean CD-L2 to the others of its input, summed."""

    def update(self, completions: Tensor) -> None:  # type: ignore[override]
        super().update(mutual_difference(completions))


class InputHausdorff(MeanMetric):
    """MPC's UHD: the largest distance from a point of the (B, M, 3) input to a completion, averaged over them."""

    def update(self, completions: Tensor, inputs: Tensor) -> None:  # type: ignore[override]
        super().update(each_against(completions, inputs)["uhd_gt_to_pred"].mean(1))


class PerInputMMD(MeanMetric):
    """MMD as P2M2-Net words it: the least CD-L2 between a (B, M, 3) ground truth and its own completions."""

    def update(self, completions: Tensor, truths: Tensor) -> None:  # type: ignore[override]
        super().update(each_against(completions, truths)["cd_l2"].amin(1))


class SetMMD(Metric):
    """MMD as MPC has it: the least CD-L2 between a ground truth and any completion of any input.

    Args:
        from_completions: Go from each completion to its nearest ground truth instead, as PoinTr does on KITTI.
    """

    full_state_update = False
    completions: list[Tensor]
    truths: list[Tensor]

    def __init__(self, from_completions: bool = False) -> None:
        super().__init__()
        self.from_completions = from_completions
        self.add_state("completions", [], dist_reduce_fx="cat")
        self.add_state("truths", [], dist_reduce_fx="cat")

    def update(self, completions: Tensor, truths: Tensor) -> None:
        self.completions.append(completions.flatten(0, 1))
        self.truths.append(truths)

    def compute(self) -> torch.Tensor:
        clouds = dim_zero_cat(self.truths), dim_zero_cat(self.completions)
        return ops.nearest_clouds(*(clouds[::-1] if self.from_completions else clouds)).mean()
