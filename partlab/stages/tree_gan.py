"""ShapeInversion's only training: a Wasserstein GAN of complete shapes."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from partlab.data.scans import ScanBatch
from partlab.errors import PartlabError
from partlab.losses.gans import gradient_penalty
from partlab.losses.uniformity import patch_variance
from partlab.nets import ShapeInversion
from partlab.nets.baselines.inversion import BETAS
from partlab.stages.adversarial import AdversarialStage
from partlab.stages.optimisation import Learner
from partlab.stages.scans import ScanStage


class TreeGANStage(AdversarialStage, ScanStage):
    """Sees no scan. Validation during ``fit`` scores the latents that inversion would start from, to save its cost.

    Args:
        network: ShapeInversion.
        critic_steps: The critic's updates for each of the generator's.
        penalty_weight: Weighs the gradient penalty.
        uniformity_weight: Weighs the patch variance.
    """

    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1e-3, "paper": 1e-4}
    BETAS = BETAS

    def __init__(
        self,
        network: ShapeInversion,
        critic_steps: int = 5,
        penalty_weight: float = 10.0,
        uniformity_weight: float = 0.2,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        if critic_steps < 1:
            raise PartlabError(f"--model.critic_steps must be at least 1, not {critic_steps}")
        self.discriminator_steps = critic_steps
        self.penalty_weight = penalty_weight
        self.uniformity_weight = uniformity_weight

    def learners(self) -> list[Learner]:
        return [Learner(self.network.generator, self.lr), Learner(self.network.critic, self.lr)]

    def _generated(self, count: int) -> Tensor:
        return self.network.generator(torch.randn(count, self.network.dims.latent, device=self.device))

    def _shown(self, clouds: Tensor) -> Tensor:
        """Other points each time, since every leaf of the tree has weights of its own."""
        order = torch.randperm(clouds.shape[1], device=self.device)
        return clouds[:, order[torch.arange(self.network.dims.critic_points, device=self.device) % len(order)]]

    def losses(self, batch: ScanBatch) -> dict[str, Tensor]:
        critic = self.network.critic
        complete = self.training_pair(batch)[1]
        for _ in range(self.discriminator_steps):
            with torch.no_grad():
                real, fake = self._shown(complete), self._shown(self._generated(len(complete)))
            gap = critic(fake).mean() - critic(real).mean()
            judged = self.update_discriminator(gap + self.penalty_weight * gradient_penalty(critic, real, fake))
        generated = self._generated(len(complete))
        terms = {
            "generator": -critic(self._shown(generated)).mean(),
            "patch_variance": self.uniformity_weight * patch_variance(generated),
        }
        return self.update_generator(terms) | judged

    def on_validation_start(self) -> None:
        super().on_validation_start()
        self.network.tunes = not self.fitting

    def on_validation_end(self) -> None:
        self.network.tunes = True
