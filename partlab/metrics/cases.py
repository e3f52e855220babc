"""Means over numbered cases, which stay exact when DDP pads a split with repeats."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat


class CaseScores(Metric):
    """Collects named scores per case. NaN marks a score that does not apply to a case."""

    full_state_update = False
    numbers: list[Tensor]
    rows: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.names: Sequence[str] = ()
        self.add_state("numbers", [], dist_reduce_fx="cat")
        self.add_state("rows", [], dist_reduce_fx="cat")

    def update(self, numbers: Tensor, scores: dict[str, Tensor]) -> None:
        """Add (B,) scores of the (B,) cases. Every call gives the same names."""
        self.names = list(scores)
        self.numbers.append(numbers.to(self.device))
        self.rows.append(torch.stack([value.to(self.device, torch.float32) for value in scores.values()], 1))

    def compute(self) -> dict[str, Tensor]:
        """Each score's column, with one row per case in order, and the cases' numbers under ``number``."""
        numbers = dim_zero_cat(self.numbers).cpu()
        rows = dim_zero_cat(self.rows).cpu()
        distinct, inverse = numbers.unique(return_inverse=True)
        table = rows.new_empty(len(distinct), rows.shape[1]).index_copy_(0, inverse, rows)
        return {"number": distinct, **dict(zip(self.names, table.double().T, strict=True))}
