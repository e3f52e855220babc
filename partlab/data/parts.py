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
from partlab.data.base import Cases, ShapeData, case_chance
from partlab.data.descriptions import Texts, measure_parts, read_texts, rest_extent
from partlab.data.sensor import Chance
from partlab.data.shape_set import PADDING
from partlab.data.sources import MOST_POINTS
from partlab.errors import PartlabError
from partlab.shapes.attributes import ATTRIBUTES, Thresholds
from partlab.shapes.frames import turn
from partlab.shapes.prompts import Description, style_words
from partlab.shapes.sampling import pick

PART_POINTS, WHOLE_POINTS = 1024, 2048
SCORE_SCALE = 0.5
HEADING_ERROR = 0.1


class Wording(NamedTuple):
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
    wording: Wording


class PartCase(NamedTuple):
    """An evaluation case. ``resampled`` is another sample of the missing part: the best possible answer."""

    number: Any
    batch: PartBatch
    resampled: Tensor


class PartData(ShapeData):
    """The data of contrastive pre-training and prompt-guided completion.

    Args:
        benchmark: ``removed`` takes parts away; ``scanned`` then also looks at the rest from one side.
        prompts: A CSV of shape id, part and text, which takes precedence over generated prompts.
        several_share: The share of training inputs that lack several parts.
        sensor_share: The share of training inputs that pass through the simulated sensor.
        contrary_share: The share of training prompts that ask for an attribute whether or not the true part has it.
    """

    def __init__(
        self,
        benchmark: Literal["removed", "scanned"] = "removed",
        prompts: str | None = None,
        several_share: float = 0.1,
        sensor_share: float = 0.2,
        contrary_share: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.benchmark, self.prompts = benchmark, prompts
        self.several_share, self.sensor_share, self.contrary_share = (
            several_share,
            sensor_share,
            contrary_share,
        )
        self._sides: dict[str, np.ndarray] = {}
        self._removable: dict[str, np.ndarray] = {}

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
        shapes, described = self.shapes(split), self.category.parts[part]
        source, row = shapes.rows[index]
        style = shapes.sources[source].styles[row].get(described.name, "")
        texts = self.texts.get((shapes.ids[index], part), ())
        return Description(described, self._sides[split][index, part].tolist(), style, texts)

    def known_phrases(self) -> dict[str, dict[str, Any]]:
        """For each part, the share of shapes that have it, and the word pairs, styles and own texts of training."""
        known: dict[str, dict[str, Any]] = {}
        for index, part in enumerate(self.category.parts):
            styles = {styles.get(part.name) for source in self.shapes("train").sources for styles in source.styles}
            known[part.name] = {
                "share": float(self.removable("train")[:, index].mean()),
                "pairs": [
                    [a.low, a.high] for a, on in zip(ATTRIBUTES, self.thresholds.varies[index], strict=True) if on
                ],
                "styles": [style_words(style)[0] for style in sorted(styles - {None})],
                "texts": sorted({text for (_, p), texts in self.texts.items() if p == index for text in texts})[:20],
            }
        return known

    def protocol(self) -> dict[str, Any]:
        prompts = f"own, {crc32(repr(sorted(self.texts.items())).encode()):08x}" if self.texts else "rule-labelled"
        return {**super().protocol(), "benchmark": self.benchmark, "scale": SCORE_SCALE, "prompts": prompts}

    def _word(self, index: int, parts: list[int], random: Random) -> tuple[Any, ...]:
        """One row of :class:`Wording`."""
        descriptions = [self.description("train", index, part) for part in parts]
        if len(parts) > 1:
            text = random.choice([" and ", ", "]).join(d.draw(self.category.name, random, 2)[0] for d in descriptions)
            return _wording_row(descriptions[0], -1, text, [0] * len(ATTRIBUTES), False)
        [description], [part] = descriptions, parts
        varying = self.thresholds.varies[part].nonzero()[:, 0].tolist()
        if varying and not description.texts and random.random() < self.contrary_share:
            wished = [0] * len(ATTRIBUTES)
            wished[random.choice(varying)] = random.choice([-1, 1])
            text, named, _ = Description(description.part, wished).draw(self.category.name, random)
            return _wording_row(description, part, text, named, False)
        return _wording_row(description, part, *description.draw(self.category.name, random))

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Wording]:
        shapes, removable, random = (
            self.shapes("train"),
            self.removable("train"),
            Random(int(rng.integers(2**62))),
        )
        indices: list[int] = []
        while len(indices) < self.batch_size:
            indices += [i for i in shapes.draw(self.batch_size - len(indices), rng) if removable[i].any()]
        removed, rows = np.zeros((len(indices), self.part_count), bool), []
        for row, index in enumerate(indices):
            options = np.flatnonzero(removable[index]).tolist()
            several = len(options) > 2 and random.random() < self.several_share
            parts = random.sample(options, random.randint(2, len(options) - 1) if several else 1)
            removed[row, parts] = True
            rows.append(self._word(index, parts, random))
        return *shapes.stack(indices, MOST_POINTS, rng), torch.from_numpy(removed), _wording(rows)

    def _cut(self, points: Tensor, labels: Tensor, removed: Tensor, chance: Chance) -> tuple[Tensor, Tensor, Tensor]:
        """Masks of the missing parts, the rest, and what the benchmark shows of the rest."""
        missing = removed.gather(1, labels.long().clamp(min=0)) & (labels >= 0)
        rest = (labels != PADDING) & ~missing
        return missing, rest, sensor.one_view(points, rest, chance) if self.benchmark == "scanned" else rest

    def build(self, drawn: tuple[Tensor, Tensor, Tensor, Wording], chance: Chance) -> PartBatch:
        points, labels, removed, wording = drawn
        missing, rest, shown = self._cut(points, labels, removed, chance)
        partial = ops.gather(points, pick(shown, PART_POINTS))
        if count := round(self.sensor_share * len(points)):
            scanned = sensor.scan(points[:count], labels[:count], rest[:count], PART_POINTS, chance)[0]
            partial[:count] = turn(scanned, HEADING_ERROR * chance.normal(count))
        clouds = [
            partial,
            *(ops.gather(points, pick(*want)) for want in ((missing, PART_POINTS), (rest | missing, WHOLE_POINTS))),
        ]
        partial, part, whole = sensor.mirror(torch.cat(clouds, 1), chance).split([c.shape[1] for c in clouds], 1)
        return PartBatch(partial, part, whole, rest_extent(points, rest), wording)

    def cases(self, split: str) -> Cases:
        shapes, keys = self.shapes(split), np.argwhere(self.removable(split)).tolist()
        names = [f"{shapes.ids[index]}-{self.category.parts[part].name}" for index, part in keys]

        def build(number: int) -> PartCase:
            index, part = keys[number]
            chance = case_chance(names[number], self.benchmark)
            points, labels = shapes.stack([index], len(shapes[index].points))
            missing, rest, shown = self._cut(points, labels, torch.arange(self.part_count)[None] == part, chance)

            def sample(mask: Tensor, count: int) -> Tensor:
                order = torch.randperm(mask.shape[1], generator=chance.generator)
                return points[0, order[pick(mask[0, order], count)]]

            description = self.description(split, index, part)
            row = _wording_row(description, part, description.true_prompt(), description.sides, True)
            clouds = (
                sample(shown, PART_POINTS),
                sample(missing, PART_POINTS),
                sample(rest | missing, WHOLE_POINTS),
            )
            batch = PartBatch(*clouds, rest_extent(points, rest)[0], Wording(row[0], *map(torch.tensor, row[1:])))
            return PartCase(number, batch, sample(missing, PART_POINTS))

        return Cases(names, build)


def _wording_row(description: Description, part: int, text: str, named: Any, styled: bool) -> tuple[Any, ...]:
    """A prompt fits a part if each claim is a fact of it. The last column lets equal phrases match."""
    own = crc32(text.lower().encode()) + 1
    style = crc32(description.style.encode()) + 1 if description.style else 0
    is_own = text in description.texts
    named = [0] * len(named) if is_own else list(named)
    claims = [part + 1, *named, style * (styled and not is_own), own * is_own, own]
    facts = [part + 1, *description.sides, style, own, own]
    truthful = all(asked in (0, side) for asked, side in zip(named, description.sides, strict=True))
    return text, part, named, truthful, claims, facts


def _wording(rows: list[tuple[Any, ...]]) -> Wording:
    texts, *columns = zip(*rows, strict=True)
    return Wording(list(texts), *map(torch.tensor, columns))
