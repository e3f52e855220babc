"""What the stages on PPCC's benchmark share."""

import logging
from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from partlab.data import ScanData, sensor
from partlab.data.scans import ScanBatch
from partlab.data.simulated import SCAN_POINTS
from partlab.errors import PartlabError
from partlab.inference.placement import samples
from partlab.inference.precision import fast_layers
from partlab.nets import Observation
from partlab.protocols.benchmarks import ScanCompletion
from partlab.protocols.methods import place_cases
from partlab.protocols.scans import scan_cases
from partlab.shapes.sampling import subsample
from partlab.shapes.signatures import recognised
from partlab.stages.completion import CompletionStage

log = logging.getLogger(__name__)


class ScanStage(CompletionStage):
    """Learns from CAD shapes and perhaps from unlabelled scans, and is scored on scans.

    Attributes:
        NEEDS_SCANS: Whether it cannot train on the source alone.
    """

    MONITOR = ("cd_l1_half", "min")
    DATA = ScanData
    NEEDS_SCANS: ClassVar[bool] = False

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

    @property
    def adapts(self) -> bool:
        """Whether its steps call :meth:`real_scans`."""
        return self.NEEDS_SCANS

    def on_fit_start(self) -> None:
        if self.NEEDS_SCANS and self.data.scan_ratio <= 0:
            raise PartlabError(f"{type(self).__name__} learns from scans; --data.scan_ratio must be above 0")
        if not self.adapts:
            return
        self.training_scans = scan_cases(self.data, self.data.scans("train"))
        self.unposed = set(range(len(self.training_scans)))
        shape = (len(self.training_scans), self.network.dims.input_points)
        self.posed_scans = nn.Buffer(torch.zeros(*shape, 3, device=self.device), persistent=False)
        self.posed_labels = nn.Buffer(torch.zeros(shape, dtype=torch.int8, device=self.device), persistent=False)

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        """The segmenter is frozen, so a scan is posed and labelled once, when it is first drawn."""
        if self.trainer.training and self.adapts:
            (*_, scan_rows), _ = batch
            for row in self.unposed.intersection(scan_rows.tolist()):
                self._pose(row)
        return batch

    def _pose(self, row: int) -> None:
        """On its own, so that the result does not depend on what it was drawn with."""
        assert self.pipeline.segmenter is not None
        with fast_layers(self.device, self.pipeline.segmenter):
            placements = place_cases(self.pipeline, [self.training_scans.build(row)])
            cloud = subsample(samples(self.pipeline, placements), self.network.dims.input_points)
            self.posed_labels[row] = self.pipeline.decompose(cloud)[0]
        self.posed_scans[row] = cloud[0]
        self.unposed.remove(row)

    def real_scans(self, rows: Tensor) -> Observation:
        """A batch's ``scan_rows`` as the network sees them, half of them mirrored."""
        scans = sensor.mirror(self.posed_scans[rows], sensor.TensorRandom(None, self.device))
        return self.pipeline.observe(scans, labels=self.posed_labels[rows].long())[0]

    def training_pair(self, batch: ScanBatch) -> tuple[Observation, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        return seen, frame.enter(batch.whole)
