"""The losses of PPCC's per-part discriminators."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from partlab.nets.ppcc import PartDiscriminators


def adversarial_losses(discriminators: PartDiscriminators, synthetic: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The discriminators' loss, which reaches only them, and the generator's, which reaches only the features."""
    on_synthetic = softplus(-discriminators(synthetic.detach())).mean(0).sum()
    on_real = softplus(discriminators(real.detach())).mean(0).sum()
    generator_loss = softplus(-discriminators(real, frozen=True)).mean(0).sum()
    return on_synthetic + on_real, generator_loss


@torch.no_grad()
def discriminator_accuracy(discriminators: PartDiscriminators, synthetic: Tensor, real: Tensor) -> Tensor:
    """The mean of the two domains' shares of parts that are told right, so that chance is 0.5 at any batch sizes."""
    return ((discriminators(synthetic) > 0).float().mean() + (discriminators(real) <= 0).float().mean()) / 2
