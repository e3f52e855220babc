"""Contrastive pre-training: a part and its phrase learn to lie together."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from partlab.data import PartData
from partlab.data.parts import PartBatch
from partlab.losses.contrastive import info_nce
from partlab.nets import PartEmbedder
from partlab.protocols.base import as_batch
from partlab.protocols.benchmarks import PartRetrieval
from partlab.protocols.part_cases import PartCase
from partlab.protocols.retrieval import Embedder
from partlab.shapes.prompts import fitting_pairs
from partlab.stages.optimisation import Learner
from partlab.stages.text import TextStage
from partlab.views.pictures import draw_embeddings

log = logging.getLogger(__name__)


class ContrastiveStage(TextStage):
    """Trains the point encoder and fine-tunes the text encoder.

    Args:
        network: The point encoder with its projection heads.
        temperature: Divides the cosine similarities.
        text_lr: The text encoder's peak rate; by default 2e-5 at paper size and 3e-4 otherwise.
        plain_negatives: Take every other part of the batch as a negative, as the paper does, even if a phrase fits it.
    """

    MONITOR = ("retrieval_accuracy", "max")
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1e-3, "paper": 1e-3}

    def __init__(
        self,
        network: PartEmbedder,
        temperature: float = 0.1,
        text_lr: float | None = None,
        plain_negatives: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        self.temperature = temperature
        self.plain_negatives = plain_negatives
        self.text_lr = (2e-5 if self.size == "paper" else 3e-4) if text_lr is None else text_lr
        self._embeddings: dict[str, np.ndarray] = {}

    @classmethod
    def network_defaults(cls, arguments: Mapping[str, Any], data: Any) -> dict[str, Any]:
        return cls.text_width_default(arguments)

    def protocol(self, data: PartData, split: str, fitting: bool = False) -> PartRetrieval:
        return PartRetrieval.of(data, split)

    def prepare(self, data: PartData) -> None:
        self.use_text_encoder()

    def learners(self) -> list[Learner]:
        # A pre-trained text encoder needs nudging, not Muon's full-rank steps.
        text = self.pipeline.text
        return super().learners() + ([] if text is None else [Learner(text, self.text_lr, muon=False)])

    def on_fit_start(self) -> None:
        if self.step_kind != "plain" and self.trainer.world_size > 1:
            log.info("Pre-training exchanges negatives within a step, so on several devices it takes the plain step")
            self.step_kind = "plain"

    def optimiser_settings(self) -> dict[str, Any]:
        return {**super().optimiser_settings(), "text_lr": self.text_lr}

    def embed_parts(self, part: Tensor, rest: Tensor) -> Tensor:
        """A part is seen in the frame of the rest of its shape, which its size words are relative to."""
        return self.network.embed_parts(self.pipeline.frame_of(rest).enter(part))

    def embed_phrases(self, tokens: Tensor) -> Tensor:
        assert self.pipeline.text is not None
        return self.network.embed_phrases(*self.pipeline.text(tokens.to(self.device)))

    def _from_all_processes(self, rows: Tensor) -> Tensor:
        if self.processes == 1:
            return rows
        gathered: Any = self.all_gather(rows, sync_grads=rows.requires_grad)
        return gathered.flatten(0, 1)

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        phrases = self._from_all_processes(self.embed_phrases(batch.prompts.text))
        parts = self._from_all_processes(self.embed_parts(batch.missing, batch.partial))
        fits = fitting_pairs(*map(self._from_all_processes, (batch.prompts.claims, batch.prompts.facts)))
        if self.plain_negatives:
            fits = torch.zeros_like(fits)
        with torch.autocast(self.device.type, enabled=False):
            return {"info_nce": info_nce(phrases @ parts.T / self.temperature, fits)}

    def _embed_cases(self, cases: Sequence[PartCase]) -> tuple[Tensor, Tensor]:
        assert self.pipeline.text is not None
        phrases = self.embed_phrases(self.pipeline.text.tokenise([case.prompt for case in cases]))
        missing = as_batch(case.missing for case in cases).to(self.device)
        return phrases, self.embed_parts(missing, as_batch(case.input for case in cases).to(self.device))

    def method(self) -> Embedder:
        return self._embed_cases

    @torch.no_grad()
    def _embed_validation_parts(self, title: str) -> list[int]:
        """Keep their embeddings for the plot, and return their part numbers."""
        batches = [[case for _, case in batch] for batch in self.data.val_dataloader()]
        self._embeddings[title] = torch.cat([self._embed_cases(batch)[1] for batch in batches]).cpu().numpy()
        return [case.parts[0] for batch in batches for case in batch]

    def on_train_start(self) -> None:
        super().on_train_start()
        if self.global_step == 0 and self.trainer.is_global_zero:
            self._embed_validation_parts("before pre-training")

    def finish(self, folder: Path) -> None:
        parts = self._embed_validation_parts("after pre-training")
        draw_embeddings(self._embeddings, np.array(parts), self.pipeline.category.part_names, folder / "embeddings.png")
