"""Losses on what is said of parts: that they exist, their share of the surface, and their attributes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.shapes.attributes import Thresholds, measure
from partlab.shapes.categories import Category

# A part with less of a shape's surface counts as absent.
MIN_EXISTING_SHARE = 0.005


def existence_loss(existence_logits: Tensor, share_logits: Tensor, shares: Tensor) -> Tensor:
    """Cross-entropy of which parts exist, plus that of their (B, P) true ``shares``."""
    exists = shares >= MIN_EXISTING_SHARE
    log_shares = share_logits.masked_fill(~exists, -1e4).log_softmax(-1)
    share_loss = -(shares * exists * log_shares).sum(-1).mean()
    return functional.binary_cross_entropy_with_logits(existence_logits, exists.float()) + share_loss


class ObedienceHinge(nn.Module):
    """How far named attributes fall short of their words, in widths of the band between the two words."""

    def __init__(self, category: Category, thresholds: Thresholds) -> None:
        super().__init__()
        self.limits = nn.Buffer(torch.stack([thresholds.low, thresholds.high], -1), persistent=False)
        self.normals = nn.Buffer(torch.tensor([part.normal for part in category.parts]), persistent=False)

    def forward(self, generated: Tensor, rest_extent: Tensor, parts: Tensor, named: Tensor) -> Tensor:
        """For (B, N, 3) generated parts, their (B,) numbers, and the (B, A) sides that their prompts name."""
        values = measure(generated, rest_extent, self.normals[parts])
        low, high = self.limits[parts].unbind(-1)
        shortfall = (named * (torch.where(named > 0, high, low) - values) / (high - low)).relu()
        return ops.masked_mean(shortfall.log1p(), named != 0).mean()
