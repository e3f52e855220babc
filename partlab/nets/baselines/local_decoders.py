"""Baselines that build on the input's own points: SnowflakeNet splits them, and PMP-Net++ moves them."""

from types import SimpleNamespace
from typing import ClassVar

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.errors import PartlabError
from partlab.nets.base import (
    CompletionNetwork,
    Minimums,
    Observation,
    Prediction,
    Size,
    SizeTable,
    checked_output_points,
)
from partlab.nets.baselines.local_layers import PYRAMID_MINIMUMS, Pyramid, VectorAttention, interpolate
from partlab.nets.layers import ExactLinear, Joined, mlp
from partlab.shapes.sampling import subsample

UPSAMPLING_FACTORS = (1, 2, 2)
SPLIT_SCALE = 0.3
MOVE_SCALES = (2.0, 0.2, 0.02)
MOVE_WEIGHT = 0.02
BALL_RADIUS = 0.4


class _Split(nn.Module):
    """Snowflake point deconvolution: each point becomes ``children``, guided by how the last split went."""

    def __init__(self, dims: SimpleNamespace, children: int) -> None:
        super().__init__()
        width = dims.point_width
        self.count = children
        self.embed = mlp(3, width // 2, width)
        self.mix = Joined(width, width + dims.code, 2 * width, width)
        self.attention = VectorAttention(width, width // 2, dims.split_neighbours)
        self.branch = mlp(width, width // 2, width // 4, children * width)
        self.merge = Joined(width, width, width, width)
        self.offset = nn.Sequential(nn.ReLU(), mlp(width, width // 2, 3))

    def forward(self, points: Tensor, code: Tensor, earlier: Tensor | None) -> tuple[Tensor, Tensor]:
        features = self.embed(3 * points)
        features = self.mix(features, torch.cat([ops.max_pool(features), code], -1))
        features = self.attention(points, features, earlier)
        children = self.merge(self.branch(features).unflatten(-1, (self.count, -1)), features)
        moved = points[:, :, None] + SPLIT_SCALE * self.offset(children).float().tanh()
        return moved.flatten(1, 2), children.flatten(1, 2)


class SnowflakeNet(CompletionNetwork):
    """Seeds from the code join the input, and three rounds of splitting make them dense.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict (by default as many as are scored); a multiple of 8.
        dims: Overrides of single dimensions, such as ``{code: 256}``.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 1024, 2048),
        "centres": (32, 128, 512),
        "neighbours": (4, 8, 16),
        "width": (8, 64, 128),
        "code": (32, 256, 512),
        "point_width": (8, 24, 128),
        "seed_width": (4, 8, 128),
        "split_neighbours": (2, 3, 16),
    }
    MINIMUMS: ClassVar[Minimums] = {**PYRAMID_MINIMUMS, "point_width": (4,)}

    def __init__(
        self, size: Size = "paper", output_points: int | None = None, dims: dict[str, int] | None = None
    ) -> None:
        output_points = checked_output_points(output_points, 8)
        super().__init__(size, dims, output_points=output_points)
        d = self.dims
        self.seed_count = output_points // 8
        if d.split_neighbours > 2 * self.seed_count:
            raise PartlabError(f"dims.split_neighbours must be at most a quarter of the {output_points} output points")
        self.encoder = Pyramid(d.centres, d.neighbours, d.width, d.code)
        self.seeds = nn.Linear(d.code, self.seed_count * d.seed_width)
        self.place = Joined(d.seed_width, d.code, d.width, d.width // 2)
        self.read = ExactLinear(d.width // 2, 3)
        self.splits = nn.ModuleList(_Split(d, children) for children in UPSAMPLING_FACTORS)

    def forward(self, seen: Observation) -> Prediction:
        code = self.encoder(seen.points)[1]
        seeds = self.read(self.place(self.seeds(code).unflatten(-1, (self.seed_count, -1)), code).relu())
        merged = torch.cat([seeds, seen.points], 1)
        points = ops.gather(merged, ops.farthest_points(merged, 2 * self.seed_count))
        features = None
        clouds = [seeds]
        for split in self.splits:
            points, features = split(points, code, features)
            clouds.append(points)
        return Prediction(clouds.pop(), clouds)


class _Move(nn.Module):
    """One step of PMP-Net++: features come down the pyramid, and gates mix in those of the step before."""

    def __init__(self, dims: SimpleNamespace, recurrent: bool) -> None:
        super().__init__()
        width = dims.width
        point = dims.point_width
        self.encoder = Pyramid(dims.centres, dims.neighbours, width, dims.code, BALL_RADIUS)
        self.coarse = Joined(2 * width, dims.code, 2 * width, 2 * width)
        self.middle = mlp(3 * width, 2 * width, point)
        self.fine = mlp(point + 3, point, point)
        self.gates, self.fresh = (nn.Linear(2 * point, n * point) if recurrent else None for n in (2, 1))
        self.move = mlp(point + dims.noise, point, point // 2, 3)

    def forward(self, points: Tensor, earlier: Tensor | None, noise: Tensor) -> tuple[Tensor, Tensor]:
        ((fine_points, fine), (coarse_points, coarse)), code = self.encoder(points)
        coarse = interpolate(fine_points, (coarse_points, self.coarse(coarse, code)))
        features = interpolate(points, (fine_points, self.middle(torch.cat([coarse, fine], -1))))
        features = self.fine(torch.cat([features, (3 * points).to(features.dtype)], -1))
        if earlier is not None and self.gates is not None and self.fresh is not None:
            update, reset = self.gates(torch.cat([features, earlier], -1)).sigmoid().chunk(2, -1)
            features = features.lerp(self.fresh(torch.cat([features, reset * earlier], -1)).relu(), update)
        return self.move(torch.cat([features, noise.to(features.dtype)], -1)).float().tanh(), features


class PMPNet(CompletionNetwork):
    """PMP-Net++: moves the input's points to their places in three ever shorter steps.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to move (by default as many as are scored).
        dims: Overrides of single dimensions, such as ``{code: 256}``.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 1024, 2048),
        "centres": (32, 48, 512),
        "neighbours": (4, 8, 32),
        "width": (8, 32, 128),
        "code": (32, 192, 1024),
        "point_width": (8, 16, 128),
        "noise": (4, 4, 32),
    }
    MINIMUMS: ClassVar[Minimums] = {**PYRAMID_MINIMUMS, "point_width": (2,), "noise": (0,)}
    varies = True

    def __init__(
        self, size: Size = "paper", output_points: int | None = None, dims: dict[str, int] | None = None
    ) -> None:
        output_points = checked_output_points(output_points)
        super().__init__(size, dims, output_points=output_points)
        self.output_points = output_points
        self.steps = nn.ModuleList(_Move(self.dims, step > 0) for step in range(len(MOVE_SCALES)))

    def forward(self, seen: Observation) -> Prediction:
        points = subsample(seen.points, self.output_points)
        features = None
        clouds = []
        travel = []
        noise = seen.noise(self.output_points, self.dims.noise)
        for index, (step, scale) in enumerate(zip(self.steps, MOVE_SCALES, strict=True)):
            move, features = step(points, features, noise.roll(index, 1))
            points = points + scale * move
            clouds.append(points)
            travel.append(scale**2 * move.square().mean())
        return Prediction(clouds.pop(), clouds, penalty=MOVE_WEIGHT * torch.stack(travel).sum())
