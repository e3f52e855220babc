"""Pre-training's benchmark: finding a part by its phrase, and a phrase by its part."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor

from partlab.data import PartData
from partlab.errors import PartlabError
from partlab.protocols.base import CaseResult, Column, Protocol, as_batch, by_case
from partlab.protocols.part_cases import PartCase, part_cases
from partlab.shapes.prompts import fitting_pairs

# Gives the (B, C) unit embeddings of the cases' prompts, and those of their missing parts.
Embedder = Callable[[Sequence[PartCase]], tuple[Tensor, Tensor]]


class PartRetrieval(Protocol):
    """A hit is any part that the phrase is true of."""

    CASES_SHARE_SHAPES = True
    COLUMNS = (Column("retrieval_accuracy", "Retrieval %", 1e2, 1),)

    @classmethod
    def title(cls, record: Mapping[str, Any]) -> str:
        return "retrieval"

    @classmethod
    def of(cls, data: PartData, split: str) -> Self:
        return cls(part_cases(data, split), {"split": split, **data.describe(split)})

    def score(self, method: Embedder, cases: Sequence[PartCase], brief: bool) -> list[CaseResult]:
        phrases, parts = (embeddings.cpu() for embeddings in method(cases))
        if not (phrases.isfinite().all() and parts.isfinite().all()):
            raise PartlabError("the embeddings are not finite; train again at a lower rate")
        rows = zip(phrases.numpy(), parts.numpy(), cases, strict=True)
        return [CaseResult({}, kept=(phrase, part, case.claims, case.facts)) for phrase, part, case in rows]

    def score_together(self, results: Sequence[CaseResult]) -> None:
        phrases, parts, claims, facts = zip(*(result.kept for result in results), strict=True)
        similarity = as_batch(phrases) @ as_batch(parts).T
        fits = fitting_pairs(torch.tensor(claims), torch.tensor(facts)).float()
        columns = {
            "retrieval_accuracy": fits.gather(1, similarity.argmax(1, keepdim=True))[:, 0],
            "retrieval_accuracy_part_to_phrase": fits.gather(0, similarity.argmax(0, keepdim=True))[0],
            "retrieval_chance": fits.mean(1),
        }
        for result, scores in zip(results, by_case(columns), strict=True):
            result.scores = scores
