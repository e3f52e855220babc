"""pcl2pcl and MPC, which complete in an autoencoder's code space, and the autoencoders that they build on."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.nets.base import CompletionNetwork, Network, Observation, Prediction, Size, SizeTable
from partlab.nets.layers import cloud_head, mlp
from partlab.shapes.sampling import subsample


class Autoencoder(Network):
    """Maps complete (B, N, 3) clouds to a code, and back.

    Args:
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{code: 256}``.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (128, 1024, 2048),
        "points": (128, 2048, 2048),
        "encoder_width": (8, 64, 64),
        "code": (16, 128, 128),
        "decoder_width": (32, 256, 256),
    }

    def __init__(self, size: Size = "paper", dims: dict[str, int] | None = None) -> None:
        super().__init__(size, dims)
        d = self.dims
        width = d.encoder_width
        self.encoder = mlp(3, width, 2 * width, 2 * width, 4 * width, d.code, norm=True)
        self.decoder = cloud_head(d.points, d.code, d.decoder_width, d.decoder_width)

    def encode(self, points: Tensor) -> Tensor:
        code = ops.max_pool(self.encoder(2 * subsample(points, self.dims.input_points))).float()
        return functional.layer_norm(code, code.shape[-1:])

    def forward(self, points: Tensor) -> Prediction:
        return Prediction(self.decoder(self.encode(points)))


class VAE(Autoencoder):
    """A variational autoencoder, whose latents are about standard normal.

    Args:
        size: Set by the experiment's ``size``.
        kl_weight: Weighs the mean KL divergence of a latent dimension.
        dims: Overrides of single dimensions, such as ``{latent: 32}``.
    """

    SIZES: ClassVar[SizeTable] = {**Autoencoder.SIZES, "latent": (8, 64, 64)}

    def __init__(self, size: Size = "paper", kl_weight: float = 0.1, dims: dict[str, int] | None = None) -> None:
        super().__init__(size, dims)
        self.kl_weight = kl_weight
        self.posterior = nn.Linear(self.dims.code, 2 * self.dims.latent)
        self.expand = nn.Linear(self.dims.latent, self.dims.code)

    def infer(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A (B, L) draw from the posterior, and its mean and log variance."""
        mean, log_variance = self.posterior(self.encode(points)).float().chunk(2, -1)
        return mean + torch.randn_like(mean) * (log_variance / 2).exp(), mean, log_variance

    def forward(self, points: Tensor) -> Prediction:
        drawn, mean, log_variance = self.infer(points)
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).mean() / 2
        rebuilt = self.decoder(self.expand(drawn if self.training else mean))
        return Prediction(rebuilt, penalty=self.kl_weight * divergence)


class Pcl2Pcl(CompletionNetwork):
    """A generator moves the code of a partial cloud among those of complete ones.

    Args:
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{code: 256}``. The autoencoder is trained with them too.
    """

    SIZES: ClassVar[SizeTable] = Autoencoder.SIZES

    def __init__(self, size: Size = "paper", dims: dict[str, int] | None = None) -> None:
        super().__init__(size, dims)
        self.autoencoder = Autoencoder(size, self.dims_for(Autoencoder))
        self.generator = self._generator(self.dims.code)

    def _generator(self, code: int) -> nn.Module:
        return mlp(code, code, code)

    def forward(self, seen: Observation) -> Prediction:
        return Prediction(self.autoencoder.decoder(self.generator(self.autoencoder.encode(seen.points))))


class MPC(Pcl2Pcl):
    """pcl2pcl whose generator also takes noise, so that one input has many completions.

    Args:
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{latent: 32}``. Both autoencoders are trained with them too.
    """

    SIZES: ClassVar[SizeTable] = VAE.SIZES
    SLOPE = 0.01
    varies = True

    def _generator(self, code: int) -> nn.Module:
        return mlp(code + self.dims.latent, 2 * code, 4 * code, code, slope=self.SLOPE)

    def translate(self, points: Tensor, noise: Tensor) -> Tensor:
        """The (B, C) codes of the completions."""
        return self.generator(torch.cat([self.autoencoder.encode(points), noise], -1))

    def forward(self, seen: Observation) -> Prediction:
        return Prediction(self.autoencoder.decoder(self.translate(seen.points, seen.noise(self.dims.latent))))
