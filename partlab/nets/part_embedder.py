"""The network of contrastive pre-training."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional

from partlab import ops
from partlab.nets.base import Network, Size, SizeTable
from partlab.nets.layers import mlp
from partlab.nets.point_encoder import ENCODER_MINIMUMS, PROMPTED_ENCODER_SIZES, PointEncoder
from partlab.nets.text import TEXT_WIDTH, pool_words


class PartEmbedder(Network):
    """The point encoder, and the two heads that put parts and phrases on one unit sphere.

    Args:
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{width: 192}``.
    """

    SIZES: ClassVar[SizeTable] = {**PROMPTED_ENCODER_SIZES, "text_width": TEXT_WIDTH, "embedding": (16, 128, 256)}
    MINIMUMS = ENCODER_MINIMUMS
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"width": "heads"}

    def __init__(self, size: Size = "paper", dims: dict[str, int] | None = None) -> None:
        super().__init__(size, dims)
        wide = self.dims.global_width
        embedding = self.dims.embedding
        self.encoder = PointEncoder(self.dims)
        self.summarise = mlp(self.dims.width, wide, wide, norm=True)
        self.point_head = mlp(wide, 2 * embedding, embedding, norm=True)
        self.text_head = mlp(self.dims.text_width, 2 * embedding, embedding, norm=True)

    def embed_parts(self, points: Tensor) -> Tensor:
        pooled = ops.max_pool(self.summarise(self.encoder(points)[1]))
        return functional.normalize(self.point_head(pooled).float(), dim=-1)

    def embed_phrases(self, words: Tensor, mask: Tensor) -> Tensor:
        return functional.normalize(self.text_head(pool_words(words, mask)).float(), dim=-1)
