"""The last layers of USSPA's refiner, which PPCC's paper takes over."""

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.layers import Joined

CHILDREN = 4
OFFSET_SCALE = 0.2


class Upsampler(nn.Module):
    """Splits each of (B, N, 3) points in four, by its (B, N, C) feature and the maximum of them all."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.offsets = Joined(3 + width, width, 2 * width, 2 * width, 3 * CHILDREN)

    def forward(self, points: Tensor, features: Tensor) -> Tensor:
        offsets = self.offsets(torch.cat([points.to(features.dtype), features], -1), ops.max_pool(features)).float()
        return (points[:, :, None] + OFFSET_SCALE * offsets.unflatten(-1, (CHILDREN, 3))).flatten(1, 2)
