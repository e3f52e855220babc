"""Scores between (B, N) predicted and true part labels. Points without a true part do not count."""

import torch
from torch import Tensor

from partlab import ops
from partlab.metrics.clouds import CaseMetric


class MeanIoU(CaseMetric):
    """Per shape, as in ShapeNetPart: a part that is neither there nor predicted has an IoU of 1."""

    def __init__(self, part_count: int) -> None:
        super().__init__("miou")
        self.part_count = part_count

    def per_part(self, predicted: Tensor, true: Tensor) -> Tensor:
        """(B, P) IoUs."""
        parts = torch.arange(self.part_count, device=true.device)[:, None]
        in_prediction = (predicted[:, None] == parts) & (true[:, None] >= 0)
        in_truth = true[:, None] == parts
        return ((in_prediction & in_truth).sum(-1) / (in_prediction | in_truth).sum(-1)).nan_to_num(1)

    def per_case(self, *labels: Tensor) -> Tensor:
        return self.per_part(*labels).mean(1)


class PointAccuracy(CaseMetric):
    """The share of points that get their true part."""

    def __init__(self) -> None:
        super().__init__("accuracy")

    def per_case(self, *labels: Tensor) -> Tensor:
        predicted, true = labels
        return ops.masked_mean((predicted == true).float(), true >= 0)
