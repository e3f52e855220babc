"""Domain-adaptive completion of whole objects, and the source-only baselines on the same benchmark."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.data import ScanData, sensor
from partlab.data.scans import ScanBatch
from partlab.data.simulated import SCAN_POINTS
from partlab.errors import PartlabError
from partlab.inference.placement import samples
from partlab.losses import Chamfer, CloudLoss, CommittedLoss
from partlab.losses.adversarial import adversarial_losses
from partlab.losses.chamfer import scan_distance
from partlab.losses.parts import MIN_EXISTING_SHARE, existence_loss
from partlab.nets import CompletionNetwork, Observation, Prediction
from partlab.nets.ppcc import PartDiscriminators
from partlab.protocols.benchmarks import ScanCompletion
from partlab.protocols.methods import place_cases
from partlab.protocols.scans import scan_cases
from partlab.shapes.frames import Frame
from partlab.shapes.sampling import subsample
from partlab.shapes.signatures import recognised
from partlab.stages.completion import CompletionStage, cloud_terms
from partlab.stages.optimisation import Learner

log = logging.getLogger(__name__)


class AdaptiveStage(CompletionStage):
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
    """

    MONITOR = ("cd_l1_half", "min")
    DATA = ScanData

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
        self.chamfer = Chamfer()
        self.discriminators = None
        if adversarial_weight:
            self.discriminators = PartDiscriminators(network.arguments["part_count"], network.dims.width)

    @classmethod
    def network_defaults(cls, arguments: Mapping[str, Any], data: Any) -> dict[str, Any]:
        return {"output_points": ScanCompletion.POINTS}

    def protocol(self, data: ScanData, split: str, fitting: bool = False) -> ScanCompletion:
        """The best checkpoint is chosen without the target's ground truth."""
        return ScanCompletion.of(data, split, simulated=fitting)

    def prepare(self, data: ScanData) -> None:
        self.pipeline.sample_points = SCAN_POINTS
        segmenter = self.carry_segmenter(data)
        targets = zip(data.scan_sources, data.scans("train").sources, strict=False)
        if paired := [source.path for source, scans in targets if not source.simulate and any(scans.complete_sizes)]:
            log.info("%s: this stage learns nothing from complete counterparts; the *_pairs recipes do", paired[0])
        if not data.scan_sources and recognised(data.scans("train").signatures(), segmenter.trained_shapes).any():
            log.warning(
                "This segmenter was trained on the shapes that stand in for unlabelled scans; for a target that "
                "no network has seen, let fit train the segmenter, or train it with --data.hold_out true"
            )

    def learners(self) -> list[Learner]:
        return super().learners() + ([] if self.discriminators is None else [Learner(self.discriminators, self.lr)])

    def optimiser_settings(self) -> dict[str, Any]:
        return {**super().optimiser_settings(), "adversarial_weight above 0": self.discriminators is not None}

    @property
    def adapts(self) -> bool:
        return bool(self.scan_weight or self.adversarial_weight)

    def on_fit_start(self) -> None:
        """The segmenter is frozen, so the training scans are posed and labelled once."""
        if not self.adapts:
            return
        cases = scan_cases(self.data, self.data.scans("train"))
        clouds = []
        labels = []
        for numbers in torch.arange(len(cases)).split(self.data.batch_size):
            placements = place_cases(self.pipeline, [cases.build(number) for number in numbers.tolist()])
            clouds.append(subsample(samples(self.pipeline, placements), self.network.dims.input_points))
            labels.append(self.pipeline.decompose(clouds[-1]).to(torch.int8))
        self.posed_scans = nn.Buffer(torch.cat(clouds), persistent=False)
        self.posed_labels = nn.Buffer(torch.cat(labels), persistent=False)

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
        coarse, dense = (
            ops.masked_mean(self._part_distances(clouds, true_parts, parts.visible), exists).mean()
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
        return terms if prediction.penalty is None else terms | {"penalty": prediction.penalty}

    def _adaptation_terms(self, synthetic: Prediction, rows: Tensor) -> dict[str, Tensor]:
        scans = sensor.mirror(self.posed_scans[rows], sensor.TensorRandom(None, self.device))
        labels = self.posed_labels[rows].long()
        seen = self.pipeline.observe(scans, labels=labels)[0]
        real = self.network(seen)
        terms = {"scan": self.scan_weight * scan_distance(seen.points, real.points, labels >= 0)}
        if self.discriminators is not None and synthetic.parts is not None:
            # One optimiser serves both sides, since each of the two terms reaches only its own.
            both = adversarial_losses(self.discriminators, synthetic.parts.features, real.parts.features)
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

    def training_pair(self, batch: ScanBatch) -> tuple[Observation, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        return seen, frame.enter(batch.whole)
