"""What the stages on P2M2-Net's benchmark share."""

from collections.abc import Mapping
from typing import Any, ClassVar

from partlab.data import PartData, ShapeData
from partlab.data.parts import PART_POINTS
from partlab.protocols.benchmarks import PartRemoval
from partlab.stages.completion import CompletionStage


def without_text(batch: Any) -> Any:
    """A drawn step of ``PartData`` with tensors alone, as a captured step needs."""
    (*shapes, prompts), seed = batch
    return (*shapes, prompts._replace(text=None)), seed


class RemovalStage(CompletionStage):
    """Learns from shapes with parts removed, and is scored on them."""

    DATA: ClassVar[type[ShapeData]] = PartData

    @classmethod
    def network_defaults(cls, arguments: Mapping[str, Any], data: Any) -> dict[str, Any]:
        return {"output_points": PartRemoval.POINTS}

    def protocol(self, data: PartData, split: str, fitting: bool = False) -> PartRemoval:
        return PartRemoval.of(data, split)

    def prepare(self, data: PartData) -> None:
        self.pipeline.sample_points = PART_POINTS
        self.carry_segmenter_if_named(data)
