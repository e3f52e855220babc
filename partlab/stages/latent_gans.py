"""pcl2pcl and MPC: GANs in the code space of a frozen autoencoder, which never compare an answer with its truth."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.data.parts import PartBatch
from partlab.losses.gans import least_squares
from partlab.nets import MPC, VAE, Autoencoder, Pcl2Pcl
from partlab.nets.layers import SLOPE, mlp
from partlab.protocols.part_removal import SCORE_SCALE
from partlab.stages.adversarial import AdversarialStage
from partlab.stages.borrowing import Borrowed, BorrowingStage
from partlab.stages.optimisation import Learner
from partlab.stages.removal import RemovalStage


class _LatentGANStage(AdversarialStage, BorrowingStage, RemovalStage):
    MONITOR = ("whole_cd_l2", "min")
    BETAS = (0.5, 0.999)
    BORROWED: ClassVar[dict[str, Borrowed]] = {"autoencoder": Borrowed(Autoencoder, "", "pipeline.network.autoencoder")}
    discriminator: nn.Module

    def _add_discriminator(self, slope: float) -> None:
        code = self.network.dims.code
        self.discriminator = mlp(code, 2 * code, 4 * code, 1, slope=slope)

    def learners(self) -> list[Learner]:
        return [Learner(self.network.generator, self.lr), Learner(self.discriminator, self.lr)]

    def _discriminator_step(self, complete: Tensor, codes: Tensor) -> dict[str, Tensor]:
        on_real = least_squares(self.discriminator(self.network.autoencoder.encode(complete)), True)
        return self.update_discriminator((on_real + least_squares(self.discriminator(codes.detach()), False)) / 2)

    @staticmethod
    def _hausdorff(given: Tensor, completed: Tensor) -> Tensor:
        """At the scale for which the papers chose their weights."""
        return SCORE_SCALE * ops.nearest_distances(given, completed).amax(1).mean()


class Pcl2PclStage(_LatentGANStage):
    """Trains pcl2pcl's generator. The discriminator steps first.

    Args:
        network: pcl2pcl.
        adversarial_weight: Weighs the discriminator's opinion.
        hausdorff_weight: Weighs the largest distance from the input to its completion.
    """

    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 5e-4, "paper": 1e-4}

    def __init__(
        self, network: Pcl2Pcl, adversarial_weight: float = 0.25, hausdorff_weight: float = 0.75, **kwargs: Any
    ) -> None:
        super().__init__(network, **kwargs)
        self.adversarial_weight = adversarial_weight
        self.hausdorff_weight = hausdorff_weight
        self._add_discriminator(SLOPE)

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        autoencoder = self.network.autoencoder
        codes = self.network.generator(autoencoder.encode(seen.points))
        judged = self._discriminator_step(frame.enter(batch.whole), codes)
        terms = {
            "generator": self.adversarial_weight * least_squares(self.discriminator(codes), True),
            "hausdorff": self.hausdorff_weight * self._hausdorff(seen.points, autoencoder.decoder(codes)),
        }
        return self.update_generator(terms) | judged


class MPCStage(_LatentGANStage):
    """Trains MPC's generator, which steps first. A frozen VAE must find the noise again in each completion.

    Args:
        network: MPC.
        hausdorff_weight: Weighs the largest distance from the input to its completion.
        latent_weight: Weighs the distance between the noise and the VAE's latent of the completion.
    """

    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 5e-4, "paper": 5e-4}
    BORROWED: ClassVar[dict[str, Borrowed]] = {**_LatentGANStage.BORROWED, "vae": Borrowed(VAE, "", "vae")}

    def __init__(self, network: MPC, hausdorff_weight: float = 6.0, latent_weight: float = 7.5, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.hausdorff_weight = hausdorff_weight
        self.latent_weight = latent_weight
        self.vae = VAE(network.size, dims=network.dims_for(VAE))
        self._add_discriminator(MPC.SLOPE)

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        noise = seen.noise(self.network.dims.latent)
        codes = self.network.translate(seen.points, noise)
        completed = self.network.autoencoder.decoder(codes)
        terms = {
            "generator": least_squares(self.discriminator(codes), True),
            "hausdorff": self.hausdorff_weight * self._hausdorff(seen.points, completed),
            "latent": self.latent_weight * torch.abs(self.vae.infer(completed)[0] - noise).mean(),
        }
        return self.update_generator(terms) | self._discriminator_step(frame.enter(batch.whole), codes)
