"""A stage of your own: two optimisers, and an upstream run under a role of its own.

partlab fit --config examples/own_stage.yaml
"""

from typing import Any

from torch import Tensor
from torch.nn.functional import softplus

from partlab.data import PairData
from partlab.data.pairs import PairBatch
from partlab.nets import CompletionNetwork
from partlab.nets.layers import PointNet
from partlab.stages import Learner, SupervisedStage


class AdversarialStage(SupervisedStage):
    """Goes on from a trained generator, against a discriminator of complete clouds.

    Args:
        network: The generator.
        adversarial_weight: Weighs the discriminator's opinion.
    """

    def __init__(self, network: CompletionNetwork, adversarial_weight: float = 0.01, **kwargs: Any):
        super().__init__(network, **kwargs)
        self.automatic_optimization = False
        self.adversarial_weight = adversarial_weight
        self.discriminator = PointNet((16, 32), (32, 1))

    def prepare(self, data: PairData) -> None:
        super().prepare(data)
        self.network.load_state_dict(self.borrow("generator").pipeline.network.state_dict())

    def learners(self) -> list[Learner]:
        return [Learner(self.network, self.lr), Learner(self.discriminator, self.lr)]

    def configure_optimizers(self) -> Any:
        return [self.optimizer_for([learner]) for learner in self.learners()]

    def losses(self, batch: PairBatch) -> dict[str, Tensor]:
        seen, truth = self.training_pair(batch)
        points = self.network(seen).points
        on_both = softplus(-self.discriminator(truth)).mean() + softplus(self.discriminator(points.detach())).mean()
        terms = {"discriminator": self.update(1, on_both)}
        adversarial = self.adversarial_weight * softplus(-self.discriminator(points)).mean()
        terms["generator"] = self.update(0, self.loss.weighted(points, truth).mean() + adversarial)
        return terms
