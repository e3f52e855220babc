"""The tree generator and the critic that ShapeInversion and OptDE share."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab.nets.layers import SLOPE, ExactLinear, mlp

BRANCHING = (1, 2, 2, 2, 2, 2)
LOOP_FACTOR = 10


def _uniform(bound: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class _TreeLayer(nn.Module):
    """A child is the sum of its own branch and a linear map of each ancestor, whose widths are ``above``."""

    def __init__(self, above: list[int], width: int, parents: int, children: int, is_last: bool) -> None:
        super().__init__()
        parent = above[-1]
        self.count = children
        # The release's far smaller start makes siblings coincide, which a short schedule never undoes.
        self.branch = _uniform((6 / parent) ** 0.5, parents, parent, children * parent)
        self.widen = nn.Linear(parent, LOOP_FACTOR * parent, bias=False)
        self.narrow = nn.Linear(LOOP_FACTOR * parent, width, bias=False)
        linear = ExactLinear if is_last else nn.Linear
        self.ancestors = nn.ModuleList(linear(each, width, bias=False) for each in above)
        self.bias = None if is_last else _uniform(width**-0.5, children, width)

    def forward(self, levels: list[Tensor]) -> Tensor:
        """``levels`` are the (B, nodes, C) features from the root down to the parents."""
        parents = levels[-1]
        branches = functional.leaky_relu(parents.transpose(0, 1) @ self.branch, SLOPE).unflatten(-1, (self.count, -1))
        # No activation lies between the two maps, so their product is applied, at a fraction of the cost.
        children = functional.linear(branches, self.narrow.weight @ self.widen.weight).transpose(0, 1)
        inherited = [
            linear(level).repeat_interleave(parents.shape[1] // level.shape[1], 1)
            for linear, level in zip(self.ancestors, levels, strict=True)
        ]
        children = children + torch.stack(inherited).sum(0)[:, :, None]
        return (children if self.bias is None else functional.leaky_relu(children + self.bias, SLOPE)).flatten(1, 2)


class TreeGenerator(nn.Module):
    """(B, latent) to (B, 32 * dims.leaves, 3)."""

    def __init__(self, latent: int, dims: SimpleNamespace) -> None:
        super().__init__()
        widths = [latent, *[dims.tree_width] * 3, *[dims.leaf_width] * 3, 3]
        self.layers = nn.ModuleList()
        parents = 1
        for depth, children in enumerate([*BRANCHING, dims.leaves], 1):
            self.layers.append(_TreeLayer(widths[:depth], widths[depth], parents, children, depth > len(BRANCHING)))
            parents *= children

    def forward(self, latents: Tensor) -> Tensor:
        levels = [latents[:, None]]
        for layer in self.layers:
            levels.append(layer(levels))
        return levels[-1]


class Critic(nn.Module):
    """(B, N, 3) clouds to (B,) scores."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoder = mlp(3, width, 2 * width, 4 * width, 4 * width, 8 * width, slope=SLOPE)
        self.head = mlp(8 * width, 2 * width, width, 1, slope=SLOPE)

    def features(self, points: Tensor) -> Tensor:
        # A gradient penalty needs second derivatives, which ops.max_pool lacks.
        return functional.leaky_relu(self.encoder(points).max(1).values, SLOPE)

    def forward(self, points: Tensor) -> Tensor:
        return self.head(self.features(points))[:, 0].float()

    def feature_distance(self, a: Tensor, b: Tensor) -> Tensor:
        return (self.features(a).float() - self.features(b).float()).abs().mean()
