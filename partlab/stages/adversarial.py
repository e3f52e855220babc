"""What the stages that train a generator against a discriminator share."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from partlab.nets import Network
from partlab.stages.base import Stage
from partlab.stages.optimisation import BETAS, scheduled_optimizer


class AdversarialStage(Stage):
    """Its two ``learners``, the generator and then the discriminator, each have an optimiser.

    Attributes:
        BETAS: Adam's, for both.
        discriminator_steps: How often the discriminator is updated in a step.
    """

    BETAS: ClassVar[tuple[float, float]] = BETAS
    discriminator_steps = 1

    def __init__(self, network: Network, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.automatic_optimization = False

    def configure_optimizers(self) -> Any:
        muon = self.optimizer == "muon"
        return [
            scheduled_optimizer([learner], self.trainer, self.weight_decay, muon, self.BETAS, updates)
            for learner, updates in zip(self.learners(), (1, self.discriminator_steps), strict=True)
        ]

    def update_generator(self, terms: dict[str, Tensor]) -> dict[str, Tensor]:
        """Step on the sum of weighted terms, and give them back for the log."""
        self.update(0, torch.stack(list(terms.values())).sum())
        return {name: term.detach() for name, term in terms.items()}

    def update_discriminator(self, loss: Tensor) -> dict[str, Tensor]:
        return {"discriminator": self.update(1, loss)}
