"""How well an autoencoder gives complete shapes back."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from torch import Tensor

from partlab import metrics
from partlab.data import ShapeData
from partlab.data.parts import WHOLE_POINTS
from partlab.protocols.base import Case, CaseResult, Cases, Column, Example, Protocol, as_batch, at_count, compare

_METRICS = (metrics.ChamferL1Half(), metrics.ChamferL2())


class Reconstruction(Protocol):
    """A method maps (B, 2048, 3) shapes to clouds in the same frame."""

    COLUMNS = (Column("cd_l1_half", "CD-L1 half ×10²", 1e2, -1), Column("cd_l2", "CD-L2 ×10³", 1e3, -1))

    @classmethod
    def of(cls, data: ShapeData, split: str) -> Self:
        shapes = data.shapes(split)

        def build(number: int) -> Case:
            points = at_count(shapes[number].points, WHOLE_POINTS)
            return Case(shapes.ids[number], points, points)

        return cls(Cases(shapes.ids, build, signatures=shapes.signatures()), {"split": split, **data.describe(split)})

    @classmethod
    def title(cls, record: Mapping[str, Any]) -> str:
        return "reconstruction"

    def score(self, method: Callable[[Tensor], Tensor], cases: Sequence[Case], brief: bool) -> list[CaseResult]:
        outputs = method(as_batch(case.input for case in cases)).cpu().numpy()
        return [
            CaseResult(compare(at_count(output, WHOLE_POINTS), case.input, _METRICS), Example(None, output, None))
            for case, output in zip(cases, outputs, strict=True)
        ]
