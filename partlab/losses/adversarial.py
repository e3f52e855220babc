"""The losses of PPCC's per-part discriminators."""

from torch import Tensor
from torch.nn.functional import softplus

from partlab.nets.ppcc import PartDiscriminators


def adversarial_losses(discriminators: PartDiscriminators, synthetic: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The discriminators' loss, which reaches only them, and the generator's, which reaches only the features."""
    on_synthetic = softplus(-discriminators(synthetic.detach())).mean(0).sum()
    on_real = softplus(discriminators(real.detach())).mean(0).sum()
    generator_loss = softplus(-discriminators(real, frozen=True)).mean(0).sum()
    return on_synthetic + on_real, generator_loss
