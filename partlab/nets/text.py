"""The text encoder: BERT, with weights loaded through transformers and run on partlab's own attention.

A model file therefore loads without importing transformers, which would double the time of a command.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn

from partlab import ops
from partlab.errors import PartlabError
from partlab.nets.base import Network, Size, SizeTable
from partlab.nets.layers import attend
from partlab.shapes import vocabulary
from partlab.shapes.categories import CATEGORIES

MAX_TOKENS = 64
WORDS_AT_ONCE = 512
TEXT_WIDTH = (32, 384, 768)
PRETRAINED = {"small": "sentence-transformers/all-MiniLM-L6-v2", "paper": "google-bert/bert-base-uncased"}
_BERT_NAMES = {
    "query": ("attention.self.query",),
    "key_value": ("attention.self.key", "attention.self.value"),
    "out": ("attention.output.dense",),
    "attended_norm": ("attention.output.LayerNorm",),
    "feed.0": ("intermediate.dense",),
    "feed.2": ("output.dense",),
    "fed_norm": ("output.LayerNorm",),
}
NORM_EPSILON = 1e-12


class _BertLayer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key_value, self.out = (nn.Linear(width, factor * width) for factor in (1, 2, 1))
        self.feed = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))
        self.attended_norm = nn.LayerNorm(width, NORM_EPSILON)
        self.fed_norm = nn.LayerNorm(width, NORM_EPSILON)

    def forward(self, words: Tensor, mask: Tensor) -> Tensor:
        words = self.attended_norm(words + self.out(attend(self.query(words), self.key_value(words), self.heads, mask)))
        return self.fed_norm(words + self.feed(words))


def pool_words(words: Tensor, mask: Tensor) -> Tensor:
    """The (B, C) mean of (B, T, C) words."""
    return ops.masked_mean(words.mT, mask[:, None])


def _built_in_tokenizer() -> Tokenizer:
    groups = [*vocabulary.SYNONYMS.values(), *vocabulary.STYLE_SYNONYMS.values(), vocabulary.ASIDES]
    groups += [part.nouns for category in CATEGORIES.values() for part in category.parts]
    splitter = pre_tokenizers.BertPreTokenizer()
    words = {word for group in groups for word, _ in splitter.pre_tokenize_str(" ".join(group))}
    ids = {word: index for index, word in enumerate(["[PAD]", "[UNK]", "[CLS]", *sorted(words)])}
    tokenizer = Tokenizer(models.WordLevel(ids, "[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = splitter
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 2)])
    return tokenizer


class TextEncoder(Network):
    """Encodes prompts. ``tokenizer`` is the JSON of a :class:`tokenizers.Tokenizer` that pads with id 0."""

    SIZES: ClassVar[SizeTable] = {
        "width": TEXT_WIDTH,
        "heads": (2, 12, 12),
        "hidden": (64, 1536, 3072),
        "layers": (1, 2, 12),
        "vocabulary": (640, 30522, 30522),
    }
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"width": "heads"}

    def __init__(self, tokenizer: str, size: Size = "paper", dims: dict[str, int] | None = None) -> None:
        super().__init__(size, dims)
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.no_padding()
        width = self.dims.width
        # Frozen, so that words which training never uses keep their place among those it does.
        self.words = nn.Buffer(torch.empty(self.dims.vocabulary, width))
        self.positions = nn.Parameter(torch.zeros(MAX_TOKENS, width))
        self.norm = nn.LayerNorm(width, NORM_EPSILON)
        self.layers = nn.ModuleList(
            _BertLayer(width, self.dims.heads, self.dims.hidden) for _ in range(self.dims.layers)
        )

    @classmethod
    def pretrained(cls, size: Size, name: str | None = None) -> TextEncoder:
        """Start from a BERT on the Hugging Face hub or in a folder. The smoke size is random unless named.

        Below paper size only its first layers are kept.
        """
        name = name or PRETRAINED.get(size)
        if name is None:
            encoder = cls(_built_in_tokenizer().to_str(), size)
            encoder.words.normal_()
            return encoder
        bert, tokenizer = _load_bert(name)
        config = bert.config
        dims = {
            "width": config.hidden_size,
            "heads": config.num_attention_heads,
            "hidden": config.intermediate_size,
            "vocabulary": config.vocab_size,
        }
        if size == "paper":
            dims["layers"] = config.num_hidden_layers
        encoder = cls(tokenizer.to_str(), size, dims)
        encoder.load_state_dict(_from_bert(bert.state_dict(), encoder.dims.layers))
        return encoder

    def tokenise(self, prompts: Sequence[str]) -> Tensor:
        """(B, T) token ids on the CPU, padded with 0."""
        ids = [torch.tensor(self.tokenizer.encode(prompt).ids) for prompt in prompts]
        return nn.utils.rnn.pad_sequence(ids, batch_first=True)

    @torch.no_grad()
    def meanings(self, words: Sequence[str]) -> Tensor:
        """(W, C) unit vectors on the CPU, one for each word read alone."""
        pooled = []
        for start in range(0, len(words), WORDS_AT_ONCE):
            # By the class's name, since a subclass reads prompts in its own way.
            tokens = TextEncoder.tokenise(self, words[start : start + WORDS_AT_ONCE])
            pooled.append(pool_words(*TextEncoder.forward(self, tokens.to(self.words.device))))
        return nn.functional.normalize(torch.cat(pooled), dim=-1).cpu()

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """(B, T) ids to (B, T, C) words and their (B, T) mask."""
        mask = tokens != 0
        words = self.norm(self.words[tokens] + self.positions[: tokens.shape[1]])
        for layer in self.layers:
            words = layer(words, mask)
        return words, mask


@contextmanager
def _loading(name: str) -> Iterator[None]:
    from transformers import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = error if isinstance(error, PartlabError) else "connect to huggingface.co once"
        raise PartlabError(
            f"cannot load the text encoder {name!r}: {cause}, or give a folder that holds a BERT's weights and "
            "tokenizer with --model.text_encoder"
        ) from error


def pretrained_width(name: str) -> int:
    from transformers import AutoConfig

    with _loading(name):
        return AutoConfig.from_pretrained(name).hidden_size


def _load_bert(name: str) -> tuple[Any, Tokenizer]:
    """transformers makes up whatever is missing: random weights, or a tokenizer that knows no word."""
    from transformers import AutoTokenizer, BertModel

    with _loading(name):
        bert, report = BertModel.from_pretrained(name, add_pooling_layer=False, output_loading_info=True)
        if missing := sorted(report["missing_keys"]):
            raise PartlabError(f"it lacks BERT's {missing[0]}; choose another")
        tokenizer = AutoTokenizer.from_pretrained(name)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise PartlabError("it has no tokenizer; save that beside the weights")
        if len(tokenizer) > bert.config.vocab_size or tokenizer.pad_token_id != 0:
            raise PartlabError("its tokenizer does not pad with 0 or has more words than the weights; choose another")
    return bert, tokenizer.backend_tokenizer


def _from_bert(bert: dict[str, Tensor], layers: int) -> dict[str, Tensor]:
    first_sentence = bert["embeddings.token_type_embeddings.weight"][0]
    weights = {
        "words": bert["embeddings.word_embeddings.weight"],
        "positions": bert["embeddings.position_embeddings.weight"][:MAX_TOKENS] + first_sentence,
    }
    for kind in ("weight", "bias"):
        weights[f"norm.{kind}"] = bert[f"embeddings.LayerNorm.{kind}"]
        for layer in range(layers):
            for ours, theirs in _BERT_NAMES.items():
                pieces = [bert[f"encoder.layer.{layer}.{name}.{kind}"] for name in theirs]
                weights[f"layers.{layer}.{ours}.{kind}"] = torch.cat(pieces)
    return weights
