"""PF-Net: only the missing part is predicted, coarse to fine, from the input at three scales."""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.base import (
    CompletionNetwork,
    Minimums,
    Observation,
    Prediction,
    Size,
    SizeTable,
    checked_output_points,
)
from partlab.nets.layers import cloud_head, mlp

CENTRES = 64
MIDDLE_POINTS = 128
SCALES = 3


class _LayerMaxima(nn.Module):
    """A shared MLP whose ``last`` layers are each pooled over the points, and joined."""

    def __init__(self, widths: list[int], last: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(before, after), nn.LayerNorm(after), nn.ReLU())
            for before, after in pairwise([3, *widths])
        )
        self.last = last
        self.width = sum(widths[-last:])

    def forward(self, points: Tensor) -> Tensor:
        features = [2 * points]
        for layer in self.layers:
            features.append(layer(features[-1]))
        return torch.cat([ops.max_pool(each) for each in features[-self.last :]], -1)


class _Branch(nn.Module):
    """Gives each of ``parents`` points a feature of its own, and from that its children."""

    def __init__(self, code: int, parents: int, children: int, *widths: int) -> None:
        super().__init__()
        self.spread = nn.Linear(code, parents * widths[0])
        self.offsets = mlp(*widths, 3 * children)

    def forward(self, code: Tensor, parents: Tensor) -> Tensor:
        offsets = self.offsets(self.spread(code).relu().unflatten(-1, (parents.shape[1], -1))).float()
        return (parents[:, :, None] + offsets.unflatten(-1, (-1, 3))).flatten(1, 2)


class PFNet(CompletionNetwork):
    """The point fractal network: 64 centres, then 128 points, then the whole missing part.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict (by default as many as are scored); a multiple of 128.
        dims: Overrides of single dimensions, such as ``{code: 512}``.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 512, 2048),
        "encoder_width": (4, 24, 64),
        "code": (32, 256, 1024),
        "point_width": (8, 32, 512),
    }
    MINIMUMS: ClassVar[Minimums] = {"input_points": (4,), "code": (4,), "point_width": (4,)}

    def __init__(
        self, size: Size = "paper", output_points: int | None = None, dims: dict[str, int] | None = None
    ) -> None:
        output_points = checked_output_points(output_points, MIDDLE_POINTS)
        super().__init__(size, dims, output_points=output_points)
        code = self.dims.code
        point = self.dims.point_width
        widths = [factor * self.dims.encoder_width for factor in (1, 1, 2, 4, 8, 16)]
        encoders = [_LayerMaxima(widths, 4) for _ in range(SCALES)]
        self.encoders = nn.ModuleList(encoders)
        self.mix = nn.Sequential(nn.Linear(SCALES, 1), nn.Flatten(), nn.LayerNorm(encoders[0].width), nn.ReLU())
        self.trunk = nn.ModuleList(nn.Linear(*pair) for pair in pairwise([encoders[0].width, code, code // 2]))
        self.centres = cloud_head(CENTRES, code // 2, code // 4)
        self.middle = _Branch(code // 2, CENTRES, MIDDLE_POINTS // CENTRES, point // 4)
        self.fine = _Branch(code, MIDDLE_POINTS, output_points // MIDDLE_POINTS, point, point, point // 2)

    def forward(self, seen: Observation) -> Prediction:
        half = ops.gather(seen.points, ops.farthest_points(seen.points, self.dims.input_points // 2))
        # The first farthest points of a cloud are also the farthest points of that sample.
        scales = (seen.points, half, half[:, : half.shape[1] // 2])
        joined = torch.stack([encoder(cloud) for encoder, cloud in zip(self.encoders, scales, strict=True)], -1)
        fine_code = self.trunk[0](self.mix(joined)).relu()
        middle_code = self.trunk[1](fine_code).relu()
        centres = self.centres(middle_code)
        middle = self.middle(middle_code, centres)
        return Prediction(self.fine(fine_code, middle), [centres, middle])


def part_discriminator(width: int) -> nn.Module:
    """(B, N, 3) parts to (B, 1) logits."""
    encoder = _LayerMaxima([width, width, 2 * width, 4 * width], 3)
    return nn.Sequential(encoder, mlp(encoder.width, 4 * width, 2 * width, 16, 1, norm=True))
