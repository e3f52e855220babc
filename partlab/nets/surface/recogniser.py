"""A small point transformer that says of a scan what it is, how it stands, and how large the whole object is."""

from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.layers import Block, ExactLinear, mlp
from partlab.nets.segmenter import HEADING_BINS
from partlab.shapes.frames import Frame, bounds

UP_BINS = 160
FLOOR_BINS = 32
MAX_HIDDEN_HEIGHT = 1.1
# It reads one in so many of the points that the field reads.
THINNING = 4
PATCH_POINTS = 16
PATCH_GAIN = 6.0
# Outputs of about 1 stand for this share of the scan's diagonal, and for this angle.
BOX_UNIT = 0.1
ROTATION_UNIT = 0.1


class Overview(NamedTuple):
    """Each output is learned on scans that are about as well posed as it needs.

    Attributes:
        up: (B, UP_BINS) logits of the up direction, for a scan in any pose.
        heading: (B, HEADING_BINS) logits, for one that stands upright.
        rotation: (B, 3) the rotation vector by which a nearly posed scan is still off.
        box: (B, 2, 3) the corners of the whole object, for a posed one.
        kinds: (B, K) logits.
        floor: (B, FLOOR_BINS) logits of the :func:`hidden_heights`. A base is either hidden or not, so one guess would
            lie between the two.
    """

    up: Tensor
    heading: Tensor
    rotation: Tensor
    box: Tensor
    kinds: Tensor
    floor: Tensor


def hidden_heights(device: torch.device) -> Tensor:
    """(FLOOR_BINS,) how far an object may go on below its scan, in the scan's diagonals."""
    return MAX_HIDDEN_HEIGHT * torch.linspace(0, 1, FLOOR_BINS, device=device).square()


def _position_features(points: Tensor, half: Tensor) -> Tensor:
    """(B, A, 27). Products of coordinates show at once which way an object is slanted."""
    angles = torch.cat([4 * points, 9 * points], -1)
    plain = [
        2.5 * points,
        6 * points * points.roll(1, -1),
        points / half.clamp(min=0.05),
        (points / half.clamp(min=0.05)).abs(),
    ]
    return torch.cat([*plain, (4 * half - 2).expand_as(points), angles.sin(), angles.cos()], -1)


class Recogniser(nn.Module):
    def __init__(self, kind_count: int, dims: SimpleNamespace) -> None:
        super().__init__()
        width = dims.recogniser_width
        self.anchors = dims.anchors
        self.patch_points = ExactLinear(3, width // 4)
        self.patch = nn.Sequential(nn.ReLU(), nn.Linear(width // 4, width // 2))
        self.embed = nn.Sequential(mlp(width // 2 + 27, width, width, norm=True), nn.LayerNorm(width))
        self.transformer = nn.Sequential(*(Block(width, dims.heads, 2 * width) for _ in range(dims.recogniser_layers)))
        self.norm = nn.LayerNorm(width)
        self.sizes = (UP_BINS, HEADING_BINS, 3, 6, kind_count, FLOOR_BINS)
        self.hidden = nn.Sequential(nn.Linear(2 * width, 3 * width), nn.GELU())
        self.heads = nn.ModuleList(nn.Linear(3 * width, size) for size in self.sizes)

    def forward(self, points: Tensor) -> Overview:
        """Of shuffled (B, N, 3) points in any units."""
        seen_box = torch.stack(bounds(points), 1)
        low, high = seen_box.split(1, 1)
        frame = Frame((low + high) / 2, ((high - low).norm(dim=-1, keepdim=True) / 2).clamp(min=1e-12))
        points = frame.enter(points)
        anchors = ops.gather(points, ops.farthest_points(points, self.anchors))
        patches = ops.gather(points, ops.knn_indices(anchors, points, PATCH_POINTS))
        centres = patches.mean(2)
        local = ops.max_pool(self.patch(self.patch_points(PATCH_GAIN * (patches - centres[:, :, None]))))
        place = _position_features(centres, (high - low) / 2 / frame.scale).to(local.dtype)
        tokens = self.norm(self.transformer(self.embed(torch.cat([local, place], -1))))
        hidden = self.hidden(torch.cat([2 * tokens.mean(1), ops.max_pool(tokens) - 1], -1))
        up, heading, rotation, shift, kinds, floor = (head(hidden).float() for head in self.heads)
        box = seen_box + BOX_UNIT * 2 * frame.scale * shift.view(-1, 2, 3)
        return Overview(up, heading, ROTATION_UNIT * rotation, box, kinds, floor)
