"""Domain-adaptive completion of whole objects, and the source-only baselines on the same benchmark."""

from typing import Any

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.data.scans import ScanBatch
from partlab.errors import PartlabError
from partlab.losses import Chamfer, CloudLoss, CommittedLoss
from partlab.losses.adversarial import adversarial_losses, discriminator_accuracy
from partlab.losses.chamfer import scan_distance
from partlab.losses.parts import MIN_EXISTING_SHARE, existence_loss
from partlab.nets import CompletionNetwork, Prediction
from partlab.nets.ppcc import PartDiscriminators
from partlab.shapes.frames import Frame
from partlab.stages.completion import cloud_terms, network_terms
from partlab.stages.optimisation import Learner
from partlab.stages.scans import ScanStage


class AdaptiveStage(ScanStage):
    """Learns completion from CAD shapes, and adapts it to unlabelled scans.

    The weights are the paper's, divided by its Chamfer weight of 10⁴.

    Args:
        network: PPCC, a baseline, or your own.
        scan_weight: Weighs the distance from a real scan to its completion. 0 trains on the source alone.
        adversarial_weight: Weighs the per-part discriminators. 0 turns them off.
        dropped_share: The share of a scan's points with the smallest segmentation margin, which the filter drops.
        segmented_share: The share of CAD inputs that are split by the segmenter, not by their true labels.
        loss: The loss on the whole output. By default CD-L1 half; for a network with parts, over the visible ones.
        part_loss: For a network with parts, the loss on each; by default the committed loss with its defaults.
        coarse_weight: Weighs each coarser cloud.
        existence_weight: Weighs the guesses of which parts exist, and of their shares of the surface.
        sum_parts: Add up the losses of the parts, as the paper does, in place of taking their mean.
    """

    def __init__(
        self,
        network: CompletionNetwork,
        scan_weight: float = 0.1,
        adversarial_weight: float = 1e-4,
        dropped_share: float = 0.05,
        segmented_share: float = 0.5,
        loss: CloudLoss | None = None,
        part_loss: CommittedLoss | CloudLoss | None = None,
        coarse_weight: float = 1.0,
        existence_weight: float = 0.02,
        sum_parts: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        name = type(network).__name__
        if network.reads_text:
            raise PartlabError(f"{name} needs prompts; train it under PromptedStage")
        if adversarial_weight and not network.reads_parts:
            raise PartlabError(f"{name} has no part features; set --model.adversarial_weight 0")
        if part_loss and not network.reads_parts:
            raise PartlabError(f"{name} has no parts; give --model.loss in place of --model.part_loss")
        self.scan_weight = scan_weight
        self.adversarial_weight = adversarial_weight
        self.pipeline.dropped_share = dropped_share
        self.segmented_share = segmented_share
        self.loss = loss
        self.part_loss = part_loss or CommittedLoss()
        self.coarse_weight = coarse_weight
        self.existence_weight = existence_weight
        self.sum_parts = sum_parts
        self.accuracy = nn.Buffer(torch.zeros(()), persistent=False)
        self.chamfer = Chamfer()
        self.discriminators = None
        if adversarial_weight:
            self.discriminators = PartDiscriminators(network.arguments["part_count"], network.dims.width)

    def learners(self) -> list[Learner]:
        return super().learners() + ([] if self.discriminators is None else [Learner(self.discriminators, self.lr)])

    def optimiser_settings(self) -> dict[str, Any]:
        return {**super().optimiser_settings(), "adversarial_weight above 0": self.discriminators is not None}

    @property
    def adapts(self) -> bool:
        return bool(self.scan_weight or self.adversarial_weight)

    def _part_distances(self, clouds: Tensor, truth: Tensor, visible: Tensor) -> Tensor:
        """(B, P) losses of (B, P, n, 3) parts."""
        if isinstance(self.part_loss, CloudLoss):
            return self.part_loss.weighted(clouds.flatten(0, 1), truth.flatten(0, 1)).view_as(visible)
        return self.part_loss(clouds.flatten(0, 1), truth.flatten(0, 1), ~visible.flatten()).view_as(visible)

    def _part_terms(self, prediction: Prediction, batch: ScanBatch, frame: Frame) -> dict[str, Tensor]:
        parts = prediction.parts
        assert parts is not None and prediction.labels is not None
        exists = batch.shares >= MIN_EXISTING_SHARE
        true_parts = frame.enter(batch.parts.flatten(1, 2)).view_as(batch.parts)
        count = exists.sum(-1) if self.sum_parts else 1
        coarse, dense = (
            (count * ops.masked_mean(self._part_distances(clouds, true_parts, parts.visible), exists)).mean()
            for clouds in parts.clouds
        )
        whole = frame.enter(batch.whole)
        if self.loss is not None:
            on_whole = self.loss.weighted(prediction.points, whole).mean()
        else:
            # Unseen parts stay out of this term, which would blur them again.
            to_truth, to_prediction = ops.two_way_distances(prediction.points, whole)
            to_truth = to_truth * parts.visible.gather(1, prediction.labels.clamp(min=0))
            to_prediction = to_prediction * parts.visible.gather(1, batch.whole_labels.clamp(min=0))
            on_whole = (to_truth.mean() + to_prediction.mean()) / 2
        terms = {
            "coarse_parts": self.coarse_weight * coarse,
            "dense_parts": dense,
            "whole": on_whole,
            "existence": self.existence_weight * existence_loss(parts.existence, parts.share, batch.shares),
        }
        return terms | network_terms(prediction, whole)

    def _adaptation_terms(self, synthetic: Prediction, rows: Tensor) -> dict[str, Tensor]:
        seen = self.real_scans(rows)
        real = self.network(seen)
        terms = {"scan": self.scan_weight * scan_distance(seen.points, real.points, self.posed_labels[rows] >= 0)}
        if self.discriminators is not None and synthetic.parts is not None:
            # One optimiser serves both sides, since each of the two terms reaches only its own.
            features = (synthetic.parts.features, real.parts.features)
            both = adversarial_losses(self.discriminators, *features)
            self.accuracy.copy_(discriminator_accuracy(self.discriminators, *features))
            terms["discriminators"], terms["generator"] = (self.adversarial_weight * term for term in both)
        return terms

    def losses(self, batch: ScanBatch) -> dict[str, Tensor]:
        labels = batch.labels
        if self.network.reads_parts and (segmented := round(self.segmented_share * len(labels))):
            labels = torch.cat([self.pipeline.decompose(batch.partial[:segmented]), labels[segmented:]])
        seen, frame = self.pipeline.observe(batch.partial, labels=labels)
        seen.shares = batch.shares * (batch.shares >= MIN_EXISTING_SHARE)
        prediction = self.network(seen)
        if prediction.parts is not None:
            terms = self._part_terms(prediction, batch, frame)
        else:
            loss = self.loss or self.chamfer
            terms = cloud_terms(prediction, frame.enter(batch.whole), loss, loss, self.coarse_weight)
        if self.adapts and len(batch.scan_rows):
            terms |= self._adaptation_terms(prediction, batch.scan_rows)
        return terms

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        loss = super().training_step(batch, batch_idx)
        if self.discriminators is not None and self.data.scan_ratio > 0:
            self.log("train/discriminator_accuracy", self.accuracy.clone(), batch_size=1)
        return loss
