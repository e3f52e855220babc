"""Scores of (B, K, N, 3) completions: K for each input."""

from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from partlab import ops
from partlab.metrics.clouds import CaseMetric


def _paired(completions: Tensor, clouds: Tensor) -> tuple[Tensor, Tensor]:
    """Each completion beside its input's (B, M, 3) cloud."""
    return completions.flatten(0, 1), clouds.repeat_interleave(completions.shape[1], 0)


class TotalMutualDifference(CaseMetric):
    """TMD: each completion's mean CD-L2 to the others of its input, summed. One alone gives 0."""

    def __init__(self) -> None:
        super().__init__("tmd")

    def per_case(self, *clouds: Tensor) -> Tensor:
        [completions] = clouds
        count = completions.shape[1]
        total = completions.new_zeros(len(completions))
        for shift in range(1, count):
            pairs = ops.chamfer(completions[:, :-shift].flatten(0, 1), completions[:, shift:].flatten(0, 1))
            total += pairs.view(len(completions), -1).sum(1) * 2 / (count - 1)
        return total


class InputHausdorff(CaseMetric):
    """MPC's UHD: the largest distance from a point of the (B, M, 3) input to a completion, averaged over them."""

    def __init__(self) -> None:
        super().__init__("uhd")

    def per_case(self, *clouds: Tensor) -> Tensor:
        completions, inputs = _paired(*clouds)
        return ops.nearest_distances(inputs, completions).amax(1).view(len(clouds[0]), -1).mean(1)


class PerInputMMD(CaseMetric):
    """MMD as P2M2-Net words it: the least CD-L2 between a (B, M, 3) ground truth and its own completions."""

    def __init__(self) -> None:
        super().__init__("mmd_per_input")

    def per_case(self, *clouds: Tensor) -> Tensor:
        return ops.chamfer(*_paired(*clouds)).view(len(clouds[0]), -1).amin(1)


class SetMMD(Metric):
    """MMD as MPC has it: the least CD-L2 between a ground truth and any completion of any input.

    Args:
        from_completions: Go from each completion to its nearest ground truth instead, as PoinTr does on KITTI.
    """

    name = "mmd_set"
    full_state_update = False
    completions: list[Tensor]
    truths: list[Tensor]

    def __init__(self, from_completions: bool = False) -> None:
        super().__init__()
        self.from_completions = from_completions
        self.add_state("completions", [], dist_reduce_fx="cat")
        self.add_state("truths", [], dist_reduce_fx="cat")

    def per_case(self, completions: Tensor, truths: Tensor) -> Tensor:
        """The least distance of each of all (B, M, 3) truths, or else of each completion."""
        pool = completions.flatten(0, 1)
        return ops.nearest_clouds(pool, truths) if self.from_completions else ops.nearest_clouds(truths, pool)

    def update(self, completions: Tensor, truths: Tensor) -> None:
        self.completions.append(completions.flatten(0, 1))
        self.truths.append(truths)

    def compute(self) -> Tensor:
        return self.per_case(dim_zero_cat(self.completions)[None], dim_zero_cat(self.truths)).mean()
