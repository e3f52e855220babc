"""Domain-adaptive completion of whole objects, and the source-only baselines on the same benchmark."""

from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab import ops
from partlab.data import ScanData, ShapeData
from partlab.data.scans import POINTS, ScanBatch, ScanCase
from partlab.errors import PartlabError
from partlab.inference.placement import samples
from partlab.nets import CompletionNetwork, Observation, Prediction
from partlab.nets.ppcc import PartDiscriminators
from partlab.shapes.frames import Frame
from partlab.shapes.sampling import subsample
from partlab.stages.base import Stage
from partlab.stages.losses import committed_loss, half_chamfer
from partlab.stages.scan_benchmark import place_scans, score_scans

EXISTENCE_WEIGHT = 0.02
MIN_EXISTING_SHARE = 0.005


def scan_distance(scan: Tensor, completion: Tensor, trusted: Tensor) -> Tensor:
    """The self-supervised loss: from each trusted scan point to the completion, so adding to a scan is free."""
    return ops.masked_mean(ops.nearest_distances(scan, completion), trusted).mean()


def adversarial_losses(discriminators: PartDiscriminators, synthetic: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The discriminators' loss, which reaches only them, and the generator's, which reaches only the features."""
    discriminator_loss = functional.softplus(-discriminators(synthetic.detach())).mean(0) + functional.softplus(
        discriminators(real.detach())
    ).mean(0)
    return discriminator_loss.sum(), functional.softplus(-discriminators(real, frozen=True)).mean(0).sum()


class AdaptiveStage(Stage):
    """Learns completion from CAD shapes, and adapts it to unlabelled scans.

    The weights are the paper's, divided by its Chamfer weight of 10⁴.

    Args:
        network: PPCC or a baseline.
        scan_weight: Weighs the distance from a real scan to its completion. 0 trains on the source alone.
        adversarial_weight: Weighs the per-part discriminators. 0 turns them off.
        dropped_share: The share of a scan's points with the smallest segmentation margin, which the filter drops.
        segmented_share: The share of CAD inputs that are split by the segmenter, not by their true labels.
    """

    MONITOR = ("cd_l1_half", "min")
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1.5e-3, "paper": 5e-4}
    DATA = ScanData

    def __init__(
        self,
        network: CompletionNetwork,
        scan_weight: float = 0.1,
        adversarial_weight: float = 1e-4,
        dropped_share: float = 0.05,
        segmented_share: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if network.reads_text:
            raise PartlabError(f"{type(network).__name__} needs prompts; train it under PromptedStage")
        if adversarial_weight and not network.reads_parts:
            raise PartlabError(f"{type(network).__name__} has no part features; set --model.adversarial_weight 0")
        self.hold(network)
        self.scan_weight = scan_weight
        self.adversarial_weight = adversarial_weight
        self.segmented_share = segmented_share
        self.pipeline.dropped_share = dropped_share
        self.discriminators = (
            PartDiscriminators(network.arguments["part_count"], network.dims.width) if adversarial_weight else None
        )

    def assemble(self, data: ShapeData, upstream: dict[str, Path]) -> None:
        super().assemble(data, upstream)
        self.pipeline.sample_points = POINTS
        self.pipeline.segmenter = self.borrow_segmenter(upstream, data)

    def trained(self) -> list[tuple[nn.Module, float]]:
        return super().trained() + ([] if self.discriminators is None else [(self.discriminators, self.lr)])

    def optimiser_settings(self) -> dict[str, Any]:
        return {**super().optimiser_settings(), "adversarial_weight above 0": self.discriminators is not None}

    def on_fit_start(self) -> None:
        """The segmenter is frozen, so the training scans are posed and labelled once."""
        self.data.points = count = self.pipeline.completer.dims.input_points
        if not (self.scan_weight or self.adversarial_weight):
            return
        scans = self.data.scan_cases(self.data.scans("train"))
        clouds = []
        labels = []
        for start in range(0, len(scans), self.data.batch_size):
            cases = [scans[i] for i in range(start, min(start + self.data.batch_size, len(scans)))]
            posed = subsample(samples(self.pipeline, place_scans(self.pipeline, cases)), count)
            clouds.append(posed.cpu())
            labels.append(self.pipeline.decompose(posed).to("cpu", torch.int8))
        self.data.posed = torch.cat(clouds), torch.cat(labels)

    def _part_losses(self, prediction: Prediction, batch: ScanBatch, frame: Frame) -> dict[str, Tensor]:
        assert prediction.parts is not None and prediction.labels is not None
        shares = batch.shares
        visible = prediction.parts.visible
        truth = frame.enter(batch.parts.flatten(1, 2))
        exists = shares >= MIN_EXISTING_SHARE
        terms = {}
        truth = truth.view_as(batch.parts).flatten(0, 1)
        for name, clouds in zip(("coarse_parts", "dense_parts"), prediction.parts.clouds, strict=True):
            distances = committed_loss(clouds.flatten(0, 1), truth, ~visible.flatten())
            terms[name] = ops.masked_mean(distances.view_as(exists), exists).mean()
        # Unseen parts stay out of this term, which would blur them again.
        both = prediction.points, frame.enter(batch.whole)
        marks = (visible.gather(1, labels.clamp(min=0)) for labels in (prediction.labels, batch.whole_labels))
        directed = (ops.nearest_distances(*pair) * mark for pair, mark in zip((both, both[::-1]), marks, strict=True))
        terms["whole"] = torch.stack([distances.mean() for distances in directed]).mean()
        existence = functional.binary_cross_entropy_with_logits(prediction.parts.existence, exists.float())
        share = -(shares * exists * prediction.parts.share.masked_fill(~exists, -1e4).log_softmax(-1)).sum(-1).mean()
        return terms | {"census": EXISTENCE_WEIGHT * (existence + share)}

    def losses(self, batch: ScanBatch) -> dict[str, Tensor]:
        count = len(batch.partial)
        labels = batch.labels
        if self.pipeline.completer.reads_parts and (segmented := round(self.segmented_share * count)):
            labels = torch.cat([self.pipeline.decompose(batch.partial[:segmented]), labels[segmented:]])
        seen, frame = self.pipeline.observe(batch.partial, labels=labels)
        seen.shares = batch.shares * (batch.shares >= MIN_EXISTING_SHARE)
        prediction = self.pipeline.completer(seen)
        if prediction.parts is not None:
            terms = self._part_losses(prediction, batch, frame)
        else:
            levels = {"whole": prediction.points, **{f"coarse_{i}": c for i, c in enumerate(prediction.coarser)}}
            terms = {name: half_chamfer(cloud, frame.enter(batch.whole)).mean() for name, cloud in levels.items()}
        if prediction.penalty is not None:
            terms["penalty"] = prediction.penalty
        if not len(batch.real):
            return terms
        real = self.pipeline.observe(batch.real, labels=batch.real_labels)[0]
        adapted = self.pipeline.completer(real)
        terms["scan"] = self.scan_weight * scan_distance(real.points, adapted.points, batch.real_labels >= 0)
        if self.discriminators is not None and prediction.parts is not None and adapted.parts is not None:
            # One optimiser serves both sides, since each of the two terms reaches only its own.
            discriminator_loss, generator_loss = adversarial_losses(
                self.discriminators, prediction.parts.features, adapted.parts.features
            )
            terms |= {
                "discriminators": self.adversarial_weight * discriminator_loss,
                "generator": self.adversarial_weight * generator_loss,
            }
        return terms

    def lesson(self, batch: ScanBatch) -> tuple[Observation, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        return seen, frame.enter(batch.whole)

    def score(self, cases: list[ScanCase]) -> tuple[Tensor, dict[str, Tensor]]:
        return score_scans(self.pipeline, cases, self.exhibits, self.fitting)
