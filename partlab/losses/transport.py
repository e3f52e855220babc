"""Losses that match points one to one. Chamfer is content with a clump and a thin spray; these are not."""

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.losses.base import CloudLoss
from partlab.ops.pooling import on_eager_cpu
from partlab.shapes.sampling import subsample

GOLDEN_ANGLE = 2.39996


class EarthMovers(CloudLoss):
    """The exact EMD to as many points of the truth. It runs on the CPU, so only with the plain step."""

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        return ops.emd(prediction, subsample(truth, prediction.shape[1]))


class Sinkhorn(CloudLoss):
    """The mean distance under a soft matching with as many farthest points of the truth; for coarse clouds.

    Args:
        blur: The distance over which a match is spread.
        iterations: Rounds of Sinkhorn's scaling.
        weight: Multiplies the loss.
    """

    def __init__(self, blur: float = 0.03, iterations: int = 20, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.blur = blur
        self.iterations = iterations

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        targets = ops.gather(truth, ops.farthest_points(truth, prediction.shape[1]))
        distances = torch.cdist(prediction, targets, compute_mode="donot_use_mm_for_euclid_dist")
        with torch.no_grad():
            # Shifting a row or column changes no matching, and keeps the kernel from underflow.
            costs = distances - distances.amin(2, keepdim=True)
            costs = costs - costs.amin(1, keepdim=True)
            kernel = (-costs / self.blur).clamp(min=-30).exp()
            rows = torch.ones_like(kernel[..., :1])
            columns = rows.mT
            for _ in range(self.iterations):
                columns = (rows.mT @ kernel).reciprocal()
                rows = (kernel @ columns.mT).reciprocal()
        return (rows * kernel * columns * distances).sum(2).mean(1)


def _sorted(values: Tensor) -> Tensor:
    """Along the last axis. On a CPU NumPy's vectorised sort is several times faster than torch's."""
    if not on_eager_cpu(values):
        return values.sort().values
    if not values.requires_grad:
        return torch.from_numpy(np.sort(values.numpy()))
    return values.gather(-1, torch.from_numpy(values.detach().numpy().argsort()))


class SlicedWasserstein(CloudLoss):
    """Exact matchings along fixed directions. Where the answer is uncertain, it prefers one middling shape.

    Args:
        slices: How many directions.
        weight: Multiplies the loss.
    """

    def __init__(self, slices: int = 24, weight: float = 1.0) -> None:
        super().__init__(weight)
        self.slices = slices

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        steps = torch.arange(self.slices, device=prediction.device)
        height = steps / max(self.slices - 1, 1)
        radius = (1 - height**2).sqrt()
        angle = steps * GOLDEN_ANGLE
        directions = torch.stack([radius * angle.cos(), height, radius * angle.sin()], -1)
        truth = subsample(truth, prediction.shape[1])
        return (_sorted(directions @ prediction.mT) - _sorted(directions @ truth.mT)).abs().mean((1, 2))
