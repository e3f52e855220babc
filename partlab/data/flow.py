"""Every kind of partial input, each with all the parts of its complete shape: the data of PartFlow."""

from dataclasses import replace
from functools import cached_property
from math import ceil
from random import Random
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.base import Sources
from partlab.data.completeness import completeness_cases
from partlab.data.descriptions import measure_parts
from partlab.data.parts import HEADING_ERROR, PART_POINTS, PartData
from partlab.data.scans import ScanData
from partlab.data.sensor import TensorRandom
from partlab.data.shape_set import PADDING
from partlab.errors import PartlabError
from partlab.shapes.attributes import ATTRIBUTES
from partlab.shapes.categories import OPTIONAL_PARTS
from partlab.shapes.frames import turn
from partlab.shapes.sampling import pick
from partlab.shapes.shape import RESTYLED

FLOW_DRAWN_POINTS = 5000
COUNTED_POINTS = 2048
TRUE_POINTS = 512
FLOW_STRETCH = 0.06
ONE_VIEW_SHARE = 0.06
WHOLE_SHARE = 0.03
SCAN_KEEPS_PARTS = 0.6
FULL_SHARE = 0.3
NAMES_REMOVED = 0.9
NAMES_KEPT = 0.15
UNPROMPTED_SHARE = 0.08
UNPROMPTED_SCANS = 0.5
CLASSIFIED_SHARE = 1 / 6
# Of the parts that a word applies to, this share at either end is so "slightly", or "very".
DEGREE_SHARE = 0.3


class FlowPrompts(NamedTuple):
    """The prompts, which the stage replaces by tokens, the (B, P, A) sides that they name, and (B,) whether truly."""

    text: Any
    named: Tensor
    truthful: Tensor


class FlowBatch(NamedTuple):
    """A training step.

    Attributes:
        partial, labels: (B, N, 3) inputs and their (B, N) parts, negative for strays.
        parts: (B, P, n, 3) the complete parts.
        shares, missing: (B, P) each part's share of the surface, and the share of it that the input lacks.
        tokens, named, truthful: The :class:`FlowPrompts`.
        classified, whole: (K, N, 3) other clouds, and (K,) whether each lacks nothing.
    """

    partial: Tensor
    labels: Tensor
    parts: Tensor
    shares: Tensor
    missing: Tensor
    tokens: Tensor
    named: Tensor
    truthful: Tensor
    classified: Tensor
    whole: Tensor


class FlowData(PartData):
    """The data of PartFlow, which trains on labelled shapes alone and is scored on either paper's benchmark.

    Args:
        benchmark: What ``test`` and ``validate`` score: P2M2-Net's ``removed`` or ``scanned`` shapes, or ``scans``.
        scans: For the ``scans`` benchmark, as for PPCC. Without any, the source's shapes are scanned in simulation.
        prompts: A CSV of shape id, part and text, which takes precedence over generated prompts.
        several_share: The share of training inputs that lack several parts.
        sensor_share: The share of training inputs that pass through the simulated sensor.
        contrary_share: The share of training prompts that ask for an attribute whether or not the true part has it.
    """

    def __init__(
        self,
        benchmark: Literal["removed", "scanned", "scans"] = "removed",
        scans: Sources | None = None,
        prompts: str | None = None,
        several_share: float = 0.1,
        sensor_share: float = 0.3,
        contrary_share: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            "removed" if benchmark == "scans" else benchmark,
            prompts,
            several_share,
            sensor_share,
            contrary_share,
            **kwargs,
        )
        if scans and benchmark != "scans":
            raise PartlabError("PartFlow does not train on scans; to score it on them, add --data.benchmark scans")
        self.scan_data = ScanData(scans, **kwargs) if benchmark == "scans" else None

    @cached_property
    def optional(self) -> Tensor:
        """(P,) the parts that an object is whole without."""
        return torch.tensor([name in OPTIONAL_PARTS for name in self.category.part_names])

    @cached_property
    def _degrees(self) -> np.ndarray:
        """(S, P, A) for the training shapes: -1 where a word applies only just, 1 where strongly, else 0."""
        values = measure_parts(self.labelled_shapes("train"), self.category)
        sides = self.thresholds.sides(values)
        degrees = torch.zeros_like(sides)
        for side in (-1, 1):
            amounts = (side * values).masked_fill(sides != side, torch.nan)
            low, high = amounts.nanquantile(torch.tensor([DEGREE_SHARE, 1 - DEGREE_SHARE]), dim=0)
            degrees += (amounts > high).long() - (amounts < low).long()
        return degrees.numpy()

    def known_phrases(self) -> dict[str, dict[str, Any]]:
        return {name: known | {"degrees": True} for name, known in super().known_phrases().items()}

    def _restyled(self, index: int) -> list[int]:
        """The part of a training shape that only a prompt could foretell. It is always removed, and described."""
        shapes = self.shapes("train")
        source, row = shapes.rows[index]
        name = shapes.sources[source].styles[row].get(RESTYLED)
        parts = [] if name is None else [self.category.find_part(name)]
        return [part for part in parts if self.removable("train")[index, part]]

    def _prompt(
        self, index: int, removed: list[int], unprompted: float, random: Random
    ) -> tuple[str, np.ndarray, bool]:
        """One row of :class:`FlowPrompts`."""
        named = np.zeros((self.part_count, len(ATTRIBUTES)), np.int8)
        phrases = []
        truthful = True
        restyled = self._restyled(index)
        present = (
            np.flatnonzero(self.removable("train")[index]).tolist() if restyled or random.random() >= unprompted else []
        )
        for part in random.sample(present, len(present)):
            if random.random() < (NAMES_KEPT if part not in removed else NAMES_REMOVED if removed[1:] else 1):
                true = self.description("train", index, part)
                degrees = enumerate(self._degrees[index, part].tolist())
                adverbs = {attribute: "very" if degree > 0 else "slightly" for attribute, degree in degrees if degree}
                told = replace(true, adverbs=adverbs, insistent=part in restyled)
                told = self.contrary(told, part, random) if removed == [part] and not restyled else told
                text, named[part], _ = told.draw(self.category.name, random, plain=True, full_share=FULL_SHARE)
                truthful &= true.bears_out(named[part].tolist())
                phrases.append(text)
        return " and ".join(phrases), named, truthful

    def _counts(self, batch: int) -> tuple[int, int]:
        """How many of a batch's first shapes are scanned, and how many of its last are seen from one side."""
        return round(self.sensor_share * batch), batch if self.benchmark == "scanned" else round(ONE_VIEW_SHARE * batch)

    def draw(self, rng: np.random.Generator) -> tuple[Any, ...]:
        random = Random(int(rng.integers(2**62)))
        removals = []
        rows = []
        indices = self.draw_shapes(rng)
        scanned, viewed = self._counts(len(indices))
        for row, index in enumerate(indices):
            clean = scanned <= row < len(indices) - viewed or self.benchmark == "scanned"
            whole = random.random() < (WHOLE_SHARE if clean else SCAN_KEEPS_PARTS)
            removals.append(self._restyled(index) or ([] if whole else self.draw_removal(index, random)[0]))
            rows.append(self._prompt(index, removals[-1], UNPROMPTED_SHARE if clean else UNPROMPTED_SCANS, random))
        points, labels, _, removed = self.stack_removals("train", indices, removals, FLOW_DRAWN_POINTS, rng)
        texts, named, truthful = zip(*rows, strict=True)
        # With no prompt, a shape that has lost an optional part is taken never to have had it.
        never_had = removed & self.optional & torch.tensor([not text for text in texts])[:, None]
        labels = labels.masked_fill(never_had.gather(1, labels.long().clamp(min=0)) & (labels >= 0), PADDING)
        prompts = FlowPrompts(texts, torch.from_numpy(np.stack(named)), torch.tensor(truthful))
        return points, labels, removed, self.optional, prompts

    def build(self, drawn: Any, rng: TensorRandom, input_points: int) -> FlowBatch:
        points, labels, removed, optional, prompts = drawn
        scanned, viewed = self._counts(len(points))
        points = sensor.stretch(points, FLOW_STRETCH, rng)
        shown = (labels != PADDING) & ~removed.gather(1, labels.long().clamp(min=0))
        if viewed := min(viewed, len(points) - scanned):
            shown[-viewed:] = sensor.one_view(points[-viewed:], shown[-viewed:], rng)
        if scanned:
            shown[:scanned] = sensor.sensor_view(points[:scanned], shown[:scanned], rng)
        rows = pick(shown, PART_POINTS)
        partial = ops.gather(points, rows)
        seen_labels = labels.gather(1, rows).long()
        if scanned:
            noisy, marks = sensor.measure_points(points[:scanned], labels[:scanned], shown[:scanned], PART_POINTS, rng)
            partial[:scanned] = turn(noisy, HEADING_ERROR / 2 * rng.normal(scanned))
            seen_labels[:scanned] = marks.masked_fill(marks == sensor.CLUTTER, -1)
        members = labels[:, None] == torch.arange(self.part_count, device=labels.device, dtype=labels.dtype)[:, None]
        rows = pick(members, TRUE_POINTS)
        counts = members[..., :COUNTED_POINTS].sum(-1)
        missing = 1 - ops.gather(shown, rows).float().mean(-1)
        shares = counts / counts.sum(1, keepdim=True).clamp(min=1)
        count = ceil(CLASSIFIED_SHARE * len(points))
        classified, whole = completeness_cases(points[:count], labels[:count], optional, PART_POINTS, rng)
        tokens, named, truthful = prompts
        parts = ops.gather(points, rows)
        return FlowBatch(partial, seen_labels, parts, shares, missing, tokens, named, truthful, classified, whole)
