"""Prompt-guided completion of missing parts, and the text-free baselines on the same benchmark."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from partlab.data import ShapeData
from partlab.data.parts import PART_POINTS, PartBatch, PartCase
from partlab.errors import PartlabError
from partlab.nets import CompletionNetwork, Observation
from partlab.shapes.sampling import subsample
from partlab.stages.losses import half_chamfer, matched_loss, transport_distance
from partlab.stages.part_benchmark import score_parts
from partlab.stages.worded import WordedStage

# Against a prompt that the true part contradicts, that part is only a loose guide.
CONTRARY_WEIGHT = 0.4


class PromptedStage(WordedStage):
    """Trains a network to add what an input lacks.

    Args:
        network: P2M2-Net or a baseline.
        pretrained: Start both encoders from ``upstream.pretrain``. Ablation A turns this off.
        target: Compare the new points with the missing ``part``, or, as PoinTr does, input and new points with the
            ``whole`` shape.
        obedience_weight: Weighs a hinge that pushes each named attribute past its word's threshold. 0 is the paper.
        matching: Use optimal transport, which spreads points evenly, beside Chamfer. The paper does not.
    """

    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1.5e-3, "paper": 5e-4}

    def __init__(
        self,
        network: CompletionNetwork,
        pretrained: bool = True,
        target: Literal["part", "whole"] = "part",
        obedience_weight: float = 0.02,
        matching: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if network.reads_parts:
            raise PartlabError(f"{type(network).__name__} completes whole objects; train it under AdaptiveStage")
        self.hold(network)
        self.matching = matching
        # The best checkpoint is the best at what the network is trained for.
        self.MONITOR = (f"{target}_cd_l2", "min")
        self.pretrained = pretrained and network.reads_text
        self.target = target
        self.obedience_weight = obedience_weight if network.reads_text else 0.0

    def assemble(self, data: ShapeData, upstream: dict[str, Path]) -> None:
        super().assemble(data, upstream)
        pipeline = self.pipeline
        network = self.pipeline.network
        assert isinstance(network, CompletionNetwork)
        pipeline.sample_points = PART_POINTS
        pipeline.segmenter = self.borrow_segmenter(upstream, data)
        if self.pretrained:
            source: Any = self.borrow(upstream, "pretrain", data)
            try:
                network.get_submodule("encoder").load_state_dict(source.network.encoder.state_dict())
            except (RuntimeError, AttributeError) as error:
                raise PartlabError(
                    f"upstream.pretrain ({upstream['pretrain']}) is not a pre-training run of this network's size; "
                    "name one with the same size and dims"
                ) from error
            pipeline.text = source.text
        elif network.reads_text:
            pipeline.text = self.fresh_text_encoder()
        if network.reads_text:
            self.check_text_width()

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        assert self.pipeline.network is not None
        seen, frame = self.pipeline.observe(batch.partial, batch.wording.text)
        prediction = self.pipeline.network(seen)
        weights = torch.where(batch.wording.truthful | (self.pipeline.text is None), 1, CONTRARY_WEIGHT)

        def distance(cloud: Tensor, compare: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
            cloud = frame.leave(cloud)
            if self.target == "whole":
                return half_chamfer(torch.cat([cloud, subsample(batch.partial, cloud.shape[1])], 1), batch.whole).mean()
            return (weights * compare(cloud, batch.missing)).mean()

        coarse, dense = (transport_distance, matched_loss) if self.matching else (half_chamfer, half_chamfer)
        terms = {"dense": distance(prediction.points, dense)}
        terms |= {f"coarse_{level}": distance(cloud, coarse) for level, cloud in enumerate(prediction.coarser)}
        if prediction.penalty is not None:
            terms["penalty"] = prediction.penalty
        if self.obedience_weight:
            asked = (batch.rest_extent, batch.wording.part.clamp(min=0), batch.wording.named)
            terms["obedience"] = self.obedience_weight * self.disobedience(frame.leave(prediction.points), *asked)
        return terms

    def lesson(self, batch: PartBatch) -> tuple[Observation, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        return seen, frame.enter(batch.missing if self.target == "part" else batch.whole)

    def score(self, case: PartCase) -> tuple[Tensor, dict[str, Tensor]]:
        return case.number, score_parts(self.pipeline, self.data, case, self.exhibits, self.fitting)
