"""What a loss between clouds provides."""

import torch
from torch import Tensor, nn

from partlab.errors import PartlabError


class CloudLoss(nn.Module):
    """``forward`` maps a (B, N, 3) prediction and a (B, M, 3) shuffled truth to (B,) losses, without the weight.

    Args:
        weight: Multiplies the loss.
    """

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight = weight

    def weighted(self, prediction: Tensor, truth: Tensor) -> Tensor:
        with torch.autocast(prediction.device.type, enabled=False):
            losses = self(prediction.float(), truth.float())
        if losses.shape != prediction.shape[:1]:
            raise PartlabError(f"{type(self).__name__} must give one loss for each cloud, not {tuple(losses.shape)}")
        return self.weight * losses


class Sum(CloudLoss):
    """Several losses, each with its own weight.

    Args:
        terms: The losses.
        weight: Multiplies the sum.
    """

    def __init__(self, terms: list[CloudLoss], weight: float = 1.0) -> None:
        super().__init__(weight)
        if not terms:
            raise PartlabError("a Sum needs at least one loss in its terms")
        self.terms = nn.ModuleList(terms)

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        terms = (term for term in self.terms if isinstance(term, CloudLoss))
        return torch.stack([term.weighted(prediction, truth) for term in terms]).sum(0)
