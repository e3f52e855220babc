"""Labelled CAD shapes beside unlabelled scans: the data of domain-adaptive completion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import ceil
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.base import ShapeData, Sources, as_sources
from partlab.data.sensor import CLUTTER, MIN_SEEN, TensorRandom
from partlab.data.shape_set import DRAWN_POINTS, PADDING, ShapeSet
from partlab.data.simulated import SCAN_POINTS, is_held_out, simulate, without_held_out
from partlab.data.sources import Source, SourceReader
from partlab.digests import digest
from partlab.errors import PartlabError
from partlab.shapes.frames import Frame, turn
from partlab.shapes.sampling import pick
from partlab.shapes.shape import Shape
from partlab.shapes.signatures import join_signatures

POINTS_PER_PART = 512
SCAN_STRETCH = 0.12
SCAN_HEADING_ERROR = 0.06
HIDDEN_PART_SHARE = 0.15


class ScanBatch(NamedTuple):
    """A training step.

    Attributes:
        partial, labels: (B, N, 3) scans of CAD shapes and their (B, N) parts, -1 for strays.
        whole, whole_labels: Those shapes complete.
        parts, shares: Their (B, P, n, 3) parts, and each part's (B, P) share of the surface.
        scan_rows: Which of the target's training scans to use.
    """

    partial: Tensor
    labels: Tensor
    whole: Tensor
    whole_labels: Tensor
    parts: Tensor
    shares: Tensor
    scan_rows: Tensor


class ScanData(ShapeData):
    """The data of the adaptive stage.

    Args:
        scans: Unlabelled scans: a folder, ``{path, up, front, weight, simulate}``, or a list of these. Without
            any, a simulated sensor scans a quarter of the source shapes, which training then sees in no other way.
        occlusion: How CAD shapes are made partial: by the simulated ``sensor``, or by the paper's ``crop``.
        scan_ratio: Scans per CAD shape in a step. The paper has 1.
    """

    def __init__(
        self,
        scans: Sources | None = None,
        occlusion: Literal["sensor", "crop"] = "sensor",
        scan_ratio: float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scan_sources = as_sources(scans or [])
        self.occlusion = occlusion
        self.scan_ratio = scan_ratio
        self._scans: dict[str, ShapeSet] = {}

    @cached_property
    def scan_readers(self) -> list[SourceReader]:
        return self.open_sources(self.scan_sources, "scans")

    @cached_property
    def training_shapes(self) -> ShapeSet:
        shapes = self.labelled_shapes("train")
        return shapes if self.scan_sources else without_held_out(shapes, self.sources)

    def scans(self, split: str) -> ShapeSet:
        if split not in self._scans:
            turned = self.frame == "input"
            if self.scan_sources:
                splits = [(r.split(split), r.source) for r in self.scan_readers]
                sources = [(simulate(s, turned) if entry.simulate else s, entry.weight) for s, entry in splits]
            else:
                keep = is_held_out if split == "train" else None
                sources = [(simulate(shapes, turned, keep), 1.0) for shapes in self.shapes(split).sources]
            self._scans[split] = ShapeSet(sources)
        if split != "val" and not len(self._scans[split]):
            folders = ", ".join(source.path for source in self.scan_sources or self.sources)
            raise PartlabError(f"{folders}: no scan falls in the {split} split; add some, or put some in {split}/")
        return self._scans[split]

    def simulated_scans(self, split: str) -> ShapeSet:
        """Scans of the source's own shapes."""
        return ShapeSet([(simulate(shapes, self.frame == "input"), 1.0) for shapes in self.shapes(split).sources])

    def scan_axes(self, source: int | None) -> tuple[str, str]:
        """What is known of the up and front of the cached scans of a target, or of the source's simulated ones."""
        reader = self.scan_readers[source] if source is not None and self.scan_sources else None
        if reader is None or not reader.holds_scans:
            return "y", "auto" if self.frame == "input" else "+z"
        if reader.up:
            return "y", "+z" if reader.front else "auto"
        return "auto", reader.front or "auto"

    def framed(self, scan: Shape) -> Shape:
        """A scan as the frame gives it. The papers' is its complete shape's cube, outside which points are dropped."""
        if self.frame == "input":
            return scan
        if scan.complete is None:
            raise PartlabError(f"--data.frame dataset places a scan by its complete shape, and {scan.id} has none")
        frame = Frame.cube(torch.tensor(scan.complete)[None])
        points, complete = (frame.enter(torch.tensor(cloud)[None])[0].numpy() for cloud in (scan.points, scan.complete))
        inside = (np.abs(points) <= 1 + 1e-6).all(1)
        # Where next to nothing is inside, the papers' code hands the network the truth; here the scan stays whole.
        return replace(scan, points=points[inside] if inside.sum() >= MIN_SEEN else points, complete=complete)

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "benchmark": "scans"}

    def fingerprint(self, *splits: str) -> str:
        trained = [super().fingerprint(*splits)] if "train" in splits else []
        return digest(trained, [self.scans(split).fingerprint for split in splits])

    def describe(self, *splits: str) -> dict[str, Any]:
        scans = [f"simulated from {s.path}" if s.simulate else s.path for s in self.scan_sources]
        return {**super().describe(*splits), "scans": scans or ["simulated from held-out source shapes"]}

    def training_size(self) -> int:
        return max(len(self.training_shapes), len(self.scans("train")))

    def training_signatures(self) -> Tensor:
        """The target's complete counterparts are never trained on."""
        return join_signatures(super().training_signatures(), self.scans("train").signatures()[:, 0])

    def training_sources(self) -> list[Source]:
        return [*self.sources, *self.scan_sources]

    def upstream_arguments(self) -> dict[str, Any]:
        return {"hold_out": not self.scan_sources}

    def draw(self, rng: np.random.Generator) -> Sequence[Tensor]:
        shapes = self.training_shapes
        points, labels = shapes.stack(shapes.draw(self.batch_size, rng).tolist(), DRAWN_POINTS, rng)
        scan_rows = self.scans("train").draw(ceil(self.batch_size * self.scan_ratio), rng)
        return points, labels, torch.from_numpy(scan_rows)

    def build(self, drawn: Sequence[Tensor], rng: TensorRandom, input_points: int) -> ScanBatch:
        points, labels, scan_rows = drawn
        batch = len(points)
        mask = labels != PADDING
        if self.occlusion == "crop":
            rows = pick(sensor.random_crop(points, mask, rng), input_points)
            partial = ops.gather(points, rows)
            seen_labels = labels.gather(1, rows)
        else:
            points = sensor.stretch(points, SCAN_STRETCH, rng)
            # Whole parts go unseen in real rooms.
            shown = sensor.without_a_part(labels, mask, self.part_count, HIDDEN_PART_SHARE, rng)
            partial, seen_labels = sensor.scan(points, labels, shown, input_points, rng)
        members = labels[:, None] == torch.arange(self.part_count, device=labels.device)[:, None]
        if self.frame == "dataset":
            frame = Frame.cube(points)
            points = frame.enter(points)
            partial = frame.enter(partial)
        else:
            error = SCAN_HEADING_ERROR * rng.normal(batch)
            points = turn(points, error)
            partial = turn(partial, error)
        counts = members.sum(-1)
        rows = pick(mask, SCAN_POINTS)
        return ScanBatch(
            partial,
            seen_labels.long().masked_fill(seen_labels == CLUTTER, -1),
            ops.gather(points, rows),
            labels.gather(1, rows).long(),
            ops.gather(points, pick(members, POINTS_PER_PART)),
            counts / counts.sum(1, keepdim=True).clamp(min=1),
            scan_rows,
        )
