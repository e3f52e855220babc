"""OptDE's training, which separates shape, occlusion and domain."""

from math import pi, tau
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.data import sensor
from partlab.data.scans import ScanBatch
from partlab.losses.gans import cross_entropy, reverse_gradient
from partlab.nets import OptDE, ShapeInversion
from partlab.nets.baselines.inversion import FACTORS, FEATURE_WEIGHT, latent_prior
from partlab.nets.layers import mlp
from partlab.shapes.sampling import pick, subsample
from partlab.stages.borrowing import Borrowed, BorrowingStage
from partlab.stages.optimisation import Learner, progress
from partlab.stages.scans import ScanStage

SYNTHETIC_UPDATES = 2
RECONSTRUCTION_WEIGHT = 0.5
SHAPE_CLASSIFIER_WEIGHT = 0.01
MAX_REVERSAL = 0.462
# The shares of the training from which these terms count.
SWAP_FROM = 0.6
SCAN_FROM = 0.8


class OptDEStage(BorrowingStage, ScanStage):
    """Learns from single views of CAD shapes and from unlabelled scans, with ShapeInversion's frozen critic.

    Args:
        network: OptDE.
        domain_weight: Weighs the two domain classifiers and the view regressor.
        swap_weight: Weighs the consistency of codes whose factors were swapped between the domains.
        real_weight: Weighs the reconstruction of scans.
    """

    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1.5e-3, "paper": 2e-4}
    BORROWED: ClassVar[dict[str, Borrowed]] = {"gan": Borrowed(ShapeInversion, "critic", "pipeline.network.critic")}
    NEEDS_SCANS = True

    def __init__(
        self,
        network: OptDE,
        domain_weight: float = 0.004,
        swap_weight: float = 0.06,
        real_weight: float = 0.15,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        self.domain_weight = domain_weight
        self.swap_weight = swap_weight
        self.real_weight = real_weight
        latent = network.dims.latent
        self.shape_classifier, self.domain_classifier = (mlp(latent, latent // 4 or 1, 1) for _ in range(2))
        self.view_regressor = mlp(latent, latent, 2)
        # A tensor, since a captured step would freeze a number.
        self.progress = nn.Buffer(torch.zeros(()), persistent=False)

    def learners(self) -> list[Learner]:
        own = (self.network.encoder, self.network.heads, self.network.generator)
        helpers = (self.shape_classifier, self.domain_classifier, self.view_regressor)
        return [Learner(module, self.lr) for module in (*own, *helpers)]

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        self.progress.fill_(progress(self.trainer))

    def single_views(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        """What one camera sees of each shape, and its (B, 2) azimuth and elevation."""
        rng = sensor.TensorRandom(None, self.device)
        angles = rng.uniform(0, tau, len(shapes)), rng.uniform(-pi / 2, pi / 2, len(shapes))
        shown = sensor.visible(shapes, torch.ones_like(shapes[..., 0], dtype=torch.bool), *angles)
        return ops.gather(shapes, pick(shown, self.network.dims.input_points)), torch.stack(angles, -1)

    def _decoded(self, factors: Tensor) -> tuple[Tensor, Tensor]:
        """The completions, and the reconstructions of the inputs."""
        latents = torch.cat([self.network.unoccluded(factors), factors.flatten(1)])
        completed, rebuilt = self.network.generator(latents).chunk(2)
        return completed, rebuilt

    def _domain_loss(self, synthetic: Tensor, real: Tensor, angles: Tensor) -> Tensor:
        strength = (5 * self.progress).tanh().clamp(max=MAX_REVERSAL)
        loss = (self.view_regressor(synthetic[:, 1]).float() - angles).square().mean()
        for factors, is_real in ((synthetic, False), (real, True)):
            on_shape = cross_entropy(self.shape_classifier(reverse_gradient(factors[:, 0], strength)), is_real)
            on_domain = cross_entropy(self.domain_classifier(factors[:, 2]), is_real)
            loss = loss + SHAPE_CLASSIFIER_WEIGHT * on_shape + on_domain
        return loss

    def _swap_loss(self, synthetic: Tensor, real: Tensor) -> Tensor:
        count = min(len(synthetic), len(real))
        pairs = torch.stack([synthetic[:count], real[:count]]).detach()
        chosen = torch.arange(FACTORS, device=self.device) == torch.randint(FACTORS, (), device=self.device)
        swapped = torch.where(chosen[:, None], pairs.flip(0), pairs).flatten(0, 1)
        return (self.network.disentangle(self.network.generator(swapped.flatten(1))) - swapped).square().mean()

    def losses(self, batch: ScanBatch) -> dict[str, Tensor]:
        views, angles = self.single_views(batch.whole)
        seen, frame = self.pipeline.observe(views)
        whole = frame.enter(batch.whole)
        scans = self.real_scans(batch.scan_rows).points
        synthetic, real = self.network.disentangle(seen.points), self.network.disentangle(scans)
        completed, rebuilt = self._decoded(synthetic)
        completed_scans, rebuilt_scans = self._decoded(real)
        shown = (subsample(cloud, self.network.dims.critic_points) for cloud in (completed, whole))
        supervised = {
            "whole": ops.chamfer(completed, whole).mean(),
            "reconstruction": RECONSTRUCTION_WEIGHT * ops.chamfer(rebuilt, seen.points).mean(),
            "features": FEATURE_WEIGHT * self.network.critic.feature_distance(*shown),
            "prior": latent_prior(synthetic),
        }
        return {name: SYNTHETIC_UPDATES * term for name, term in supervised.items()} | {
            "domain": self.domain_weight * self._domain_loss(synthetic, real, angles),
            "swap": self.swap_weight * (self.progress >= SWAP_FROM) * self._swap_loss(synthetic, real),
            "real": self.real_weight * ops.chamfer(rebuilt_scans, scans).mean() + latent_prior(real),
            "scan": (self.progress >= SCAN_FROM) * ops.nearest_distances(scans, completed_scans, squared=True).mean(),
        }
