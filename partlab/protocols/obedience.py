"""Asking for both words of each attribute, and measuring the parts that come back."""

from collections.abc import Callable, Mapping, Sequence
from random import Random

import torch
from torch import Tensor

from partlab.metrics import Obedience
from partlab.protocols.base import CaseScores
from partlab.protocols.methods import Request
from partlab.protocols.part_cases import PartCase
from partlab.shapes.attributes import ATTRIBUTES, Thresholds, measure
from partlab.shapes.categories import Category
from partlab.shapes.prompts import phrase, side_word

OBEDIENCE = Obedience()


def obedience_scores(
    complete: Callable[[Sequence[Request]], Tensor],
    case: PartCase,
    category: Category,
    thresholds: Thresholds,
    words: Mapping[str, str] | None = None,
    sampled: bool = False,
) -> tuple[CaseScores, CaseScores]:
    """For each attribute that varies in the case's part, 1 if both of its words were obeyed.

    Args:
        complete: Gives the (R, N, 3) parts that answer the requests.
        words: The word to ask with in place of each. An attribute is left out unless both of its words have one.
        sampled: Ask for samples, each request for another, in place of the default answer.

    Returns:
        The scores, and those of a control that shuffles the answers among the requests.
    """
    [index] = case.parts
    part = category.parts[index]
    pairs = {a: [side_word(a, side) for side in (-1, 1)] for a in thresholds.varies[index].nonzero()[:, 0].tolist()}
    if words is not None:
        pairs = {a: [words[word] for word in pair] for a, pair in pairs.items() if set(pair) <= words.keys()}
    if not pairs:
        return {}, {}
    prompts = [phrase(part, word) for pair in pairs.values() for word in pair]
    requests = [Request(case, prompt, sampled * (1 + row), case.seed) for row, prompt in enumerate(prompts)]
    normals = torch.full((len(prompts),), part.normal)
    values = measure(complete(requests), case.rest_extent.expand(len(prompts), -1), normals)[:, list(pairs)]

    def scored(values: Tensor) -> CaseScores:
        obeyed = OBEDIENCE.per_case(
            values[::2].diagonal(), values[1::2].diagonal(), thresholds.median[index, list(pairs)]
        )
        return {f"{part.name}_{ATTRIBUTES[a].name}": score for a, score in zip(pairs, obeyed.tolist(), strict=True)}

    return scored(values), scored(values[Random(case.seed).sample(range(len(prompts)), len(prompts))])
