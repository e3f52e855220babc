"""Chamfer losses."""

import torch
from torch import Tensor

from partlab import ops
from partlab.losses.base import CloudLoss


def chamfer_l1_half(prediction: Tensor, truth: Tensor) -> Tensor:
    return ops.chamfer(prediction, truth, squared=False) / 2


def align_height(truth: Tensor, prediction: Tensor, max_stretch: float) -> Tensor:
    """``truth`` stretched and shifted to the height of ``prediction``, within limits."""
    heights = truth[..., 1:2]
    spread, middle = torch.std_mean(heights.detach(), 1, keepdim=True)
    wanted_spread, wanted_middle = torch.std_mean(prediction[..., 1:2].detach(), 1, keepdim=True)
    stretch = (wanted_spread / (spread + 1e-6)).clamp(1 / max_stretch, max_stretch)
    shift = (wanted_middle - middle).clamp(-spread, spread)
    return torch.cat([truth[..., :1], (heights - middle) * stretch + middle + shift, truth[..., 2:]], -1)


class Chamfer(CloudLoss):
    """CD-L1 half, or CD-L2.

    Args:
        squared: CD-L2 in place of CD-L1 half.
        weight: Multiplies the loss.
    """

    def __init__(self, squared: bool = False, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.squared = squared

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        return ops.chamfer(prediction, truth) if self.squared else chamfer_l1_half(prediction, truth)


class HeightAlignedChamfer(CloudLoss):
    """CD-L1 half against the truth at the predicted height. It teaches a form whose height the input leaves open.

    Args:
        max_stretch: The factor by which the truth may be stretched or squeezed.
        weight: Multiplies the loss.
    """

    def __init__(self, max_stretch: float = 1.5, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.max_stretch = max_stretch

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        return chamfer_l1_half(prediction, align_height(truth, prediction, self.max_stretch))


class RobustChamfer(CloudLoss):
    """CD-L1 half, with a squared term against far misses and a reward for coming close.

    Args:
        squared_weight: Weighs the squared distances.
        radius: The distance within which a point is rewarded.
        weight: Multiplies the loss.
    """

    def __init__(self, squared_weight: float = 3.0, radius: float = 0.025, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.squared_weight = squared_weight
        self.radius = radius

    def _one_way(self, distances: Tensor) -> Tensor:
        reward = self.radius / (1 + (distances / self.radius).square())
        return (distances + self.squared_weight * distances.square() - reward).mean(1)

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        to_truth, to_prediction = ops.two_way_distances(prediction, truth)
        return (self._one_way(to_truth) + self._one_way(to_prediction)) / 2


def scan_distance(scan: Tensor, completion: Tensor, trusted: Tensor) -> Tensor:
    """The self-supervised loss: from each trusted scan point to the completion, so adding to a scan is free."""
    return ops.masked_mean(ops.nearest_distances(scan, completion), trusted).mean()
