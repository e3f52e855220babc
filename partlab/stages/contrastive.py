"""Contrastive pre-training: a part and its phrase learn to lie together."""

import logging
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from partlab.data import ShapeData
from partlab.data.parts import PartBatch, PartCase
from partlab.nets import PartEmbedder
from partlab.stages.worded import WordedStage
from partlab.views.pictures import draw_embeddings

log = logging.getLogger(__name__)


def fitting_pairs(claims: Tensor, facts: Tensor) -> Tensor:
    """(T, S): whether each phrase is true of each part, or is the very phrase written for it."""
    agree = (claims[:, None] == facts[None]) | (claims[:, None] == 0)
    return agree[..., :-1].all(-1) | agree[..., -1]


def info_nce(logits: Tensor, fits: Tensor) -> Tensor:
    """Symmetric InfoNCE on the diagonal, in which other pairs that fit are not negatives."""
    others = fits & ~torch.eye(len(fits), dtype=torch.bool, device=fits.device)
    logits = logits.masked_fill(others, -torch.inf)
    return -(logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()).mean() / 2


class ContrastiveStage(WordedStage):
    """Trains the point encoder and fine-tunes the text encoder.

    Args:
        network: The point encoder with its projection heads.
        temperature: Divides the cosine similarities.
        text_lr: The text encoder's peak rate; by default 2e-5 at paper size and 3e-4 otherwise.
    """

    MONITOR = ("retrieval_accuracy", "max")
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1e-3, "paper": 1e-3}

    def __init__(
        self, network: PartEmbedder, temperature: float = 0.1, text_lr: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.hold(network)
        self.temperature = temperature
        self.text_lr = (2e-5 if self.size == "paper" else 3e-4) if text_lr is None else text_lr
        self._untrained: Tensor | None = None

    def assemble(self, data: ShapeData, upstream: dict[str, Path]) -> None:
        super().assemble(data, upstream)
        self.pipeline.text = self.fresh_text_encoder()
        self.check_text_width()

    def trained(self) -> list[tuple[nn.Module, float]]:
        return super().trained() + ([] if self.pipeline.text is None else [(self.pipeline.text, self.text_lr)])

    def on_fit_start(self) -> None:
        if self.step_kind != "plain" and self.trainer.world_size > 1:
            log.info("Pre-training exchanges negatives within a step, so on several devices it takes the plain step")
            self.step_kind = "plain"

    def optimiser_settings(self) -> dict[str, Any]:
        return {**super().optimiser_settings(), "text_lr": self.text_lr}

    def embed_parts(self, batch: PartBatch) -> Tensor:
        """A part is seen in the frame of the rest of its shape, which its size words are relative to."""
        assert isinstance(self.pipeline.network, PartEmbedder)
        return self.pipeline.network.embed_parts(self.pipeline.frame_of(batch.partial).enter(batch.missing))

    def embed_phrases(self, tokens: Tensor) -> Tensor:
        assert isinstance(self.pipeline.network, PartEmbedder) and self.pipeline.text is not None
        return self.pipeline.network.embed_phrases(*self.pipeline.text(tokens.to(self.device)))

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        own = (
            self.embed_phrases(batch.wording.text),
            self.embed_parts(batch),
            batch.wording.claims,
            batch.wording.facts,
        )
        # Negatives span all processes.
        if self.processes > 1:
            own = tuple(self.all_gather(x, sync_grads=x.requires_grad).flatten(0, 1) for x in own)  # type: ignore
        phrases, parts, claims, facts = own
        with torch.autocast(self.device.type, enabled=False):
            return {"info_nce": info_nce(phrases @ parts.T / self.temperature, fitting_pairs(claims, facts))}

    def score(self, case: PartCase) -> tuple[Tensor, dict[str, Tensor]]:
        """Retrieval needs all cases at once, so the columns are the embeddings themselves."""
        assert self.pipeline.text is not None
        wording = case.batch.wording
        tables = {
            "phrase": self.embed_phrases(self.pipeline.text.tokenise(wording.text)),
            "part": self.embed_parts(case.batch),
            # Columns are float32, which holds 24 bits of a hash.
            "claims": wording.claims.fmod(2**24),
            "facts": wording.facts.fmod(2**24),
        }
        return case.number, {
            f"{name} {i}": column for name, table in tables.items() for i, column in enumerate(table.T)
        }

    def summarise(self, columns: dict[str, Tensor]) -> dict[str, float]:
        phrases, parts, claims, facts = (
            torch.stack([column for name, column in columns.items() if name.startswith(table)], 1)
            for table in ("phrase", "part", "claims", "facts")
        )
        fits = fitting_pairs(claims, facts).double()
        similarity = phrases @ parts.T
        found = fits.gather(1, similarity.argmax(1, keepdim=True))[:, 0]
        self.columns = {"number": self.columns["number"], "retrieval_accuracy": found}
        return {
            "retrieval_accuracy": float(found.mean()),
            "retrieval_accuracy_part_to_phrase": float(fits.gather(0, similarity.argmax(0, keepdim=True)).mean()),
            "retrieval_chance": float(fits.mean()),
        }

    @torch.no_grad()
    def _embed_validation_parts(self) -> tuple[Tensor, Tensor]:
        batches = [self.transfer_batch_to_device(case.batch, self.device, 0) for case in self.data.val_dataloader()]
        return torch.cat([self.embed_parts(batch) for batch in batches]).cpu(), torch.cat(
            [b.wording.part for b in batches]
        ).cpu()

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.global_step == 0 and self.trainer.is_global_zero:
            self._untrained = self._embed_validation_parts()[0]

    def finish(self, folder: Path) -> None:
        embeddings, parts = self._embed_validation_parts()
        spaces = {"before pre-training": self._untrained, "after pre-training": embeddings}
        shown = {title: space.numpy() for title, space in spaces.items() if space is not None}
        draw_embeddings(shown, parts.numpy(), self.pipeline.category.part_names, folder / "embeddings.png")
