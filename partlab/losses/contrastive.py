"""InfoNCE between phrases and parts."""

import torch
from torch import Tensor


def info_nce(logits: Tensor, fits: Tensor) -> Tensor:
    """Symmetric InfoNCE on the diagonal, in which other pairs that fit are not negatives."""
    others = fits & ~torch.eye(len(fits), dtype=torch.bool, device=fits.device)
    logits = logits.masked_fill(others, -torch.inf)
    return -(logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()).mean() / 2
