"""Detail that patches are too smooth for, such as the gaps between slats."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn

from partlab.nets.layers import mlp
from partlab.nets.partflow.patches import middle_and_half

# Across a box, the last makes as many waves as a back has bars.
FREQUENCIES = (3, 6, 9.5, 13, 19)
OFFSET_SCALE = 0.03


class Sharpener(nn.Module):
    """A field over a part's box: the way to the part's surface, and how far that is. It is mirror-symmetric."""

    def __init__(self, dims: SimpleNamespace) -> None:
        super().__init__()
        width = dims.patch_width
        self.part = mlp(dims.width + dims.code + 3, dims.decoder_width, 2 * width, norm=True)
        self.place = nn.Linear(3 + 6 * len(FREQUENCIES), width)
        self.field = nn.Sequential(nn.ReLU(), mlp(width, width, width, 4))

    def forward(self, context: Tensor, boxes: Tensor, codes: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """For (R, N, 3) points near R parts: (R, N, 3) offsets, and the (R, N) logarithms of the distances."""
        middle, half = middle_and_half(boxes)
        gain, bias = self.part(torch.cat([context, 2 * codes, half[:, 0].log()], -1))[:, None].chunk(2, -1)
        unit = (points - middle) / half
        folding = torch.where((unit < 0) & (torch.arange(3, device=unit.device) == 0), -1, 1)
        unit = unit * folding
        angles = torch.cat([frequency * unit for frequency in FREQUENCIES], -1)
        place = self.place(torch.cat([2 * unit, angles.sin(), angles.cos()], -1))
        read = self.field(torch.addcmul(bias, place, 1 + gain)).float()
        return OFFSET_SCALE * read[..., :3] * folding, read[..., 3] - 4
