"""USSPA: a scan, its mirror image and proposed points are joined, and an autoencoder cleans the union."""

from types import SimpleNamespace
from typing import ClassVar

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.base import CompletionNetwork, Minimums, Observation, Prediction, Size, SizeTable
from partlab.nets.layers import ExactLinear, Joined, PointNet, cloud_head, mlp
from partlab.nets.upsampler import Upsampler

BALL_RADIUS = 0.25


def _encoder(dims: SimpleNamespace, code: int) -> PointNet:
    width = dims.encoder_width
    return PointNet((width, 2 * width), (4 * width, code))


class _CoarseAutoencoder(nn.Module):
    def __init__(self, dims: SimpleNamespace) -> None:
        super().__init__()
        code = dims.code
        self.encoder = _encoder(dims, code)
        self.norm = nn.LayerNorm(code)
        self.decoder = cloud_head(dims.coarse_points, code, code, code, 2 * code, 2 * code)

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        code = self.norm(self.encoder(2 * points))
        return code, self.decoder(code)


class _Refiner(nn.Module):
    def __init__(self, width: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.embed = mlp(3, width, width, width)
        self.with_whole = Joined(width, width, width, width, width)
        self.with_ball = mlp(2 * width, width, width, width)
        self.upsampler = Upsampler(width)

    def forward(self, points: Tensor) -> Tensor:
        features = self.embed(4 * points)
        features = self.with_whole(features, ops.max_pool(features))
        distances, near = ops.knn(points.detach(), points.detach(), self.neighbours)
        ball = ops.neighbour_max(features, torch.where(distances <= BALL_RADIUS, near, near[..., :1]))
        return self.upsampler(points, self.with_ball(torch.cat([features, ball], -1)))


class USSPA(CompletionNetwork):
    """Unsupervised completion that keeps an object's symmetry.

    Args:
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{code: 256}``. It gives four times ``coarse_points``.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 512, 2048),
        "coarse_points": (64, 512, 512),
        "encoder_width": (8, 24, 128),
        "code": (32, 128, 512),
        "refiner_width": (8, 24, 256),
        "neighbours": (4, 8, 32),
    }
    MINIMUMS: ClassVar[Minimums] = {"coarse_points": ("neighbours", 16), "code": (8,)}

    def __init__(self, size: Size = "paper", dims: dict[str, int] | None = None) -> None:
        super().__init__(size, dims)
        code = self.dims.code
        self.proposer = _CoarseAutoencoder(self.dims)
        self.plane = nn.Sequential(mlp(code, code // 4, code // 4), nn.ReLU(), ExactLinear(code // 4, 2), nn.Tanh())
        self.cleaner = _CoarseAutoencoder(self.dims)
        self.refiner = _Refiner(self.dims.refiner_width, self.dims.neighbours)

    def propose(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The proposed points, and the farthest points of their union with the scan and its mirror image."""
        code, proposed = self.proposer(points)
        x, z = self.plane(code).unbind(-1)
        normal = torch.stack([x, torch.zeros_like(x), z], -1)[:, None]
        along = (points * normal).sum(-1, keepdim=True) / (normal.square().sum(-1, keepdim=True) + 1e-8)
        union = torch.cat([points, points - 2 * along * normal, proposed], 1)
        return proposed, ops.gather(union, ops.farthest_points(union, self.dims.input_points))

    def reconstruct(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The code of complete clouds, and their coarse and dense reconstructions."""
        code, coarse = self.cleaner(points)
        return code, coarse, self.refiner(coarse)

    def forward(self, seen: Observation) -> Prediction:
        _, coarse, dense = self.reconstruct(self.propose(seen.points)[1])
        return Prediction(dense, [coarse])


class USSPADiscriminators(nn.Module):
    """One on codes and one on clouds. Each gives (B, 1) logits, positive for a synthetic shape."""

    def __init__(self, dims: SimpleNamespace, hidden: int = 64) -> None:
        super().__init__()
        self.on_codes = mlp(dims.code, hidden, hidden, 1)
        self.on_clouds = nn.Sequential(_encoder(dims, dims.code // 2), mlp(dims.code // 2, hidden, hidden, 1))
