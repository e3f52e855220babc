"""What the surface network says of a scan: of each voxel, and of any point."""

from math import pi
from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.layers import mlp
from partlab.nets.surface.unet import UNet
from partlab.nets.surface.volume import Volume

# A point counts as on the surface within this share of the box's diagonal.
NEAR = 0.02
EMPTY_LOGIT = -3.0


class Features(NamedTuple):
    fine: Tensor
    middle: Tensor
    volume: Volume


class Reading(NamedTuple):
    """At (B, Q) points: the logit of being ``NEAR`` the surface, the (B, Q, 3) way to it, and its part's logits."""

    near: Tensor
    offsets: Tensor
    labels: Tensor


class SurfaceField(nn.Module):
    def __init__(self, part_count: int, dims: SimpleNamespace) -> None:
        super().__init__()
        self.side = dims.grid
        self.unet = UNet(dims)
        self.cell_head = nn.Linear(dims.fine_width, 8)
        width = dims.decoder_width
        self.point_head = mlp(dims.fine_width + dims.middle_width + 16, width, width, 4 + part_count)

    def forward(self, points: Tensor, volume: Volume) -> Features:
        fine, middle = self.unet(points, volume)
        return Features(fine, middle, volume)

    def cell_logits(self, features: Features) -> Tensor:
        """(B, side³) that each voxel holds surface."""
        return self.cell_head(features.fine.flatten(1, 3)).mT.flatten(1).float() + EMPTY_LOGIT

    def read(self, features: Features, points: Tensor) -> Reading:
        fine, middle, volume = features
        fine_cells, in_fine = volume.cells(points, self.side // 2)
        middle_cells, in_middle = volume.cells(points, self.side // 4)
        place = [
            4 * in_fine,
            4 * in_middle,
            (2 * pi * in_fine).sin(),
            (2 * pi * in_fine).cos(),
            (4 * pi * in_fine).sin(),
        ]
        place.append(volume.frame.enter(points)[..., 1:2])
        own = [
            ops.gather(fine.flatten(1, 3), fine_cells),
            ops.gather(middle.flatten(1, 3), middle_cells).to(fine.dtype),
        ]
        outputs = self.point_head(torch.cat([*own, torch.cat(place, -1).to(fine.dtype)], -1)).float()
        return Reading(outputs[..., 0], outputs[..., 1:4] * volume.frame.scale * (2 / self.side), outputs[..., 4:])
