"""AdaPoinTr: PoinTr whose queries also come from the input, and which learns to denoise further ones."""

from functools import partial
from math import ceil
from typing import ClassVar

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.base import (
    CompletionNetwork,
    Minimums,
    Observation,
    Prediction,
    Size,
    SizeTable,
    checked_output_points,
)
from partlab.nets.layers import Block, Joined, cloud_head, mlp
from partlab.nets.point_encoder import ENCODER_MINIMUMS, ENCODER_SIZES, GEOMETRY_NEIGHBOURS, PointEncoder
from partlab.shapes.sampling import subsample

NOISE = 0.01
MAX_NOISE = 0.05
OFFSET_SCALE = 0.3


class AdaPoinTr(CompletionNetwork):
    """A transformer that places queries on the input and on predicted centres, and grows a patch from each.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict (by default as many as are scored).
        denoising_weight: Weighs the patches of the noisy queries that training adds.
        dims: Overrides of single dimensions, such as ``{queries: 256}``.
    """

    SIZES: ClassVar[SizeTable] = {
        **ENCODER_SIZES,
        "input_points": (128, 1024, 2048),
        "proxies": (16, 64, 256),
        "queries": (64, 128, 512),
        "noisy_queries": (4, 16, 64),
        "decoder_layers": (1, 3, 8),
        "patch_width": (16, 128, 512),
    }
    MINIMUMS: ClassVar[Minimums] = {**ENCODER_MINIMUMS, "queries": (GEOMETRY_NEIGHBOURS,)}
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"width": "heads"}

    def __init__(
        self,
        size: Size = "paper",
        output_points: int | None = None,
        denoising_weight: float = 0.5,
        dims: dict[str, int] | None = None,
    ) -> None:
        output_points = checked_output_points(output_points)
        super().__init__(size, dims, output_points=output_points)
        self.output_points = output_points
        self.denoising_weight = denoising_weight
        d = self.dims
        wide = d.global_width
        self.encoder = PointEncoder(d)
        self.summarise = mlp(d.width, wide, wide, norm=True)
        self.centres = cloud_head(d.queries, wide, wide)
        self.queries = Joined(3, wide, wide, wide, d.width)
        self.decoder = nn.ModuleList(
            Block(d.width, d.heads, 2 * d.width, cross=True, geometric=layer == 0) for layer in range(d.decoder_layers)
        )
        self.review = mlp(d.width, wide, wide, d.width, norm=True)
        self.patches = Joined(d.width, d.width, d.patch_width, 3 * ceil(self.output_points / d.queries))

    def _denoising_terms(self, centres: Tensor, patches: Tensor, truth: Tensor) -> dict[str, Tensor]:
        """Each patch is to be the true points nearest to its noisy centre."""
        nearest = ops.gather(truth, ops.knn_indices(centres, truth, min(patches.shape[2], truth.shape[1])))
        distance = ops.chamfer(patches.flatten(1, 2), nearest.flatten(1, 2), squared=False).mean() / 2
        return {"denoising": self.denoising_weight * distance}

    def forward(self, seen: Observation) -> Prediction:
        count = self.dims.queries
        noisy = self.dims.noisy_queries if seen.samples is None else 0
        proxies, memory = self.encoder(seen.points)
        whole = ops.max_pool(self.summarise(memory))
        predicted = self.centres(whole)
        given = ops.gather(seen.points, ops.farthest_points(seen.points, max(count // 2, noisy)))
        offered = torch.cat([predicted, given[:, : count // 2]], 1)
        centres = chosen = ops.gather(offered, ops.farthest_points(offered, count))
        if noisy:
            jitter = (NOISE * seen.noise(noisy, 3)).clamp(-MAX_NOISE, MAX_NOISE)
            centres = torch.cat([chosen, given[:, :noisy] + jitter], 1)
        queries = self.queries(4 * centres, whole)
        among_queries = ops.knn_indices(centres, chosen, GEOMETRY_NEIGHBOURS)
        among_proxies = ops.knn_indices(centres, proxies, GEOMETRY_NEIGHBOURS)
        for block in self.decoder:
            queries = block(queries, among_queries, memory, among_proxies, attended=count)
        offsets = self.patches(queries, ops.max_pool(self.review(queries[:, :count]))).float()
        patches = centres[:, :, None] + OFFSET_SCALE * offsets.unflatten(-1, (-1, 3))
        terms = partial(self._denoising_terms, centres[:, count:], patches[:, count:]) if noisy else None
        return Prediction(subsample(patches[:, :count].flatten(1, 2), self.output_points), [predicted], own_terms=terms)
