"""USSPA's training, on unlabelled scans and complete synthetic shapes, with no pairs."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from partlab import ops
from partlab.data.scans import ScanBatch
from partlab.losses.gans import cross_entropy
from partlab.losses.uniformity import spread
from partlab.nets import USSPA
from partlab.nets.baselines.usspa import USSPADiscriminators
from partlab.shapes.sampling import subsample
from partlab.stages.adversarial import AdversarialStage
from partlab.stages.optimisation import Learner
from partlab.stages.scans import ScanStage


class USSPAStage(AdversarialStage, ScanStage):
    """Both sides step on one forward pass.

    Args:
        network: USSPA.
        chamfer_weight: Weighs the reconstructions, and the distance from a scan to its proposed points.
        spread_weight: Weighs the unevenness of the coarse reconstructions.
    """

    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1e-3, "paper": 1e-5}
    NEEDS_SCANS = True

    def __init__(
        self, network: USSPA, chamfer_weight: float = 100.0, spread_weight: float = 7.5, **kwargs: Any
    ) -> None:
        super().__init__(network, **kwargs)
        self.chamfer_weight = chamfer_weight
        self.spread_weight = spread_weight
        self.discriminators = USSPADiscriminators(network.dims)

    def learners(self) -> list[Learner]:
        return [Learner(self.network, self.lr), Learner(self.discriminators, self.lr)]

    def _judged(self, real: bool, code: Tensor, *clouds: Tensor) -> Tensor:
        """The summed cross-entropy of a code and of clouds. All have one size, which would give them away."""
        count = self.network.dims.input_points
        logits = [self.discriminators.on_clouds(subsample(cloud, count)) for cloud in clouds]
        return torch.stack([cross_entropy(each, real) for each in (*logits, self.discriminators.on_codes(code))]).sum()

    def losses(self, batch: ScanBatch) -> dict[str, Tensor]:
        scans = self.real_scans(batch.scan_rows).points
        synthetic = self.training_pair(batch)[1]
        proposed, union = self.network.propose(scans)
        code, coarse, dense = self.network.reconstruct(union)
        true_code, true_coarse, true_dense = self.network.reconstruct(subsample(synthetic, union.shape[1]))
        distances = {
            "scan": ops.nearest_distances(scans, proposed, squared=True),
            "union": ops.chamfer(coarse, union) + ops.chamfer(dense, union),
            "synthetic": ops.chamfer(true_coarse, synthetic) + ops.chamfer(true_dense, synthetic),
        }
        terms = {name: self.chamfer_weight * distance.mean() for name, distance in distances.items()}
        terms["spread"] = self.spread_weight * (spread(coarse) + spread(true_coarse))
        terms["generator"] = self._judged(True, code, union, dense)
        terms = self.update_generator(terms)
        on_real = self._judged(True, true_code.detach(), synthetic)
        on_fake = self._judged(False, code.detach(), union.detach(), dense.detach())
        return terms | self.update_discriminator((on_real + on_fake) / 2)
