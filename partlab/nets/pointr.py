"""PoinTr, and P2M2-Net, which is PoinTr with a prompt fused in between encoder and decoder."""

from typing import ClassVar, Literal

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
from partlab.nets.layers import Block, ExactLinear, Folding, Joined, mlp
from partlab.nets.point_encoder import (
    ENCODER_MINIMUMS,
    ENCODER_SIZES,
    GEOMETRY_NEIGHBOURS,
    PROMPTED_ENCODER_SIZES,
    PointEncoder,
)
from partlab.nets.text import TEXT_WIDTH, pool_words
from partlab.shapes.sampling import subsample

FOLD_SIDE = 4
# The release's settings for PCN and ShapeNet-55.
DENSE_FOLD_SIDE = 8
MIN_DENSE_POINTS = 6144
WHOLE_OBJECT_INPUT_POINTS = 2048
# Patches start small, or the first steps are spent pulling them in.
FOLD_SCALE = 0.3


class PoinTr(CompletionNetwork):
    """A transformer that predicts patch centres and folds a small grid around each.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to give (by default as many as are scored); a multiple of 16.
        dims: Overrides of single dimensions, such as ``{width: 192}``.
        append_input: Spend up to half of the output on the input's own points, as PoinTr does on whole objects.
    """

    SIZES: ClassVar[SizeTable] = {**ENCODER_SIZES, "decoder_layers": (1, 2, 8), "fold_width": (8, 48, 256)}
    MINIMUMS: ClassVar[Minimums] = {**ENCODER_MINIMUMS, "fold_width": (2,)}
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"width": "heads"}

    def __init__(
        self,
        size: Size = "paper",
        output_points: int | None = None,
        dims: dict[str, int] | None = None,
        append_input: bool = False,
    ) -> None:
        output_points = checked_output_points(output_points, FOLD_SIDE**2)
        if append_input and size == "paper":
            dims = {"input_points": WHOLE_OBJECT_INPUT_POINTS, **(dims or {})}
        super().__init__(size, dims, output_points=output_points)
        new_points = output_points - append_input * min(self.dims.input_points, output_points // 2)
        side = DENSE_FOLD_SIDE if append_input and new_points >= MIN_DENSE_POINTS else FOLD_SIDE
        queries = max(new_points // side**2, GEOMETRY_NEIGHBOURS)
        self.appended_points = output_points - queries * side**2
        width = self.dims.width
        wide = self.dims.global_width
        self.encoder = PointEncoder(self.dims)
        self.summarise = mlp(width, wide, wide, norm=True)
        self.centres = nn.Sequential(nn.Linear(wide, wide), nn.ReLU(), ExactLinear(wide, 3 * queries))
        self.queries = Joined(3, wide, wide, wide, width)
        self.decoder = nn.ModuleList(
            Block(width, self.dims.heads, 2 * width, cross=True, geometric=layer == 0)
            for layer in range(self.dims.decoder_layers)
        )
        self.review = mlp(width, wide, wide, norm=True)
        self.fold_input = Joined(width + 3, wide, width)
        self.folding = Folding(width, side, self.dims.fold_width, self.dims.fold_width // 2)

    def fuse(self, tokens: Tensor, seen: Observation) -> tuple[Tensor, Tensor]:
        """The decoder's memory, and the (B, G) feature of the whole."""
        return tokens, ops.max_pool(self.summarise(tokens))

    def forward(self, seen: Observation) -> Prediction:
        proxies, tokens = self.encoder(seen.points)
        memory, whole = self.fuse(tokens, seen)
        centres = self.centres(whole).unflatten(-1, (-1, 3))
        queries = self.queries(4 * centres, whole)
        among_queries = ops.knn_indices(centres, centres, GEOMETRY_NEIGHBOURS)
        among_proxies = ops.knn_indices(centres, proxies, GEOMETRY_NEIGHBOURS)
        for block in self.decoder:
            queries = block(queries, among_queries, memory, among_proxies)
        features = self.fold_input(torch.cat([queries, centres], -1), ops.max_pool(self.review(queries)))
        patches = centres[:, :, None] + FOLD_SCALE * self.folding(features)
        points = patches.flatten(1, 2)
        if self.appended_points:
            points = torch.cat([points, subsample(seen.points, self.appended_points)], 1)
        return Prediction(points, [centres])


class P2M2Net(PoinTr):
    """Prompt-guided completion.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict (by default as many as are scored); a multiple of 16.
        fusion: ``attention`` lets each proxy attend to the words; ``concatenation`` joins the pooled features.
        dims: Overrides of single dimensions, such as ``{width: 192}``.
        adds_sentence: With attention, also add the pooled prompt to the global feature. The paper does not.
    """

    SIZES: ClassVar[SizeTable] = {
        **PoinTr.SIZES,
        **PROMPTED_ENCODER_SIZES,
        "fusion_layers": (1, 1, 2),
        "text_width": TEXT_WIDTH,
    }
    reads_text = True

    def __init__(
        self,
        size: Size = "paper",
        output_points: int | None = None,
        fusion: Literal["attention", "concatenation"] = "attention",
        dims: dict[str, int] | None = None,
        adds_sentence: bool = True,
    ) -> None:
        super().__init__(size, output_points, dims)
        self.fusion = fusion
        width = self.dims.width
        wide = self.dims.global_width
        text = self.dims.text_width
        if fusion == "concatenation":
            self.join = nn.Linear(wide + text, wide)
        else:
            self.project = nn.Linear(text, width)
            self.fusing = nn.ModuleList(
                Block(width, self.dims.heads, 2 * width, cross=True) for _ in range(self.dims.fusion_layers)
            )
            self.sentence = mlp(text, wide, wide, norm=True) if adds_sentence else None

    def fuse(self, tokens: Tensor, seen: Observation) -> tuple[Tensor, Tensor]:
        assert seen.words is not None and seen.word_mask is not None
        sentence = pool_words(seen.words, seen.word_mask)
        if self.fusion == "concatenation":
            return tokens, self.join(torch.cat([super().fuse(tokens, seen)[1], sentence], -1))
        words = self.project(seen.words)
        for block in self.fusing:
            tokens = block(tokens, memory=words, memory_mask=seen.word_mask)
        whole = super().fuse(tokens, seen)[1]
        return tokens, whole if self.sentence is None else whole + self.sentence(sentence)
