"""What the surface network says of a scan: of the object as a whole, of each cell, and of any point."""

from math import pi
from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.layers import mlp
from partlab.nets.surface.unet import SUMMARY_TOKENS, UNet
from partlab.nets.surface.volume import Volume

# A point counts as on the surface within this share of the box's diagonal.
NEAR = 0.02
# Outputs of about 1 stand for this share of the diagonal, and for this angle.
BOX_UNIT = 0.05
ROTATION_UNIT = 0.1
EMPTY_LOGIT = -3.0


class Overview(NamedTuple):
    """Of the object as a whole.

    Attributes:
        box: (B, 2, 3) its corners.
        rotation: (B, 3) the rotation vector by which it is off its pose, less whole quarter turns.
        quarter, kinds: (B, 4) and (B, K) logits of those quarter turns, and of its kind.
    """

    box: Tensor
    rotation: Tensor
    quarter: Tensor
    kinds: Tensor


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
    def __init__(self, part_count: int, kind_count: int, dims: SimpleNamespace) -> None:
        super().__init__()
        self.side = dims.grid
        self.unet = UNet(dims)
        self.overview_sizes = (6, 3, 4, kind_count)
        self.overview_head = mlp(SUMMARY_TOKENS * dims.coarse_width, dims.coarse_width, sum(self.overview_sizes))
        self.cell_head = nn.Linear(dims.fine_width, 8)
        width = dims.decoder_width
        self.point_head = mlp(dims.fine_width + dims.middle_width + 16, width, width, 4 + part_count)

    def _overview(self, tokens: Tensor, volume: Volume) -> Overview:
        outputs = self.overview_head(tokens[:, :SUMMARY_TOKENS].flatten(1)).float()
        shift, rotation, quarter, kinds = outputs.split(self.overview_sizes, -1)
        box = volume.box + BOX_UNIT * volume.diagonal * shift.view(-1, 2, 3)
        return Overview(box, ROTATION_UNIT * rotation, quarter, kinds)

    def overview(self, points: Tensor, volume: Volume) -> Overview:
        """The first of :meth:`forward`'s results, at half the cost."""
        return self._overview(self.unet.encode(points, volume)[2], volume)

    def forward(self, points: Tensor, volume: Volume) -> tuple[Overview, Features]:
        levels = self.unet.encode(points, volume)
        return self._overview(levels[2], volume), Features(*self.unet.decode(*levels, volume), volume)

    def cell_logits(self, features: Features) -> Tensor:
        """(B, side³) that each voxel holds surface."""
        return (self.cell_head(features.fine.flatten(1, 3)).mT.flatten(1).float()) + EMPTY_LOGIT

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
