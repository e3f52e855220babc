"""The cases of the benchmarks that take parts away."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from partlab.data import PartData
from partlab.data.descriptions import rest_extent
from partlab.data.instances import draw_pieces
from partlab.data.parts import PART_POINTS, WHOLE_POINTS, prompt_row
from partlab.data.sensor import case_random
from partlab.protocols.base import Case, Cases
from partlab.shapes.categories import Category
from partlab.shapes.prompts import phrase
from partlab.shapes.sampling import pick


@dataclass(kw_only=True)
class PartCase(Case):
    """A shape without some of its parts. An exported case keeps only its clouds and its prompt.

    Attributes:
        missing, resampled: Two samples of what was removed.
        parts: The parts that points were removed from.
        rest_extent: (3,) the side lengths of what is left.
        claims, facts: What the prompt says, and what holds of the first of those parts.
    """

    missing: np.ndarray
    resampled: np.ndarray | None = None
    parts: list[int] = field(default_factory=list)
    rest_extent: Tensor = field(default_factory=lambda: torch.zeros(3))
    claims: list[int] = field(default_factory=list)
    facts: list[int] = field(default_factory=list)

    @property
    def seed(self) -> int:
        """A number of the case's own, whatever batch it falls in."""
        return abs(int(self.input[0, :1].astype(np.float32).view(np.int32)[0]))


def bare_prompt(category: Category, parts: Iterable[int]) -> str:
    """Names the parts, and says nothing of them."""
    return " and ".join(phrase(category.parts[part]) for part in parts)


def part_cases(data: PartData, split: str) -> Cases:
    """Each shape with each of its parts removed in turn, or with some of its pieces removed."""
    shapes = data.shapes(split)
    by_piece = data.benchmark == "instances"
    keys = np.argwhere(data.usable(split)[:, None] if by_piece else data.removable(split)).tolist()
    names = [f"{shapes.ids[index]}-{'pieces' if by_piece else data.category.parts[part].name}" for index, part in keys]

    def build(number: int) -> PartCase:
        index, part = keys[number]
        shape = shapes[index]
        rng = case_random(names[number], data.benchmark)
        removal, parts = draw_pieces(shape, Random(crc32(shape.id.encode()))) if by_piece else ([part], [part])
        points, _, units, removed = data.stack_removals(split, [index], [removal], len(shape.points), None)
        missing, rest, shown = data.removal_masks(points, units, removed, rng)

        def sample(mask: Tensor, count: int) -> np.ndarray:
            order = torch.randperm(mask.shape[1], generator=rng.generator)
            return points[0, order[pick(mask[0, order], count)]].numpy()

        descriptions = [data.description(split, index, part) for part in parts]
        prompt = " and ".join(description.true_prompt() for description in descriptions)
        *_, claims, facts = prompt_row(descriptions[0], -1 if by_piece else part, prompt, descriptions[0].sides, True)
        return PartCase(
            name=names[number],
            input=sample(shown, PART_POINTS),
            missing=sample(missing, PART_POINTS),
            truth=sample(rest | missing, WHOLE_POINTS),
            resampled=sample(missing, PART_POINTS),
            prompt=prompt,
            parts=parts,
            rest_extent=rest_extent(points, rest)[0],
            claims=claims,
            facts=facts,
        )

    return Cases(names, build, signatures=shapes.signatures()[[index for index, _ in keys]])
