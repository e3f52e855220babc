"""The objectives of the baselines' GANs."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import softplus


def least_squares(scores: Tensor, real: bool) -> Tensor:
    return (scores.float() - float(real)).square().mean()


def cross_entropy(logits: Tensor, real: bool) -> Tensor:
    return softplus(-logits.float() if real else logits.float()).mean()


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """How far above 1 the critic's slope is, somewhere between each pair of (B, N, 3) clouds.

    Punishing a smaller slope too can lock a new critic into preferring the fakes: to turn round, it must go flat.
    """
    between = real.lerp(fake, torch.rand_like(real[:, :1, :1])).detach().requires_grad_()
    scores = critic(between).sum()
    with torch.autocast(real.device.type, enabled=False):
        [slope] = torch.autograd.grad(scores, between, create_graph=True)
    return (slope.flatten(1).norm(dim=1) - 1).relu().square().mean()


def reverse_gradient(features: Tensor, strength: Tensor) -> Tensor:
    """The same values, whose gradient is multiplied by minus ``strength``."""
    return features.detach() - strength * (features - features.detach())
