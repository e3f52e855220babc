"""The one path from a method and a protocol to scores, for `fit`, `test` and `score` alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, isfinite
from typing import Any

import numpy as np
import torch

from partlab.errors import PartlabError, name_some
from partlab.protocols.base import CaseResult, Example, Protocol, at_count

GALLERY_POINTS = 1024
MAX_GALLERY_CASES = 2048
CASES_PER_BATCH = 32
WEIGHT_COLUMN = "weight"


@dataclass
class Scores:
    """Unscaled scores of the named cases.

    Attributes:
        record: The protocol's record of its split, data, settings and table.
        columns: One value for each case; NaN where a score does not apply to it.
        examples: By row, clouds of ``GALLERY_POINTS`` float16 points; of every case unless there are thousands.
    """

    record: dict[str, Any]
    names: list[str]
    columns: dict[str, np.ndarray]
    means: dict[str, float]
    examples: dict[int, Example]


def _thumbnail(example: Example) -> Example:
    def small(values: Any, dtype: type) -> Any:
        return at_count(values, GALLERY_POINTS).astype(dtype) if isinstance(values, np.ndarray) else values

    clouds = {name: small(getattr(example, name), np.float16) for name in ("input", "output", "truth")}
    return example._replace(**clouds, labels=small(example.labels, np.int8))


def weighted_mean(column: np.ndarray, weights: np.ndarray | None) -> float:
    applies = ~np.isnan(column)
    return float(np.average(column[applies], weights=None if weights is None else weights[applies]))


class Evaluation:
    """Collects results by case, so that the repeats with which DDP pads a split count once."""

    def __init__(self, protocol: Protocol, brief: bool = False) -> None:
        self.protocol = protocol
        self.brief = brief
        self.results: dict[int, CaseResult] = {}
        self.errors: list[str] = []

    def update(self, method: Any, batch: Sequence[tuple[int, Any]]) -> None:
        """Score numbered cases. An error waits for :meth:`compute`, so that all processes stop together."""
        if self.errors:
            return
        numbers, cases = zip(*batch, strict=True)
        try:
            results = self.protocol.score(method, cases, self.brief)
        except PartlabError as error:
            self.errors.append(str(error))
            return
        stride = 1 if self.brief else ceil(len(self.protocol.cases) / MAX_GALLERY_CASES)
        for number, result in zip(numbers, results, strict=True):
            result.example = _thumbnail(result.example) if result.example and not number % stride else None
            self.results[number] = result

    def _gather(self) -> None:
        if torch.distributed.is_initialized():
            gathered: list[Any] = [None] * torch.distributed.get_world_size()
            with torch.inference_mode(False):
                torch.distributed.all_gather_object(gathered, (self.results, self.errors))
            self.results = {number: result for results, _ in gathered for number, result in results.items()}
            self.errors = [error for _, errors in gathered for error in errors]

    def compute(self) -> Scores:
        self._gather()
        if self.errors:
            raise PartlabError(self.errors[0])
        numbers = sorted(self.results)
        names = [self.protocol.cases.names[number] for number in numbers]
        results = [self.results[number] for number in numbers]
        self.protocol.score_together(results)
        if failed := [n for n, r in zip(names, results, strict=True) if not all(map(isfinite, r.scores.values()))]:
            raise PartlabError(f"the scores of {name_some(failed)} are not finite; mend the method, or train it again")
        keys = dict.fromkeys(key for result in results for key in result.scores)
        columns = {key: np.array([result.scores.get(key, np.nan) for result in results]) for key in keys}
        weights = self.protocol.weights(numbers)
        means = {key: weighted_mean(column, weights) for key, column in columns.items()}
        means |= self.protocol.further_means(numbers, columns)
        if weights is not None:
            columns[WEIGHT_COLUMN] = weights
        examples = {row: result.example for row, result in enumerate(results) if result.example}
        record = {**self.protocol.record, "table": self.protocol.table(self.protocol.record)}
        return Scores(record, names, columns, means, examples)

    def run(self, method: Any) -> Scores:
        """Score every case in this process."""
        cases = self.protocol.cases
        for start in range(0, len(cases), CASES_PER_BATCH):
            if not self.errors:
                self.update(method, [cases[number] for number in range(len(cases))[start : start + CASES_PER_BATCH]])
        return self.compute()
