"""Reading an input and a prompt into what is likely of each part."""

from dataclasses import dataclass
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.nets.layers import Block, ExactLinear, mlp
from partlab.nets.partflow.patches import BOX, FOURIER_WIDTH, fourier_features

NEIGHBOURHOOD_WIDTH = FOURIER_WIDTH + 21


@dataclass
class Layout:
    """For each of P parts:

    Attributes:
        context: (B, P, C) features.
        boxes, spreads: (B, P, BOX) the likeliest box, and how far off its sides tend to be.
        existence, share, missing: (B, P) logits: that the object has the part, its share of the surface, and the
            share of it that the input lacks.
        anchors, anchor_labels: (B, Q) rows spread over the input, and their (B, Q, P) part logits.
    """

    context: Tensor
    boxes: Tensor
    spreads: Tensor
    existence: Tensor
    share: Tensor
    missing: Tensor
    anchors: Tensor
    anchor_labels: Tensor


def neighbourhoods(points: Tensor, anchors: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """(B, Q, C) position, covariance and bounds of the points near each anchor, and the (B, 1, BOX) box of all.

    Nothing here is learned, so no gradient passes through a thousand points.
    """
    near = ops.gather(points, ops.knn_indices(anchors, points, k).mT)
    low = near.amin(1)
    high = near.amax(1)
    offsets = 6 * (near - anchors[:, None])
    centred = offsets - (mean := offsets.mean(1))[:, None]
    spread = [3 * (centred * centred.roll(shift, -1)).mean(1) for shift in (0, 1)]
    sides = [2 * low, 2 * high, 6 * (low - anchors), 6 * (high - anchors)]
    return torch.cat([fourier_features(anchors), mean, *spread, *sides], -1), torch.cat(
        [low.amin(1), high.amax(1)], -1
    )[:, None]


class LayoutReader(nn.Module):
    """A transformer over one token for each part, with its words, and one for each neighbourhood of the input."""

    def __init__(self, part_count: int, dims: SimpleNamespace) -> None:
        super().__init__()
        self.dims = dims
        self.part_count = part_count
        width = dims.width
        self.embed = nn.Sequential(ExactLinear(NEIGHBOURHOOD_WIDTH, width), nn.ReLU(), nn.Linear(width, width))
        self.parts = nn.Linear(part_count, width)
        self.words = mlp(dims.text_width, width, width)
        self.extent = ExactLinear(BOX, width)
        self.blocks = nn.ModuleList(Block(width, dims.heads, 2 * width) for _ in range(dims.layers))
        self.norm = nn.LayerNorm(width)
        self.label = nn.Linear(width, part_count)
        self.review = mlp(2 * width + BOX, dims.decoder_width, width, norm=True)
        self.read = ExactLinear(width, 2 * BOX + 3)

    def forward(self, points: Tensor, words: Tensor) -> Layout:
        rows = ops.farthest_points(points, self.dims.anchors)
        count = self.part_count
        local, extent = neighbourhoods(points, ops.gather(points, rows), self.dims.neighbours)
        parts = self.parts(3 * torch.eye(count, device=points.device)) + self.words(3 * words.relu())
        tokens = torch.cat([parts, self.embed(local)], 1) + self.extent(2 * extent)
        for block in self.blocks:
            tokens = block(tokens)
        own, anchors = self.norm(tokens).tensor_split([count], 1)
        context = own + self.review(torch.cat([own, parts, 2 * extent.expand(-1, count, -1)], -1))
        boxes, spreads, logits = self.read(context).split(BOX, -1)
        existence, share, missing = logits.unbind(-1)
        return Layout(
            context=context,
            boxes=0.2 * boxes + 0.6 * extent,
            spreads=0.003 + 0.05 * functional.softplus(spreads),
            existence=existence,
            share=share,
            missing=missing,
            anchors=rows,
            anchor_labels=self.label(anchors).float(),
        )
