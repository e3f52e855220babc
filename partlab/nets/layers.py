"""Layers shared by all networks. Features are channels-last."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops

SLOPE = 0.2
FOLD_GAIN = 2.0
SHORT_ROW = 64


class ExactLinear(nn.Linear):
    """A linear layer that stays in float32 under autocast, for reading and writing coordinates."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def mlp(*widths: int, norm: bool = False, slope: float = 0) -> nn.Sequential:
    """Linear layers with ReLU between them, leaky by ``slope``; ``norm`` adds layer normalisation before each."""
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        if layers:
            # Not in place: a linear layer returns a view, and autograd would copy all of it twice.
            activation = nn.LeakyReLU(slope) if slope else nn.ReLU()
            layers += [nn.LayerNorm(before), activation] if norm else [activation]
        layers.append(nn.Linear(before, after))
    return nn.Sequential(*layers)


def cloud_head(count: int, *widths: int) -> nn.Sequential:
    """An MLP from (..., widths[0]) to (..., count, 3) points."""
    return nn.Sequential(mlp(*widths), nn.ReLU(), ExactLinear(widths[-1], 3 * count), nn.Unflatten(-1, (-1, 3)))


class Joined(nn.Module):
    """An MLP on [local, shared] features. The first layer sees each shared feature once, not once a point."""

    def __init__(self, local: int, shared: int, *widths: int) -> None:
        super().__init__()
        self.local = nn.Linear(local, widths[0], bias=False)
        self.shared = nn.Linear(shared, widths[0])
        self.rest = mlp(*widths)

    def forward(self, local: Tensor, shared: Tensor) -> Tensor:
        """(..., N, L) and (..., S) to (..., N, C)."""
        joined = self.local(local) + self.shared(shared)[..., None, :]
        return self.rest(joined.relu_()) if len(self.rest) else joined


class PointNet(nn.Module):
    """PCN's two-round encoder: (..., N, 3) to (..., C)."""

    def __init__(self, first: tuple[int, ...], second: tuple[int, ...]) -> None:
        super().__init__()
        self.first = mlp(3, *first)
        self.second = Joined(first[-1], first[-1], *second)

    def forward(self, points: Tensor) -> Tensor:
        features = self.first(points)
        return ops.max_pool(self.second(features, ops.max_pool(features)))


class EdgeConv(nn.Module):
    """The maximum over neighbours of a linear map of [neighbour - centre, centre], then normalisation.

    The map is linear, so it is applied once per point and the (B, Q, k, C) tensor of edges never exists.
    """

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        # On raw coordinates the differences are small: they need float32, and a gain to count at all.
        linear, self.gain = (ExactLinear, 6.0) if before == 3 else (nn.Linear, 1.0)
        self.edge = linear(before, after, bias=False)
        self.centre = linear(before, after)
        self.norm = nn.LayerNorm(after)

    def forward(self, centres: Tensor, features: Tensor, neighbours: Tensor) -> Tensor:
        """(B, Q, C) centres take from (B, N, C) features at (B, Q, k) indices."""
        edges = self.edge(features)
        spread = ops.neighbour_max(edges, neighbours) - (edges if centres is features else self.edge(centres))
        return functional.leaky_relu(self.norm(self.centre(centres).add(spread, alpha=self.gain)), SLOPE)


def attend(query: Tensor, key_value: Tensor, heads: int, mask: Tensor | None = None) -> Tensor:
    """Multi-head attention of (B, Q, C) queries to (B, K, 2C) keys and values where the (B, K) mask holds."""
    query = query.unflatten(-1, (heads, -1)).transpose(1, 2)
    key, value = key_value.unflatten(-1, (2, heads, -1)).permute(2, 0, 3, 1, 4)
    visible = None if mask is None else mask[:, None, None]
    if query.device.type == "cpu" and query.dtype == torch.bfloat16:
        # torch's fused CPU kernel is about six times slower than this in bf16.
        scores = query * query.shape[-1] ** -0.5 @ key.mT
        scores = scores if visible is None else scores.masked_fill(~visible, -torch.inf)
        # Its bf16 softmax is slow on short rows.
        mixed = scores.softmax(-1, torch.float32 if key.shape[2] < SHORT_ROW else None).to(value.dtype) @ value
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, visible)
    return mixed.transpose(1, 2).flatten(2)


class Attention(nn.Module):
    """Multi-head attention, with PoinTr's geometry branch on request."""

    def __init__(self, width: int, heads: int, geometric: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.out = nn.Linear(width, width)
        self.nearby = EdgeConv(width, width) if geometric else None
        self.merge = nn.Linear(2 * width, width) if geometric else None

    def forward(
        self, tokens: Tensor, memory: Tensor, neighbours: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        out = self.out(attend(self.query(tokens), self.key_value(memory), self.heads, mask))
        if self.nearby is None or self.merge is None:
            return out
        return self.merge(torch.cat([out, self.nearby(tokens, memory, neighbours)], -1))


class Block(nn.Module):
    """A pre-norm transformer block: self-attention, cross-attention on request, and an MLP."""

    def __init__(self, width: int, heads: int, hidden: int, cross: bool = False, geometric: bool = False) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(width)
        self.self_attention = Attention(width, heads, geometric)
        self.cross = Attention(width, heads, geometric) if cross else None
        if cross:
            self.cross_norm = nn.LayerNorm(width)
            self.memory_norm = nn.LayerNorm(width)
        self.feed = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))

    def forward(
        self,
        tokens: Tensor,
        neighbours: Tensor | None = None,
        memory: Tensor | None = None,
        memory_neighbours: Tensor | None = None,
        memory_mask: Tensor | None = None,
        attended: int | None = None,
    ) -> Tensor:
        """With ``attended``, only so many of the first tokens are attended to."""
        normed = self.self_norm(tokens)
        tokens = tokens + self.self_attention(normed, normed if attended is None else normed[:, :attended], neighbours)
        if self.cross is not None:
            normed = self.cross_norm(tokens)
            memory = self.memory_norm(memory)
            tokens = tokens + self.cross(normed, memory, memory_neighbours, memory_mask)
        return tokens + self.feed(tokens)


def square_grid(side: int, half: float, device: torch.device) -> Tensor:
    """(side², 2) points on [-half, half]²."""
    ticks = torch.linspace(-half, half, side, device=device)
    return torch.cartesian_prod(ticks, ticks)


class Folding(nn.Module):
    """FoldingNet's two folds of a square grid: (..., C) to (..., side², 3)."""

    def __init__(self, width: int, side: int, *hidden: int, standardise: bool = False) -> None:
        super().__init__()
        self.standardise = standardise
        self.side = side
        self.first = Joined(2, width, *hidden, 3)
        self.second = Joined(3, width, *hidden, 3)

    def forward(self, features: Tensor) -> Tensor:
        grid = square_grid(self.side, 1, features.device)
        folded = self.first(grid, features)
        if self.standardise:
            spread, middle = torch.std_mean(folded.float(), -2, keepdim=True)
            folded = FOLD_GAIN * (folded - middle) / (spread + 1e-5)
        return self.second(folded, features).float()
