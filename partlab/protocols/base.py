"""What a benchmark's protocol provides, and the rules that all of them share."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab.errors import PartlabError, name_some
from partlab.metrics import CaseMetric, cloud_scores
from partlab.shapes.sampling import choose_rows
from partlab.shapes.signatures import recognised

log = logging.getLogger(__name__)

CaseScores = dict[str, float]


class Column(NamedTuple):
    """A score in a table. ``sense`` is 1 if more is better, -1 if less is, and 0 if neither."""

    key: str
    title: str
    scale: float
    sense: int


@dataclass
class Case:
    """One input with its complete shape, if there is one, and what is known of its axes. Clouds are (N, 3).

    Attributes:
        surface: Every known point of the complete shape, for the scores that ``truth`` may be too sparse for.
    """

    name: str
    input: np.ndarray
    truth: np.ndarray | None
    up: str = "y"
    front: str = "+z"
    prompt: str = ""
    surface: np.ndarray | None = field(default=None, kw_only=True)


@dataclass
class Cases:
    """A split's cases, each built on the CPU when asked for, from its shape's id and the protocol alone.

    Attributes:
        groups: Each case's category, where the benchmark has several.
        signatures: (C, 3, SIGNATURE_SIZE) of each case's shape.
    """

    names: list[str]
    build: Callable[[int], Any]
    groups: list[str] = field(default_factory=list)
    signatures: Tensor | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> tuple[int, Any]:
        return number, self.build(number)


class Example(NamedTuple):
    """A case for pictures, with the parts of the output's points. One without a truth stays out of reports."""

    input: np.ndarray | None
    output: np.ndarray
    truth: np.ndarray | None
    labels: np.ndarray | int = 0
    prompt: str = ""


@dataclass
class CaseResult:
    """A score that does not apply to a case is absent. ``kept`` is for :meth:`Protocol.score_together`."""

    scores: CaseScores
    example: Example | None = None
    kept: Any = None


class Protocol:
    """A benchmark on one split. It sees a method only through what that method answers.

    Attributes:
        COLUMNS: What its table shows.
        CASES_SHARE_SHAPES: Whether cases are named ``<shape>-<suffix>``, and a shape may have several.
        EXPORT_FOLDERS, EXPORT_SCALE: Where :meth:`exported` puts clouds, and the factor that they are written with.
        OPTIONAL_FOLDERS: Those that an export may lack, at the price of the scores that need them.
        record: What results say of the split, the data and the protocol's settings.
    """

    COLUMNS: ClassVar[tuple[Column, ...]] = ()
    CASES_SHARE_SHAPES: ClassVar[bool] = False
    EXPORT_FOLDERS: ClassVar[tuple[str, ...]] = ("inputs", "truths")
    OPTIONAL_FOLDERS: ClassVar[tuple[str, ...]] = ()
    EXPORT_SCALE: ClassVar[float] = 1

    def __init__(self, cases: Cases, record: dict[str, Any]) -> None:
        self.cases = cases
        self.record = record

    @classmethod
    def title(cls, record: Mapping[str, Any]) -> str:
        return f"{record['protocol']['benchmark']} benchmark"

    @classmethod
    def table(cls, record: Mapping[str, Any]) -> dict[str, Any]:
        """What a report needs to know. Results store it, so that reporting needs none of the protocol's code."""
        columns = [list(column) for column in cls.COLUMNS]
        return {"title": cls.title(record), "columns": columns, "cases_share_shapes": cls.CASES_SHARE_SHAPES}

    def score(self, method: Any, cases: Sequence[Any], brief: bool) -> list[CaseResult]:
        """With ``brief``, only what validation during training needs."""
        raise NotImplementedError

    def score_together(self, results: Sequence[CaseResult]) -> None:
        """Add the scores that depend on all cases at once."""

    def weights(self, numbers: Sequence[int]) -> np.ndarray | None:
        """How much each of these cases counts in a mean, unless all count alike."""
        return None

    def further_means(self, numbers: Sequence[int], columns: Mapping[str, np.ndarray]) -> dict[str, float]:
        """What is reported besides each column's mean. NaN marks where a score does not apply."""
        return {}

    def exported(self, case: Any) -> dict[str, np.ndarray]:
        """A case's clouds, by the folder that they go to."""
        raise PartlabError("only completion has a benchmark to export; give an experiment such as p2m2 or ppcc")

    @classmethod
    def imported(cls, name: str, clouds: Mapping[str, np.ndarray], prompt: str) -> Case:
        """The case that :meth:`exported` gave these clouds for."""
        return Case(name, clouds["inputs"], clouds["truths"], prompt=prompt, surface=clouds.get("surfaces"))

    def _trained_cases(self, trained_shapes: Tensor) -> list[int]:
        if self.cases.signatures is None or not len(trained_shapes):
            return []
        return np.flatnonzero(recognised(self.cases.signatures, trained_shapes)).tolist()

    def check_unseen(self, trained_shapes: Tensor, allow_overlap: bool) -> None:
        """Refuse cases of shapes with these signatures, or have the results say how many there are."""
        trained = [self.cases.names[number] for number in self._trained_cases(trained_shapes)]
        if trained and not allow_overlap:
            raise PartlabError(
                f"{len(trained)} of the {len(self.cases)} cases of the {self.record['split']} split are of shapes that "
                f"this model or one that it builds on was trained on: {name_some(trained)}. Take them out of that "
                "split, or pass --data.allow_overlap true to score them and have the results say so"
            )
        if trained:
            self.record["trained_cases"] = len(trained)

    def validation_cases(self, trained_shapes: Tensor, allow_overlap: bool, limit: int) -> list[tuple[int, Any]]:
        """An even choice of numbered cases to pick a checkpoint by, without those of shapes that are trained on."""
        trained = set() if allow_overlap else set(self._trained_cases(trained_shapes))
        numbers = [number for number in range(len(self.cases)) if number not in trained]
        if not numbers:
            self.check_unseen(trained_shapes, allow_overlap)
        if trained:
            log.warning("Validation leaves out %d cases, whose shapes are also trained on", len(trained))
        count = min(len(numbers), limit)
        return [self.cases[numbers[index * len(numbers) // count]] for index in range(count)]


def at_count(cloud: np.ndarray, count: int) -> np.ndarray:
    """The rule for every method's points: a random choice if it gave more than are scored, and repeats if fewer."""
    return cloud[choose_rows(len(cloud), count)]


def as_batch(clouds: Iterable[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(list(clouds), dtype=np.float32))


def by_case(columns: Mapping[str, Tensor], prefix: str = "") -> list[CaseScores]:
    """(B,) columns as B rows."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [{prefix + name: float(value) for name, value in zip(columns, row, strict=True)} for row in rows]


def compare(prediction: np.ndarray, truth: np.ndarray, metrics: Iterable[CaseMetric], prefix: str = "") -> CaseScores:
    return by_case(cloud_scores(as_batch([prediction]), as_batch([truth]), metrics), prefix)[0]
