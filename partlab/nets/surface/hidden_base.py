"""How far an object goes on below its scan, and the box that it then fills."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from partlab.nets.surface.field import NEAR
from partlab.nets.surface.recogniser import Overview, hidden_heights
from partlab.shapes.frames import bounds

# Less than this, in the scan's diagonals, is only the feet.
MIN_HIDDEN_HEIGHT = 0.06
# Under a half, since a base that is left out costs more than one too many.
MIN_HIDDEN_PROBABILITY = 0.35
MIDDLE_QUANTILES = (0.4, 0.6)


class HiddenBase(NamedTuple):
    """(B, FLOOR_BINS) probabilities of the hidden heights, and the (B, 1) bottom and diagonal of the scans."""

    odds: Tensor
    bottom: Tensor
    diagonal: Tensor

    @classmethod
    def of(cls, logits: Tensor, scans: Tensor) -> Self:
        low, high = bounds(scans)
        return cls(logits.softmax(-1), low[:, 1:2], (high - low).norm(dim=-1, keepdim=True))

    def probability(self) -> Tensor:
        """(B, 1) that more than the feet are hidden."""
        return (self.odds * (hidden_heights(self.odds.device) > MIN_HIDDEN_HEIGHT)).sum(-1, keepdim=True)

    def floor(self) -> Tensor:
        """(B,) its height: first whether a base is hidden at all, and then the mean around the median, given that."""
        heights = hidden_heights(self.odds.device)
        odds = self.odds * ((heights > MIN_HIDDEN_HEIGHT) == (self.probability() > MIN_HIDDEN_PROBABILITY))
        cumulative = (odds.cumsum(-1) / odds.sum(-1, keepdim=True)).clamp(*MIDDLE_QUANTILES)
        middle = cumulative.diff(prepend=torch.full_like(self.bottom, MIDDLE_QUANTILES[0]))
        return self.bottom[:, 0] - self.diagonal[:, 0] * (middle * heights).sum(-1) / middle.sum(-1)

    def reaches(self, heights: Tensor) -> Tensor:
        """(B, Q) the probability that the object goes on down to each height."""
        depths = (self.bottom - heights) / self.diagonal - NEAR
        return ((depths[..., None] <= hidden_heights(heights.device)) * self.odds[:, None]).sum(-1)


def whole_box(overview: Overview, scans: Tensor) -> Tensor:
    """(B, 2, 3) the overview's box, widened to hold the scans, with its bottom at the likeliest floor."""
    low, high = bounds(scans)
    x, _, z = overview.box[:, 0].minimum(low).unbind(1)
    low = torch.stack([x, HiddenBase.of(overview.floor, scans).floor(), z], 1)
    return torch.stack([low, overview.box[:, 1].maximum(high)], 1)
