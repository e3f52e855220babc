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
        """The segmenter is frozen, so the training scans are posed and labelled once."""
        if self.NEEDS_SCANS and self.data.scan_ratio <= 0:
            raise PartlabError(f"{type(self).__name__} learns from scans; --data.scan_ratio must be above 0")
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

    def real_scans(self, rows: Tensor) -> Observation:
        """A batch's ``scan_rows`` as the network sees them, half of them mirrored."""
        scans = sensor.mirror(self.posed_scans[rows], sensor.TensorRandom(None, self.device))
        return self.pipeline.observe(scans, labels=self.posed_labels[rows].long())[0]

    def training_pair(self, batch: ScanBatch) -> tuple[Observation, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        return seen, frame.enter(batch.whole)
