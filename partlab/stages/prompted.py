"""Prompt-guided completion of missing parts, and the text-free baselines on the same benchmark."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from partlab import ops
from partlab.data import ShapeData
from partlab.data.parts import PART_POINTS, SCORE_SCALE, PartBatch, PartCase
from partlab.errors import PartlabError
from partlab.inference.placement import place, samples, survey
from partlab.metrics import cloud_scores
from partlab.metrics.obedience import obedience
from partlab.nets import CompletionNetwork
from partlab.shapes.attributes import measure
from partlab.shapes.prompts import phrase
from partlab.shapes.sampling import thin
from partlab.shapes.vocabulary import HELD_OUT
from partlab.stages.base import SHOWN_CASES
from partlab.stages.losses import half_chamfer, matched_loss, transport_distance
from partlab.stages.worded import WordedStage
from partlab.views.pictures import completion_panel

REPORTED = ("cd_l2", "cd_l1_half", "ucd_l1_pred_to_gt", "ucd_l1_gt_to_pred", "fscore_0.01")
# Against a prompt that the true part contradicts, that part is only a loose guide.
CONTRARY_WEIGHT = 0.4
REQUESTS_AT_ONCE = 64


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

    MONITOR = ("part_cd_l2", "min")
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
        self.pretrained, self.target = pretrained and network.reads_text, target
        self.obedience_weight = obedience_weight if network.reads_text else 0.0

    def assemble(self, data: ShapeData, upstream: dict[str, Path]) -> None:
        super().assemble(data, upstream)
        pipeline, network = self.pipeline, self.pipeline.network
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

    def on_fit_start(self) -> None:
        thresholds = self.data.thresholds
        limits = torch.stack([thresholds.low, thresholds.high], -1)
        self.limits = nn.Buffer(limits.to(self.device), persistent=False)
        self.normals = nn.Buffer(
            torch.tensor([p.normal for p in self.data.category.parts]).to(self.device), persistent=False
        )

    def disobedience(self, generated: Tensor, batch: PartBatch) -> Tensor:
        """How far the named attributes fall short of their words, in widths of the band between the words."""
        part, named = batch.wording.part.clamp(min=0), batch.wording.named
        values = measure(generated, batch.rest_extent, self.normals[part])
        low, high = self.limits[part].unbind(-1)
        shortfall = (named * (torch.where(named > 0, high, low) - values) / (high - low)).relu()
        return ops.masked_mean(shortfall.log1p(), named != 0).mean()

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        assert self.pipeline.network is not None
        seen, frame = self.pipeline.observe(batch.partial, batch.wording.text)
        prediction = self.pipeline.network(seen)
        weights = torch.where(batch.wording.truthful | (self.pipeline.text is None), 1, CONTRARY_WEIGHT)

        def distance(cloud: Tensor, compare: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
            cloud = frame.leave(cloud)
            if self.target == "whole":
                return half_chamfer(torch.cat([cloud, thin(batch.partial, cloud.shape[1])], 1), batch.whole).mean()
            return (weights * compare(cloud, batch.missing)).mean()

        coarse, dense = (transport_distance, matched_loss) if self.matching else (half_chamfer, half_chamfer)
        terms = {"dense": distance(prediction.points, dense)}
        terms |= {f"coarse_{level}": distance(cloud, coarse) for level, cloud in enumerate(prediction.coarser)}
        if self.obedience_weight:
            terms["obedience"] = self.obedience_weight * self.disobedience(frame.leave(prediction.points), batch)
        return terms

    def score(self, case: PartCase) -> tuple[Tensor, dict[str, Tensor]]:
        batch, pipeline = case.batch, self.pipeline
        # The path of `complete`, so that a user's file gives what is scored here.
        placements = place(pipeline, [survey(cloud) for cloud in batch.partial.cpu().numpy()], "y", "+z")
        placed = samples(pipeline, placements)

        def complete(rows: Tensor, prompts: list[str]) -> Tensor:
            chunks = range(0, len(rows), REQUESTS_AT_ONCE)
            found = [
                pipeline(placed[rows[i : i + REQUESTS_AT_ONCE]], prompts[i : i + REQUESTS_AT_ONCE]).points
                for i in chunks
            ]
            clouds = zip(rows.tolist(), torch.cat(found).cpu().numpy(), strict=True)
            return torch.from_numpy(np.stack([placements[row].leave(cloud) for row, cloud in clouds])).to(placed)

        def compare(
            name: str, prediction: Tensor, truth: Tensor, names: tuple[str, ...] = REPORTED
        ) -> dict[str, Tensor]:
            scores = cloud_scores(prediction * SCORE_SCALE, truth * SCORE_SCALE)
            return {f"{name}_{score}": scores[score] for score in names}

        def with_input(cloud: Tensor) -> Tensor:
            return torch.cat([batch.partial, cloud], 1)

        everything, prompts = torch.arange(len(placed), device=self.device), list(batch.wording.text)
        generated = complete(everything, prompts)
        for row in range(min(len(placed), SHOWN_CASES - len(self.panels))):
            clouds = batch.partial[row].cpu().numpy(), generated[row].cpu().numpy()
            self.panels.append(completion_panel(*clouds, int(batch.wording.part[row]), prompts[row]))
        scores = compare("part", generated, batch.missing) | compare("whole", with_input(generated), batch.whole)
        if self.fitting:
            return case.number, scores
        headline, mirrored = ("cd_l2", "fscore_0.01"), batch.partial * batch.partial.new_tensor([-1, 1, 1])
        scores |= compare("input/whole", batch.partial, batch.whole, headline)
        scores |= compare("mirrored/whole", with_input(mirrored), batch.whole, headline)
        scores |= compare("floor/whole", with_input(case.resampled), batch.whole, headline)
        scores |= compare("floor/part", case.resampled, batch.missing, headline)
        if pipeline.text is not None:
            bare = [phrase(pipeline.category.parts[part]) for part in batch.wording.part.tolist()]
            scores |= compare("bare/part", complete(everything, bare), batch.missing, headline)
            seeds = (batch.partial[:, 0, 0].cpu().view(torch.int32)).tolist()
            asking = (
                complete,
                pipeline.category,
                self.data.thresholds,
                batch.wording.part,
                batch.rest_extent,
                seeds,
            )
            tables = (*obedience(*asking), obedience(*asking, reword=HELD_OUT.__getitem__)[0])
            for name, table in zip(("obedience", "obedience_shuffled", "obedience_held_out"), tables, strict=True):
                scores |= {f"{name}/{pair}": column for pair, column in table.items()}
        return case.number, scores

    def summarise(self, columns: dict[str, Tensor]) -> dict[str, float]:
        summary = super().summarise(columns)
        for name in ("obedience", "obedience_shuffled", "obedience_held_out"):
            if pairs := [value for key, value in summary.items() if key.startswith(f"{name}/")]:
                summary[name] = sum(pairs) / len(pairs)
        return summary
