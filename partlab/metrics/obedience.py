"""Whether asking for a word gives a part that the word describes."""

from torch import Tensor

from partlab.metrics.clouds import CaseMetric


class Obedience(CaseMetric):
    """1 where both words of an attribute were obeyed.

    It takes the (B,) measurements of the parts made for the low word and for the high word, and the training median.
    """

    def __init__(self) -> None:
        super().__init__("obedience")

    def per_case(self, *values: Tensor) -> Tensor:
        asked_low, asked_high, median = values
        return ((asked_low < median) & (asked_high > median)).float()
