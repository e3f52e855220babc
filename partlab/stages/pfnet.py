"""PF-Net's training: Chamfer at three resolutions, and a discriminator that sees the missing part alone."""

from bisect import bisect
from typing import Any, ClassVar

from torch import Tensor

from partlab import ops
from partlab.data.parts import PartBatch
from partlab.losses import Chamfer, CloudLoss
from partlab.losses.gans import cross_entropy
from partlab.nets import PFNet
from partlab.nets.baselines.pfnet import MIDDLE_POINTS, part_discriminator
from partlab.shapes.sampling import subsample
from partlab.stages.adversarial import AdversarialStage
from partlab.stages.optimisation import Learner, progress
from partlab.stages.removal import RemovalStage

# The centres' weight rises at these shares of the training.
COARSE_WEIGHTS = (0.01, 0.05, 0.1)
COARSE_STEPS = (0.15, 0.4)


class PFNetStage(AdversarialStage, RemovalStage):
    """The discriminator steps first.

    Args:
        network: PF-Net.
        adversarial_weight: Weighs the discriminator's opinion; the distances have the rest of 1.
        loss: The loss at each resolution; by default 50 times CD-L2.
    """

    MONITOR = ("part_cd_l2", "min")
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1.5e-3, "paper": 1e-4}

    def __init__(
        self, network: PFNet, adversarial_weight: float = 0.05, loss: CloudLoss | None = None, **kwargs: Any
    ) -> None:
        super().__init__(network, **kwargs)
        self.adversarial_weight = adversarial_weight
        self.loss = loss or Chamfer(squared=True, weight=50)
        self.discriminator = part_discriminator(network.dims.encoder_width)

    def learners(self) -> list[Learner]:
        return [Learner(self.network, self.lr), Learner(self.discriminator, self.lr)]

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        prediction = self.network(seen)
        points = prediction.points
        on_real = cross_entropy(self.discriminator(frame.enter(subsample(batch.missing, points.shape[1]))), True)
        judged = self.update_discriminator(on_real + cross_entropy(self.discriminator(points.detach()), False))

        def distance(cloud: Tensor, truth: Tensor) -> Tensor:
            return (1 - self.adversarial_weight) * self.loss.weighted(frame.leave(cloud), truth).mean()

        terms = {
            "generator": self.adversarial_weight * cross_entropy(self.discriminator(points), True),
            "dense": distance(points, batch.missing),
        }
        weight = COARSE_WEIGHTS[bisect(COARSE_STEPS, progress(self.trainer))]
        farthest = ops.gather(batch.missing, ops.farthest_points(batch.missing, MIDDLE_POINTS))
        for level, cloud in enumerate(prediction.coarser):
            terms[f"coarse_{level}"] = (level + 1) * weight * distance(cloud, farthest[:, : cloud.shape[1]])
        return self.update_generator(terms) | judged
