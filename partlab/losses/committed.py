"""PPCC's part loss."""

import torch
from torch import Tensor, nn

from partlab.losses.chamfer import align_height, chamfer_l1_half
from partlab.losses.transport import SlicedWasserstein


class CommittedLoss(nn.Module):
    """Chamfer and a sliced distance, under which an unseen part commits to its likeliest form.

    A chair without legs may have had four or a swivel base. Giving close misses more weight than far ones makes the
    answer one of them, and not a cloud between the two.

    Args:
        sliced_weight: Weighs the sliced Wasserstein distance; for a part that is seen, half as much.
        typical_error: The Chamfer distance at which an unseen part has weight 1.
        max_weight: The weight of the closest misses.
        max_stretch: The factor by which an unseen part's truth may be stretched to the predicted height.
    """

    def __init__(
        self, sliced_weight: float = 1.0, typical_error: float = 0.1, max_weight: float = 3.0, max_stretch: float = 1.5
    ) -> None:
        super().__init__()
        self.sliced = SlicedWasserstein(weight=sliced_weight)
        self.typical_error = typical_error
        self.max_weight = max_weight
        self.max_stretch = max_stretch

    def forward(self, prediction: Tensor, truth: Tensor, unseen: Tensor) -> Tensor:
        """(B,) losses, given (B,) which parts the input does not show."""
        aligned = torch.where(unseen[:, None, None], align_height(truth, prediction, self.max_stretch), truth)
        chamfer = chamfer_l1_half(prediction, aligned)
        sliced = self.sliced.weighted(prediction, truth)
        closeness = (self.typical_error / (chamfer.detach() + 1e-6)).square().clamp(max=self.max_weight)
        return torch.where(unseen, closeness * (chamfer + sliced), chamfer + sliced / 2)
