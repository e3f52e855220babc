"""Baselines that decode one code for the whole input: PCN, FoldingNet, TopNet and retrieval by that code."""

from collections.abc import Iterable
from math import ceil, sqrt
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab.errors import PartlabError
from partlab.nets.base import CompletionNetwork, Observation, Prediction, Size, SizeTable, checked_output_points
from partlab.nets.layers import ExactLinear, Folding, Joined, PointNet, cloud_head, mlp, square_grid
from partlab.shapes.sampling import subsample

_SIZES: SizeTable = {"input_points": (128, 1024, 2048), "encoder_width": (8, 64, 128), "code": (32, 512, 1024)}
GRID_SIDE = 4
GRID_SCALE = 0.2
LATENT_NOISE = 0.2
NODE_WIDTH = 8
WIDE_LEVELS = 3


class _GlobalCodeNetwork(CompletionNetwork):
    def __init__(self, size: Size, output_points: int, dims: dict[str, int] | None) -> None:
        super().__init__(size, dims, output_points=output_points)
        self.output_points = output_points
        width = self.dims.encoder_width
        self.encoder = PointNet((width, 2 * width), (4 * width, self.dims.code))
        self.norm = nn.LayerNorm(self.dims.code)

    def encode(self, seen: Observation) -> Tensor:
        return self.norm(self.encoder(2 * seen.points))


class PCN(_GlobalCodeNetwork):
    """A coarse cloud from the code, and a small folded grid around each of its points.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict (by default as many as are scored); a multiple of 16.
        dims: Overrides of single dimensions, such as ``{code: 256}``.
    """

    SIZES: ClassVar[SizeTable] = {**_SIZES, "fold_width": (8, 128, 512)}

    def __init__(
        self, size: Size = "paper", output_points: int | None = None, dims: dict[str, int] | None = None
    ) -> None:
        output_points = checked_output_points(output_points, GRID_SIDE**2)
        super().__init__(size, output_points, dims)
        code = self.dims.code
        width = self.dims.fold_width
        self.coarse = cloud_head(output_points // GRID_SIDE**2, code, code, code)
        self.centre = Joined(3, code, width)
        self.fold = Joined(2, width, width, width, 3)

    def forward(self, seen: Observation) -> Prediction:
        code = self.encode(seen)
        coarse = self.coarse(code)
        offsets = self.fold(square_grid(GRID_SIDE, 1, code.device), self.centre(4 * coarse, code)).float()
        return Prediction((coarse[:, :, None] + GRID_SCALE * offsets).flatten(1, 2), [coarse])


class FoldingNet(_GlobalCodeNetwork):
    """One square grid, folded twice under the code.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict (by default as many as are scored).
        dims: Overrides of single dimensions, such as ``{code: 256}``.
        standardise: Give the first fold's points unit spread, as the release's batch norm does in effect. The
            recipes do; without it the second fold can hardly tell them apart.
    """

    SIZES: ClassVar[SizeTable] = {**_SIZES, "fold_width": (8, 128, 512)}

    def __init__(
        self,
        size: Size = "paper",
        output_points: int | None = None,
        dims: dict[str, int] | None = None,
        standardise: bool = False,
    ) -> None:
        output_points = checked_output_points(output_points)
        super().__init__(size, output_points, dims)
        width = self.dims.fold_width
        self.folding = Folding(self.dims.code, ceil(sqrt(output_points)), width, width, standardise=standardise)

    def forward(self, seen: Observation) -> Prediction:
        return Prediction(subsample(self.folding(self.encode(seen)), self.output_points))


class TopNet(_GlobalCodeNetwork):
    """A tree whose nodes split under the code until its leaves are points.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict (by default as many as are scored); a power of two.
        dims: Overrides of single dimensions, such as ``{code: 256}``.
    """

    SIZES: ClassVar[SizeTable] = {**_SIZES, "tree_width": (16, 256, 516)}

    def __init__(
        self, size: Size = "paper", output_points: int | None = None, dims: dict[str, int] | None = None
    ) -> None:
        output_points = checked_output_points(output_points, 2 * 4**WIDE_LEVELS)
        super().__init__(size, output_points, dims)
        if output_points.bit_count() != 1:
            raise PartlabError(f"output_points must be a power of two, not {output_points}")
        code = self.dims.code
        width = self.dims.tree_width
        branches = [2] * (output_points.bit_length() - 2 - 2 * WIDE_LEVELS) + [4] * WIDE_LEVELS
        outputs = [NODE_WIDTH * children for children in branches[:-1]] + [3 * branches[-1]]
        self.root = mlp(code, code // 4, code // 16, 2 * NODE_WIDTH)
        self.levels = nn.ModuleList(Joined(NODE_WIDTH, code, width, width // 2, width // 4, out) for out in outputs)

    def forward(self, seen: Observation) -> Prediction:
        code = self.encode(seen)
        nodes = self.root(code)
        for level in self.levels:
            # Without batch normalisation, siblings would differ less at every level.
            nodes = level(4 * nodes.tanh().reshape(len(code), -1, NODE_WIDTH), code)
        return Prediction(nodes.float().view(len(code), -1, 3))


class Retrieval(_GlobalCodeNetwork):
    """KNN-latent: the true answers of the training inputs whose codes are most like this one's.

    A linear decoder trains the code, under noise, so that near codes mean near answers.
    Further answers are the next nearest ones.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to give (by default as many as are scored).
        dims: Overrides of single dimensions; ``bank`` is how many training cases are kept.
    """

    SIZES: ClassVar[SizeTable] = {**_SIZES, "latent": (16, 64, 128), "bank": (16, 2048, 4096)}
    varies = True

    def __init__(
        self, size: Size = "paper", output_points: int | None = None, dims: dict[str, int] | None = None
    ) -> None:
        output_points = checked_output_points(output_points, 4)
        super().__init__(size, output_points, dims)
        code = self.dims.code
        latent = self.dims.latent
        self.squeeze = mlp(code, code, latent)
        self.decoder = ExactLinear(latent, 3 * output_points // 4)
        self.codes = nn.Buffer(torch.zeros(self.dims.bank, latent))
        self.clouds = nn.Buffer(torch.zeros(self.dims.bank, output_points, 3))

    def encode(self, seen: Observation) -> Tensor:
        return functional.normalize(self.squeeze(super().encode(seen)).float(), dim=-1)

    def memorise(self, examples: Iterable[tuple[Observation, Tensor]]) -> None:
        """Fill the bank under the present weights."""
        start = 0
        for seen, truth in examples:
            count = min(len(truth), self.dims.bank - start)
            self.codes[start : start + count] = self.encode(seen)[:count]
            self.clouds[start : start + count] = subsample(truth, self.output_points)[:count]
            start += count
            if start == self.dims.bank:
                break

    def forward(self, seen: Observation) -> Prediction:
        code = self.encode(seen)
        if seen.samples is None:
            noisy = 4 * code + LATENT_NOISE * seen.noise(self.dims.latent)
            return Prediction(self.decoder(noisy).unflatten(-1, (-1, 3)))
        with torch.autocast(code.device.type, enabled=False):
            ranked = (code @ self.codes.T).argsort(descending=True, stable=True)
        return Prediction(self.clouds[ranked.gather(1, seen.samples[:, None] % len(self.codes))[:, 0]])
