"""Prompt-guided completion of missing parts, and the text-free baselines on the same benchmark."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, cast

import torch
from torch import Tensor

from partlab.data import PartData
from partlab.data.parts import PartBatch
from partlab.errors import PartlabError
from partlab.inference.pipeline import Pipeline
from partlab.losses import Chamfer, CloudLoss, HeightAlignedChamfer, Sinkhorn, SlicedWasserstein, Sum
from partlab.losses.parts import ObedienceHinge
from partlab.nets import CompletionNetwork, Observation, PartEmbedder, TextEncoder
from partlab.protocols.methods import Answer, PipelineMethod, Request
from partlab.protocols.part_cases import PartCase, bare_prompt
from partlab.shapes.prompts import named_parts
from partlab.shapes.sampling import subsample
from partlab.stages.completion import network_terms
from partlab.stages.removal import RemovalStage
from partlab.stages.text import TextStage


class _BarePromptMethod(PipelineMethod):
    """Is told which parts a case lacks, whatever the request says."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(pipeline)
        self.takes_prompts = False

    def answer(self, requests: Sequence[Request], count: int, hedge: bool) -> list[Answer]:
        category = self.pipeline.category
        told = [r._replace(prompt=bare_prompt(category, cast(PartCase, r.case).parts)) for r in requests]
        return super().answer(told, count, hedge)


class PromptedStage(TextStage, RemovalStage):
    """Trains a network to add what an input lacks.

    Args:
        network: P2M2-Net, a baseline, or your own.
        pretrained: Start both encoders from ``upstream.pretrain``. Ablation A turns this off.
        target: Compare the new points with the missing ``part``, or, as PoinTr does, input and new points with the
            ``whole`` shape.
        matching: For a part, use optimal transport, which spreads points evenly, beside Chamfer. The paper does not.
        loss: The loss on the new points, in place of the one that ``matching`` chooses.
        coarse_loss: The same for the coarser clouds; by default ``loss``, if that is given.
        coarse_weight: Weighs each coarser cloud.
        sliced_weight: With ``matching``, weighs the sliced Wasserstein distance.
        obedience_weight: Weighs a hinge that pushes each named attribute past its word's threshold. 0 is the paper.
        contrary_weight: Weighs the true part against a prompt that it contradicts, where it is only a loose guide.
        plain_negatives: Pre-train with the paper's negatives: every other part of a batch, even if a phrase fits it.
        bare_prompts: The control: train and score with the names of the missing parts as the only prompt.
    """

    def __init__(
        self,
        network: CompletionNetwork,
        pretrained: bool = True,
        target: Literal["part", "whole"] = "part",
        matching: bool = True,
        loss: CloudLoss | None = None,
        coarse_loss: CloudLoss | None = None,
        coarse_weight: float = 1.0,
        sliced_weight: float = 1.0,
        obedience_weight: float = 0.02,
        contrary_weight: float = 0.4,
        plain_negatives: bool = False,
        bare_prompts: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        if network.reads_parts:
            raise PartlabError(f"{type(network).__name__} completes whole objects; train it under AdaptiveStage")
        if self.text_encoder and not network.reads_text:
            raise PartlabError(f"{type(network).__name__} reads no text; leave out --model.text_encoder")
        if bare_prompts and not network.reads_text:
            raise PartlabError(f"{type(network).__name__} reads no text; leave out --model.bare_prompts")
        self.bare_prompts = bare_prompts
        self.plain_negatives = plain_negatives
        reads_descriptions = network.reads_text and not bare_prompts
        # The best checkpoint is the best at what the network is trained for.
        self.MONITOR = (f"{target}_cd_l2", "min")
        self.pretrained = pretrained and network.reads_text
        self.target = target
        matching = matching and target == "part"
        matched = Sum([HeightAlignedChamfer(), SlicedWasserstein(weight=sliced_weight)])
        self.loss = loss or (matched if matching else Chamfer())
        self.coarse_loss = coarse_loss or loss or (Sinkhorn() if matching else Chamfer())
        self.coarse_weight = coarse_weight
        self.obedience_weight = obedience_weight if reads_descriptions else 0.0
        self.contrary_weight = contrary_weight if reads_descriptions and target == "part" else 1.0

    @classmethod
    def network_defaults(cls, arguments: Mapping[str, Any], data: Any) -> dict[str, Any]:
        return super().network_defaults(arguments, data) | cls.text_width_default(arguments)

    def method(self) -> PipelineMethod:
        return _BarePromptMethod(self.pipeline) if self.bare_prompts else super().method()

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        if self.bare_prompts and self.trainer.training:
            (*shapes, prompts), seed = batch
            category = self.data.category
            rows = zip(prompts.part.tolist(), prompts.text, strict=True)
            texts = [bare_prompt(category, [part] if part >= 0 else named_parts(category, text)) for part, text in rows]
            batch = (*shapes, prompts._replace(text=texts)), seed
        return super().on_before_batch_transfer(batch, dataloader_idx)

    def about(self) -> dict[str, Any]:
        about = super().about()
        if self.bare_prompts:
            # So `complete` leaves descriptions out, with a warning.
            for known in about["phrases"].values():
                known |= {"pairs": [], "styles": [], "texts": []}
        return about

    def upstream_options(self, role: str) -> dict[str, Any]:
        if role != "pretrain":
            return {}
        return {
            "model.network.dims": self.network.dims_for(PartEmbedder),
            "model.text_encoder": self.text_encoder,
            "model.plain_negatives": self.plain_negatives or None,
        }

    def roles_from_initial(self, data: Any) -> set[str]:
        replaces_pretraining = not self.network.reads_text or self.initial_text(TextEncoder) is not None
        return super().roles_from_initial(data) | ({"pretrain"} if self.initial and replaces_pretraining else set())

    def _start_from_pretraining(self, data: PartData) -> None:
        source = self.borrow("pretrain")
        run = f"upstream.pretrain ({self.upstream['pretrain']})"
        if source.pipeline.category.part_names != data.category.part_names:
            raise PartlabError(
                f"{run} knows the parts {source.pipeline.category.part_names}; name one of this category"
            )
        if self.text_encoder and source.about.get("text_encoder", self.text_encoder) != self.text_encoder:
            raise PartlabError(f"{run} has another text encoder; leave out --model.text_encoder, or name another run")
        try:
            encoder = source.pipeline.get_submodule("network.encoder")
            self.network.get_submodule("encoder").load_state_dict(encoder.state_dict())
        except (RuntimeError, AttributeError) as error:
            raise PartlabError(
                f"{run} has no encoder that fits this network's; name a pre-training run of the same size and dims, "
                "or set --model.pretrained false and --upstream.pretrain null"
            ) from error
        self.use_text_encoder(source.pipeline.text)

    def prepare(self, data: PartData) -> None:
        super().prepare(data)
        if self.pretrained and "pretrain" not in self.roles_from_initial(data) - self.upstream.keys():
            self._start_from_pretraining(data)
        elif self.network.reads_text:
            self.use_text_encoder()

    def needs_role(self, role: str) -> bool:
        return role != "pretrain" or self.pretrained

    def on_fit_start(self) -> None:
        self.obedience_hinge = ObedienceHinge(self.data.category, self.data.thresholds).to(self.device)

    def _distance(self, loss: CloudLoss, cloud: Tensor, batch: PartBatch) -> Tensor:
        if self.target == "whole":
            return loss.weighted(torch.cat([cloud, subsample(batch.partial, cloud.shape[1])], 1), batch.whole).mean()
        weights = torch.where(batch.prompts.truthful, 1, self.contrary_weight)
        return (weights * loss.weighted(cloud, batch.missing)).mean()

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial, batch.prompts.text)
        prediction = self.network(seen)
        points = frame.leave(prediction.points)
        terms = {"dense": self._distance(self.loss, points, batch)}
        for level, cloud in enumerate(prediction.coarser):
            terms[f"coarse_{level}"] = self.coarse_weight * self._distance(self.coarse_loss, frame.leave(cloud), batch)
        terms |= network_terms(prediction, frame.enter(batch.missing if self.target == "part" else batch.whole))
        if self.obedience_weight:
            parts = batch.prompts.part.clamp(min=0)
            shortfall = self.obedience_hinge(points, batch.rest_extent, parts, batch.prompts.named)
            terms["obedience"] = self.obedience_weight * shortfall
        return terms

    def training_pair(self, batch: PartBatch) -> tuple[Observation, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        return seen, frame.enter(batch.missing if self.target == "part" else batch.whole)
