"""A loss of your own.

partlab fit --config experiments/pcn_chair.yaml --model.loss examples.own_loss.Hausdorff --model.loss.share 0.1
"""

from math import ceil

from torch import Tensor

from partlab import ops
from partlab.losses import CloudLoss


class Hausdorff(CloudLoss):
    """The mean of the largest nearest-neighbour distances, in both directions.

    Args:
        share: The share of the points that count.
        weight: Multiplies the loss.
    """

    def __init__(self, share: float = 0.05, weight: float = 1.0):
        super().__init__(weight)
        self.share = share

    def forward(self, prediction: Tensor, truth: Tensor) -> Tensor:
        to_truth, to_prediction = ops.two_way_distances(prediction, truth)
        return self._largest(to_truth) + self._largest(to_prediction)

    def _largest(self, distances: Tensor) -> Tensor:
        return distances.topk(ceil(self.share * distances.shape[1])).values.mean(1)
