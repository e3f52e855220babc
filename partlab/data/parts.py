"""Shapes with parts removed, and prompts that describe those parts."""

from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any, Literal, NamedTuple
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.base import ShapeData
from partlab.data.descriptions import measure_parts, rest_extent
from partlab.data.instances import MAX_PIECES, draw_pieces, separable
from partlab.data.prompt_file import Texts, read_texts
from partlab.data.sensor import TensorRandom
from partlab.data.shape_set import PADDING
from partlab.data.sources import MAX_CACHED_POINTS
from partlab.errors import PartlabError
from partlab.shapes.attributes import ATTRIBUTES, Thresholds
from partlab.shapes.frames import turn
from partlab.shapes.prompts import Description, phrase, style_words
from partlab.shapes.sampling import pick

PART_POINTS = 1024
WHOLE_POINTS = 2048
HEADING_ERROR = 0.1


class PartPrompts(NamedTuple):
    """Training prompts, and what they say.

    Attributes:
        text: The prompts; the stage replaces them by (B, T) token ids.
        part: (B,) the removed part, or -1 where there are several.
        named: (B, A) the sides that each prompt asks for.
        truthful: (B,) false where the prompt asks for something other than the removed part.
        claims, facts: (B, K) what each prompt says and what holds for its part; a claim of 0 says nothing.
    """

    text: Any
    part: Tensor
    named: Tensor
    truthful: Tensor
    claims: Tensor
    facts: Tensor


class PartBatch(NamedTuple):
    """(B, 1024, 3) input and missing part, (B, 2048, 3) whole shape, and (B, 3) extent of the rest."""

    partial: Tensor
    missing: Tensor
    whole: Tensor
    rest_extent: Tensor
    prompts: PartPrompts


class PartData(ShapeData):
    """The data of contrastive pre-training and prompt-guided completion.

    Args:
        benchmark: ``removed`` takes parts away; ``scanned`` then also looks at the rest from one side;
            ``instances`` takes away any of PartNet's single pieces, as MPC does.
        prompts: A CSV of shape id, part and text, which takes precedence over generated prompts.
        several_share: The share of training inputs that lack several parts.
        sensor_share: The share of training inputs that pass through the simulated sensor.
        contrary_share: The share of training prompts that ask for an attribute whether or not the true part has it.
    """

    def __init__(
        self,
        benchmark: Literal["removed", "scanned", "instances"] = "removed",
        prompts: str | None = None,
        several_share: float = 0.1,
        sensor_share: float = 0.2,
        contrary_share: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.benchmark = benchmark
        self.prompts = prompts
        self.several_share = several_share
        self.sensor_share = sensor_share
        self.contrary_share = contrary_share
        self._sides: dict[str, np.ndarray] = {}
        self._removable: dict[str, np.ndarray] = {}
        self._usable: dict[str, np.ndarray] = {}

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds.fit(self.category, measure_parts(self.labelled_shapes("train"), self.category))

    @cached_property
    def texts(self) -> Texts:
        if self.prompts is None:
            return {}
        texts = read_texts(Path(self.prompts).expanduser(), self.category)
        if not {name for name, _ in texts} & set(self.shapes("train").ids):
            example = self.shapes("train").ids[0]
            raise PartlabError(f"{self.prompts}: none of its ids is a training shape's; they look like {example!r}")
        return texts

    def removable(self, split: str) -> np.ndarray:
        """(S, P) which parts can be removed from which shapes."""
        if split not in self._removable:
            values = measure_parts(self.labelled_shapes(split), self.category)
            self._sides[split] = self.thresholds.sides(values).numpy()
            self._removable[split] = values[..., 0].isfinite().numpy()
            if not self._removable[split].any():
                raise PartlabError(f"no shape of the {split} split has two labelled parts, so none can be removed")
        return self._removable[split]

    def description(self, split: str, index: int, part: int) -> Description:
        self.removable(split)
        shapes = self.shapes(split)
        described = self.category.parts[part]
        source, row = shapes.rows[index]
        style = shapes.sources[source].styles[row].get(described.name, "")
        texts = self.texts.get((shapes.ids[index], part), ())
        return Description(described, self._sides[split][index, part].tolist(), style, texts)

    def styles(self, part: int) -> list[str]:
        name = self.category.parts[part].name
        return sorted(
            {styles[name] for source in self.shapes("train").sources for styles in source.styles if name in styles}
        )

    def known_phrases(self) -> dict[str, dict[str, Any]]:
        """For each part, the share of shapes that have it, and the word pairs, styles and own texts of training."""
        known: dict[str, dict[str, Any]] = {}
        for index, part in enumerate(self.category.parts):
            known[part.name] = {
                "share": float(self.removable("train")[:, index].mean()),
                "pairs": [
                    [a.low, a.high] for a, on in zip(ATTRIBUTES, self.thresholds.varies[index], strict=True) if on
                ],
                "styles": [style_words(style)[0] for style in self.styles(index)],
                "texts": sorted({text for (_, p), texts in self.texts.items() if p == index for text in texts})[:20],
            }
        return known

    def random_prompts(self, parts: list[int], count: int, seed: int) -> list[str]:
        """Prompts for these parts, drawn with replacement from the true prompts of the training shapes."""
        random = Random(seed)
        owners = [np.flatnonzero(self.removable("train")[:, part]) for part in parts]
        return [
            " and ".join(
                self.description("train", random.choice(shapes), part).true_prompt()
                if len(shapes)
                else phrase(self.category.parts[part])
                for part, shapes in zip(parts, owners, strict=True)
            )
            for _ in range(count)
        ]

    def settings(self) -> dict[str, Any]:
        prompts = f"own, {crc32(repr(sorted(self.texts.items())).encode()):08x}" if self.texts else "rule-labelled"
        return {**super().settings(), "benchmark": self.benchmark, "prompts": prompts}

    def _draw_prompt(self, index: int, parts: list[int], random: Random) -> tuple[Any, ...]:
        """One row of :class:`PartPrompts`."""
        descriptions = [self.description("train", index, part) for part in parts]
        if len(parts) > 1 or self.benchmark == "instances":
            text = random.choice([" and ", ", "]).join(d.draw(self.category.name, random, 2)[0] for d in descriptions)
            return prompt_row(descriptions[0], -1, text, [0] * len(ATTRIBUTES), False)
        [description] = descriptions
        [part] = parts
        told = self.contrary(description, part, random)
        return prompt_row(description, part, *told.draw(self.category.name, random))

    def contrary(self, true: Description, part: int, random: Random) -> Description:
        """The true description, or now and then a wish for one attribute, whether or not the part has it."""
        varying = self.thresholds.varies[part].nonzero()[:, 0].tolist()
        if not varying or true.texts or random.random() >= self.contrary_share:
            return true
        wished = [0] * len(ATTRIBUTES)
        wished[random.choice(varying)] = random.choice([-1, 1])
        return Description(true.part, wished)

    def usable(self, split: str) -> np.ndarray:
        """(S,) which shapes the benchmark can take something from."""
        if split not in self._usable:
            by_piece = self.benchmark == "instances"
            self._usable[split] = (
                separable(self.labelled_shapes(split)) if by_piece else self.removable(split).sum(1) > 0
            )
        return self._usable[split]

    def draw_shapes(self, rng: np.random.Generator) -> list[int]:
        indices: list[int] = []
        while len(indices) < self.batch_size:
            drawn = self.shapes("train").draw(self.batch_size - len(indices), rng)
            indices += drawn[self.usable("train")[drawn]].tolist()
        return indices

    def draw_removal(self, index: int, random: Random) -> tuple[list[int], list[int]]:
        """What a training shape loses, as labels or as pieces, and the parts that this touches."""
        if self.benchmark == "instances":
            return draw_pieces(self.shapes("train")[index], random)
        options = np.flatnonzero(self.removable("train")[index]).tolist()
        several = len(options) > 2 and random.random() < self.several_share
        parts = random.sample(options, random.randint(2, len(options) - 1) if several else 1)
        return parts, parts

    def stack_removals(
        self, split: str, indices: list[int], removals: list[list[int]], width: int, rng: np.random.Generator | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Points, their labels, the units that they are removed in, and a (B, U) mask of the removed units."""
        by_piece = self.benchmark == "instances"
        points, *marks = self.shapes(split).stack(indices, width, rng, by_piece)
        removed = np.zeros((len(indices), MAX_PIECES if by_piece else self.part_count), bool)
        for row, units in enumerate(removals):
            removed[row, units] = True
        return points, marks[0], marks[-1], torch.from_numpy(removed)

    def draw(self, rng: np.random.Generator) -> tuple[Any, ...]:
        random = Random(int(rng.integers(2**62)))
        removals = []
        rows = []
        for index in (indices := self.draw_shapes(rng)):
            units, parts = self.draw_removal(index, random)
            removals.append(units)
            rows.append(self._draw_prompt(index, parts, random))
        return *self.stack_removals("train", indices, removals, MAX_CACHED_POINTS, rng), stack_prompts(rows)

    def removal_masks(
        self, points: Tensor, units: Tensor, removed: Tensor, rng: TensorRandom
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Masks of what is missing, the rest, and what the benchmark shows of the rest."""
        missing = removed.gather(1, units.long().clamp(min=0)) & (units >= 0)
        rest = (units != PADDING) & ~missing
        return missing, rest, sensor.one_view(points, rest, rng) if self.benchmark == "scanned" else rest

    def build(self, drawn: Any, rng: TensorRandom, input_points: int) -> Any:
        points, labels, units, removed, prompts = drawn
        missing, rest, shown = self.removal_masks(points, units, removed, rng)
        partial = ops.gather(points, pick(shown, PART_POINTS))
        if count := round(self.sensor_share * len(points)):
            scanned = sensor.scan(points[:count], labels[:count], rest[:count], PART_POINTS, rng)[0]
            partial[:count] = turn(scanned, HEADING_ERROR * rng.normal(count))
        part = ops.gather(points, pick(missing, PART_POINTS))
        whole = ops.gather(points, pick(rest | missing, WHOLE_POINTS))
        flipped = rng.bernoulli(0.5, len(points))
        partial, part, whole = (sensor.flip(cloud, flipped) for cloud in (partial, part, whole))
        return PartBatch(partial, part, whole, rest_extent(points, rest), prompts)


def prompt_row(description: Description, part: int, text: str, named: Any, styled: bool) -> tuple[Any, ...]:
    """A prompt fits a part if each claim is a fact of it. The last column lets equal phrases match."""
    own = crc32(text.lower().encode()) + 1
    style = crc32(description.style.encode()) + 1 if description.style else 0
    is_own = text in description.texts
    named = [0] * len(named) if is_own else list(named)
    claims = [part + 1, *named, style * (styled and not is_own), own * is_own, own]
    facts = [part + 1, *description.sides, style, own, own]
    return text, part, named, description.bears_out(named), claims, facts


def stack_prompts(rows: list[tuple[Any, ...]]) -> PartPrompts:
    texts, *columns = zip(*rows, strict=True)
    return PartPrompts(list(texts), *map(torch.tensor, columns))
