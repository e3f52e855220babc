"""What the surface network says of a scan: of each voxel, and of any point."""

from math import pi
from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.layers import mlp
from partlab.nets.surface.recogniser import BOX_UNIT, FLOOR_BINS, ROTATION_UNIT, Overview
from partlab.nets.surface.unet import REGISTERS, UNet
from partlab.nets.surface.volume import Volume

# A point counts as on the surface within this share of the box's diagonal.
NEAR = 0.02
# Few voxels hold surface, and few inputs are whole.
EMPTY_LOGIT = -3.0
WHOLE_LOGIT = -4.0


class Features(NamedTuple):
    fine: Tensor
    middle: Tensor
    summary: Tensor
    volume: Volume

    def only(self, rows: slice) -> Features:
        volume = Volume(self.volume.box[rows], self.volume.on_floor[rows])
        return Features(self.fine[rows], self.middle[rows], self.summary[rows], volume)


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
        self.cell_head = nn.Linear(dims.fine_width, 8)
        width = dims.decoder_width
        self.point_head = mlp(dims.fine_width + dims.middle_width + 16, width, width, 4 + part_count)
        coarse = dims.coarse_width
        self.review_hidden = nn.Sequential(nn.Linear((REGISTERS + 1) * coarse, coarse), nn.GELU())
        self.review_heads = nn.ModuleList(nn.Linear(coarse, size) for size in (3, 6, kind_count, FLOOR_BINS, 1))
        nn.init.constant_(self.review_heads[-1].get_parameter("bias"), WHOLE_LOGIT)

    def forward(self, points: Tensor, volume: Volume) -> Features:
        fine, middle, summary = self.unet(points, volume)
        return Features(fine, middle, summary, volume)

    def review(self, features: Features, guess: Overview) -> tuple[Overview, Tensor]:
        """The recogniser's guess, corrected by this closer look, and the (B,) logit that the scan lacks nothing."""
        hidden = self.review_hidden(features.summary.flatten(1))
        rotation, shift, kinds, floor, whole = (head(hidden).float() for head in self.review_heads)
        corrected = guess._replace(
            rotation=guess.rotation + ROTATION_UNIT * rotation,
            box=guess.box + BOX_UNIT * features.volume.diagonal * shift.view(-1, 2, 3),
            kinds=guess.kinds + kinds,
            floor=guess.floor + floor,
        )
        return corrected, whole[:, 0]

    def cell_logits(self, features: Features) -> Tensor:
        """(B, side³) that each voxel holds surface."""
        return self.cell_head(features.fine.flatten(1, 3)).mT.flatten(1).float() + EMPTY_LOGIT

    def read(self, features: Features, points: Tensor) -> Reading:
        fine, middle, _, volume = features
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
