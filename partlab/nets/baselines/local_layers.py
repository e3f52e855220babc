"""PointNet++'s layers and Point Transformer's attention, which work on gathered neighbourhoods."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.nets.base import Minimums
from partlab.nets.layers import mlp

# Offsets between neighbours are small, and need a gain to count at all.
OFFSET_GAIN = 6.0
PYRAMID_MINIMUMS: Minimums = {"input_points": ("neighbours",), "centres": ("neighbours", 12), "width": (2,)}

Level = tuple[Tensor, Tensor]


class SetAbstraction(nn.Module):
    """Pools (B, N, 3) points and their features around ``count`` farthest points, within ``radius`` if given."""

    def __init__(self, count: int, k: int, before: int, *widths: int, radius: float = torch.inf) -> None:
        super().__init__()
        self.count = count
        self.k = k
        self.radius = radius
        self.feature = nn.Linear(before, widths[0])
        self.offset = nn.Linear(3, widths[0], bias=False)
        self.rest = mlp(*widths)
        self.norm = nn.LayerNorm(widths[-1])

    def forward(self, points: Tensor, features: Tensor) -> Level:
        centres = ops.gather(points, ops.farthest_points(points, self.count))
        distances, near = ops.knn(centres.detach(), points.detach(), min(self.k, points.shape[1]))
        near = torch.where(distances <= self.radius, near, near[..., :1])
        offsets = OFFSET_GAIN * (ops.gather(points, near) - centres[:, :, None])
        edges = (ops.gather(self.feature(features), near) + self.offset(offsets)).relu()
        return centres, self.norm(ops.max_pool(self.rest(edges)))


class VectorAttention(nn.Module):
    """Each point attends to its ``k`` neighbours, with a weight for every channel."""

    def __init__(self, width: int, hidden: int, k: int) -> None:
        super().__init__()
        self.k = k
        self.query, self.key, self.value = (nn.Linear(width, hidden) for _ in range(3))
        self.position = mlp(3, hidden, hidden)
        self.weigh = mlp(hidden, 2 * hidden, hidden)
        self.out = nn.Linear(hidden, width)

    def forward(self, points: Tensor, features: Tensor, keys: Tensor | None = None) -> Tensor:
        keys = features if keys is None else keys
        near = ops.knn_indices(points, points, min(self.k, points.shape[1])).mT
        # Neighbours come before points, so that the softmax and the sum run along whole rows.
        position = self.position(OFFSET_GAIN * (ops.gather(points, near) - points[:, None]))
        weights = self.weigh(self.query(features)[:, None] - ops.gather(self.key(keys), near) + position).softmax(1)
        return features + self.out((weights * (ops.gather(self.value(features + keys), near) + position)).sum(1))


class Pyramid(nn.Module):
    """Two set abstractions, each followed by attention, and a code for the whole."""

    def __init__(self, centres: int, k: int, width: int, code: int, radius: float = torch.inf) -> None:
        super().__init__()
        self.abstractions = nn.ModuleList(
            [
                SetAbstraction(centres, k, 3, width // 2, width, radius=radius),
                SetAbstraction(centres // 4, k, width, width, 2 * width, radius=2 * radius),
            ]
        )
        self.attentions = nn.ModuleList(VectorAttention(n * width, width // 2, min(k, 16)) for n in (1, 2))
        self.whole = mlp(2 * width + 3, code, code)
        self.norm = nn.LayerNorm(code)

    def forward(self, points: Tensor) -> tuple[list[Level], Tensor]:
        """The points and features of each level, fine to coarse, and the (B, C) code."""
        levels = []
        features = 2 * points
        for abstraction, attention in zip(self.abstractions, self.attentions, strict=True):
            points, features = abstraction(points, features)
            features = attention(points, features)
            levels.append((points, features))
        return levels, self.norm(ops.max_pool(self.whole(torch.cat([features, 2 * points], -1))))


def interpolate(points: Tensor, level: Level) -> Tensor:
    """A level's features at (B, N, 3) points, from the three nearest by inverse distance."""
    distances, near = ops.knn(points.detach(), level[0].detach(), 3)
    weights = (distances + 1e-6).reciprocal()
    batch, count = level[1].shape[:2]
    rows = (near + count * torch.arange(batch, device=near.device)[:, None, None]).flatten(0, 1)
    shares = (weights / weights.sum(-1, keepdim=True)).flatten(0, 1)
    mixed = functional.embedding_bag(rows, level[1].flatten(0, 1).float(), mode="sum", per_sample_weights=shares)
    return mixed.unflatten(0, (batch, -1)).to(level[1].dtype)
