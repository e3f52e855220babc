"""ShapeInversion and OptDE, which tune a tree generator and its latent on each scan."""

from collections.abc import Sequence
from copy import deepcopy
from typing import ClassVar

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.errors import PartlabError
from partlab.nets.base import CompletionNetwork, Observation, Prediction, Size, SizeTable
from partlab.nets.baselines.tree_gan import Critic, TreeGenerator
from partlab.nets.layers import PointNet, mlp
from partlab.shapes.sampling import subsample

GENERATOR_RATES = [2e-7, 1e-6, 1e-6, 2e-7]
BETAS = (0.0, 0.99)
MASK_NEIGHBOURS = 5
FEATURE_WEIGHT = 0.1
PRIOR_WEIGHT = 1e-3
DIVERSE_CANDIDATES = 50
CANDIDATES_AT_ONCE = 32
FACTORS = 3


def latent_prior(latents: Tensor) -> Tensor:
    return PRIOR_WEIGHT * latents.float().square().mean() / 2


class _Inverter(CompletionNetwork):
    """Each phase of the tuning has its number of steps and its two rates.

    Attributes:
        tunes: If false, the answer is what the tuning would start from.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 512, 2048),
        "latent": (8, 96, 96),
        "tree_width": (16, 64, 256),
        "leaf_width": (8, 24, 128),
        "leaves": (8, 64, 64),
        "critic_width": (4, 16, 64),
        "critic_points": (128, 256, 2048),
    }
    SAMPLER_ARGUMENTS = ("steps", "latent_rates", "generator_rates")
    generator: TreeGenerator

    def __init__(
        self,
        size: Size,
        dims: dict[str, int] | None,
        steps: list[int],
        latent_rates: list[float],
        generator_rates: list[float],
    ) -> None:
        super().__init__(size, dims, steps=steps, latent_rates=latent_rates, generator_rates=generator_rates)
        lists: tuple[Sequence[float], ...] = (steps, latent_rates, generator_rates)
        if len(set(map(len, lists))) > 1 or any(min(values) < 0 for values in lists):
            raise PartlabError("steps, latent_rates and generator_rates need one value each, 0 or more, for a phase")
        self.phases = list(zip(steps, latent_rates, generator_rates, strict=True))
        self.critic = Critic(self.dims.critic_width)
        self.tunes = True

    def starts(self, seen: Observation) -> Tensor:
        """The (B, L) latents that the tuning starts from."""
        raise NotImplementedError

    def _loss(self, output: Tensor, latent: Tensor, scan: Tensor) -> Tensor:
        """Only the output's points near the scan are compared with it, so the rest is free to complete it."""
        observed = output[:, ops.knn_indices(scan, output, MASK_NEIGHBOURS).unique()]
        features = self.critic.feature_distance(observed, scan)
        return ops.chamfer(observed, scan)[0] + FEATURE_WEIGHT * features + latent_prior(latent)

    def _tuned(self, start: Tensor, scan: Tensor) -> Tensor:
        """The completion of one (1, N, 3) scan, by a copy of the generator that no other scan has touched."""
        with torch.inference_mode(False), torch.enable_grad():
            scan = scan.clone()
            latent = start.detach().clone().requires_grad_()
            generator = deepcopy(self.generator).requires_grad_()
            weights = list(generator.parameters())
            fused = scan.device.type in ("cpu", "cuda")
            optimizer = torch.optim.Adam([latent], betas=BETAS, fused=fused)
            optimizer.add_param_group({"params": weights})
            for steps, *rates in self.phases:
                for group, rate in zip(optimizer.param_groups, rates, strict=True):
                    group["lr"] = rate
                for _ in range(steps):
                    optimizer.zero_grad()
                    self._loss(generator(latent), latent, scan).backward(inputs=[latent, *weights])
                    optimizer.step()
            return generator(latent).detach()

    def forward(self, seen: Observation) -> Prediction:
        # bf16 would round the generator's small updates away.
        with torch.autocast(seen.points.device.type, enabled=False):
            starts = self.starts(seen)
            if not self.tunes:
                return Prediction(self.generator(starts))
            pairs = zip(starts.split(1), seen.points.split(1), strict=True)
            return Prediction(torch.cat([self._tuned(*pair) for pair in pairs]))


class ShapeInversion(_Inverter):
    """A GAN of complete shapes, inverted on each scan. Further answers start from other latents that cover it.

    Args:
        size: Set by the experiment's ``size``.
        steps: The steps of each phase of the tuning; by default four times 200, or 30 at the small size.
        latent_rates: The latent's rate in each phase; by default the paper's.
        generator_rates: The same for the generator's weights.
        dims: Overrides of single dimensions; ``candidates`` is how many latents the start is chosen from.
    """

    SIZES: ClassVar[SizeTable] = {**_Inverter.SIZES, "candidates": (8, 500, 500)}
    varies = True

    def __init__(
        self,
        size: Size = "paper",
        steps: list[int] | None = None,
        latent_rates: list[float] | None = None,
        generator_rates: list[float] | None = None,
        dims: dict[str, int] | None = None,
    ) -> None:
        steps = steps or [{"smoke": 1, "small": 30, "paper": 200}[size]] * 4
        latent_rates = latent_rates or [1e-2, 1e-4, 1e-4, 1e-6]
        super().__init__(size, dims, steps, latent_rates, generator_rates or GENERATOR_RATES)
        self.generator = TreeGenerator(self.dims.latent, self.dims)
        self.candidates = nn.Buffer(torch.randn(self.dims.candidates, self.dims.latent))

    def _diverse_start(self, clouds: Tensor, scan: Tensor, number: int) -> Tensor:
        """Of the candidates that cover the scan best, the one that farthest-point sampling of latents takes then."""
        misses = ops.nearest_distances(scan.expand(len(clouds), -1, -1), clouds, squared=True).mean(1)
        latents = self.candidates[misses.argsort()[:DIVERSE_CANDIDATES]]
        apart = torch.cdist(latents, latents)
        taken = [0]
        for _ in range(number % len(latents)):
            taken.append(int(apart[taken].amin(0).argmax()))
        return latents[taken[-1]]

    def starts(self, seen: Observation) -> Tensor:
        count = self.dims.critic_points
        chunks = [subsample(self.generator(latents), count) for latents in self.candidates.split(CANDIDATES_AT_ONCE)]
        features = torch.cat([self.critic.features(chunk) for chunk in chunks])
        distances = torch.cdist(self.critic.features(subsample(seen.points, count)), features, p=1)
        starts = self.candidates[distances.argmin(1)]
        for row, sample in enumerate([] if seen.samples is None else seen.samples.tolist()):
            if sample:
                starts[row] = self._diverse_start(torch.cat(chunks), seen.points[row], sample - 1)
        return starts


class OptDE(_Inverter):
    """Encodes shape, occlusion and domain apart, decodes without the occlusion, and tunes that briefly on each scan.

    Args:
        size: Set by the experiment's ``size``.
        steps: The steps of each phase of the tuning; by default the paper's for real scans.
        latent_rates: The latent's rate in each phase; by default the paper's.
        generator_rates: The same for the generator's weights.
        dims: Overrides of single dimensions; ``latent`` is the width of each factor.
    """

    SIZES: ClassVar[SizeTable] = {**_Inverter.SIZES, "encoder_width": (8, 32, 128), "code": (32, 192, 1024)}

    def __init__(
        self,
        size: Size = "paper",
        steps: list[int] | None = None,
        latent_rates: list[float] | None = None,
        generator_rates: list[float] | None = None,
        dims: dict[str, int] | None = None,
    ) -> None:
        latent_rates = latent_rates or [9e-3, 2e-3, 1e-3, 1e-6]
        super().__init__(size, dims, steps or [1, 4, 4, 1], latent_rates, generator_rates or GENERATOR_RATES)
        d = self.dims
        width = d.encoder_width
        self.encoder = nn.Sequential(PointNet((width, 2 * width), (4 * width, d.code)), nn.LayerNorm(d.code))
        self.heads = nn.ModuleList(mlp(d.code, d.code, d.latent, norm=True) for _ in range(FACTORS))
        self.generator = TreeGenerator(FACTORS * d.latent, d)

    def disentangle(self, points: Tensor) -> Tensor:
        """(B, 3, L): the shape, occlusion and domain factors, none of them negative."""
        code = self.encoder(2 * subsample(points, self.dims.input_points))
        return torch.stack([head(code) for head in self.heads], 1).float().relu()

    @staticmethod
    def unoccluded(factors: Tensor) -> Tensor:
        """The (B, 3L) latents of the completions."""
        shape, occlusion, domain = factors.unbind(1)
        return torch.cat([shape, torch.zeros_like(occlusion), domain], -1)

    def starts(self, seen: Observation) -> Tensor:
        # One at a time: the tuning would amplify the rounding by which batches differ.
        return self.unoccluded(torch.cat([self.disentangle(cloud) for cloud in seen.points.split(1)]))
