"""Labelled CAD shapes beside unlabelled scans: the data of domain-adaptive completion."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import ceil, pi
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data import sensor
from partlab.data.base import Cases, ShapeData, Sources, as_sources, case_random
from partlab.data.cache import CachedShapes, cached, digest, write_shapes
from partlab.data.readers.base import bucket
from partlab.data.sensor import CLUTTER, TensorRandom
from partlab.data.shape_set import PADDING, ShapeSet
from partlab.data.sources import code_version
from partlab.errors import PartlabError
from partlab.shapes.frames import Frame, turn
from partlab.shapes.sampling import choose_rows, pick
from partlab.shapes.shape import Shape

POINTS = 2048
PART_POINTS = 512
WIDTH = 4096
STRETCH = 0.12
HEADING_ERROR = 0.06
HIDDEN_PART_SHARE = 0.15
CUT_OUT_SHARE = 0.25
HELD_OUT_ONE_IN = 4


class ScanBatch(NamedTuple):
    """A training step.

    Attributes:
        partial, labels: (B, N, 3) scans of CAD shapes and their (B, N) parts, -1 for strays.
        whole, whole_labels: Those shapes complete.
        parts, shares: Their (B, P, n, 3) parts, and each part's (B, P) share of the surface.
        real, real_labels: Posed target scans, and the segmenter's labels for them.
    """

    partial: Tensor
    labels: Tensor
    whole: Tensor
    whole_labels: Tensor
    parts: Tensor
    shares: Tensor
    real: Tensor
    real_labels: Tensor


class ScanCase(NamedTuple):
    """A scan as its source gives it, with the axes that are known; arrays are (N, 3).

    Attributes:
        complete: The whole object, if there is one.
        cut_out: A mask of the region that the cut-out test removes.
    """

    number: int
    points: np.ndarray
    complete: np.ndarray | None
    cut_out: np.ndarray
    up: str
    front: str

    def reference(self) -> tuple[Frame, Tensor]:
        """The frame of the scores, and in it up to (1, 2048, 3) points of the complete shape, or else of the scan."""
        cloud = self.points if self.complete is None else self.complete
        truth = torch.tensor(cloud[choose_rows(len(cloud), min(len(cloud), POINTS))], dtype=torch.float32)[None]
        frame = Frame.cube(truth)
        return frame, frame.enter(truth)


def simulate(shapes: CachedShapes, any_heading: bool, keep: Callable[[str], bool] | None = None) -> CachedShapes:
    """One fixed scan of each shape, with the shape as its complete counterpart."""

    def scans() -> Iterator[Shape]:
        for index, name in enumerate(shapes.ids):
            if keep is None or keep(name):
                rng = case_random(name, "scan")
                points = torch.tensor(shapes[index].points)[None]
                everything = torch.ones(points.shape[:2], dtype=torch.bool)
                seen = sensor.scan(points, everything.long(), everything, POINTS, rng)[0].unique_consecutive(dim=1)
                heading = rng.uniform(-pi, pi, 1) * any_heading
                yield Shape(
                    name, turn(seen, heading)[0].numpy(), complete=turn(points[:, -POINTS:], heading)[0].numpy()
                )

    key = digest("scans", code_version(), shapes.fingerprint, any_heading, keep is None)
    return CachedShapes(cached(key, lambda folder: write_shapes(scans(), folder)))


def _held_out(name: str) -> bool:
    return bucket(f"scan {name}", HELD_OUT_ONE_IN) == 0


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
        self.points = POINTS
        self.scan_ratio = scan_ratio
        self.posed: tuple[Tensor, Tensor] | None = None
        self._scans: dict[str, ShapeSet] = {}

    @cached_property
    def scan_readers(self) -> list[Any]:
        return self.open_sources(self.scan_sources, scans=True)

    @cached_property
    def training_shapes(self) -> ShapeSet:
        shapes = self.labelled_shapes("train")
        if self.scan_sources:
            return shapes
        weighted = [(source, entry.weight) for source, entry in zip(shapes.sources, self.sources, strict=True)]
        return ShapeSet(weighted, lambda name: not _held_out(name), shapes.labeller)

    def scans(self, split: str) -> ShapeSet:
        if split not in self._scans:
            turned = self.frame == "input"
            if self.scan_sources:
                splits = [(r.split(split), r.source) for r in self.scan_readers]
                sources = [(simulate(s, turned) if entry.simulate else s, entry.weight) for s, entry in splits]
            else:
                keep = _held_out if split == "train" else None
                sources = [(simulate(shapes, turned, keep), 1.0) for shapes in self.shapes(split).sources]
            self._scans[split] = ShapeSet(sources)
        if split != "val" and not len(self._scans[split]):
            folders = ", ".join(source.path for source in self.scan_sources or self.sources)
            raise PartlabError(f"{folders}: no scan falls in the {split} split; add some, or put some in {split}/")
        return self._scans[split]

    def scan_cases(self, scans: ShapeSet, synthetic: bool = False) -> Cases:
        def build(index: int) -> ScanCase:
            scan = scans[index]
            source = scans.rows[index][0]
            reader = None if synthetic or not self.scan_sources else self.scan_readers[source]
            up = "y"
            front = "auto" if self.frame == "input" else "+z"
            if reader is not None and reader.holds_scans:
                up, front = ("y", "+z" if reader.front else "auto") if reader.up else ("auto", reader.front or "auto")
            points = scan.points
            complete = scan.complete
            if self.frame == "dataset":
                points, complete = self._in_truth_frame(scan)
            centre = points[int(case_random(scan.id, "cut-out").uniform(0, len(points)))]
            distances = np.linalg.norm(points - centre, axis=1)
            cut_out = distances <= np.quantile(distances, CUT_OUT_SHARE)
            return ScanCase(index, points, complete, cut_out, up, front)

        return Cases(scans.ids, build)

    def _in_truth_frame(self, scan: Shape) -> tuple[np.ndarray, np.ndarray]:
        if scan.complete is None:
            raise PartlabError(f"--data.frame dataset places a scan by its complete shape, and {scan.id} has none")
        points, complete = (torch.tensor(cloud)[None] for cloud in (scan.points, scan.complete))
        frame = Frame.cube(complete)
        return frame.enter(points)[0].numpy(), frame.enter(complete)[0].numpy()

    def cases(self, split: str) -> Cases:
        if split == "val" and self.trainer is not None and self.trainer.state.fn == "fit":
            sources = [(simulate(shapes, self.frame == "input"), 1.0) for shapes in self.shapes("val").sources]
            return self.scan_cases(ShapeSet(sources), synthetic=True)
        return self.scan_cases(self.scans(split))

    def protocol(self) -> dict[str, Any]:
        return {**super().protocol(), "benchmark": "scans", "scale": "longest side 2"}

    def fingerprint(self, *splits: str) -> str:
        trained = [super().fingerprint(*splits)] if "train" in splits else []
        return digest(trained, [self.scans(split).fingerprint for split in splits])

    def describe(self, *splits: str) -> dict[str, Any]:
        scans = [f"simulated from {s.path}" if s.simulate else s.path for s in self.scan_sources]
        return {**super().describe(*splits), "scans": scans or ["simulated from held-out source shapes"]}

    def training_size(self) -> int:
        return max(len(self.training_shapes), len(self.scans("train")))

    def draw(self, rng: np.random.Generator) -> Sequence[Tensor]:
        shapes = self.training_shapes
        points, labels = shapes.stack(shapes.draw(self.batch_size, rng).tolist(), WIDTH, rng)
        if self.posed is None:
            return points, labels, points[:0], labels[:0]
        chosen = self.scans("train").draw(ceil(self.batch_size * self.scan_ratio), rng)
        return points, labels, self.posed[0][chosen], self.posed[1][chosen]

    def build(self, drawn: Sequence[Tensor], rng: TensorRandom) -> ScanBatch:
        points, labels, real, real_labels = drawn
        batch = len(points)
        mask = labels != PADDING
        if self.occlusion == "crop":
            centres = torch.nn.functional.normalize(rng.normal(batch, 1, 3), dim=-1)
            rows = pick(sensor.outside_ball(points, mask, centres, rng.uniform(0.25, 0.75, batch, 1)), self.points)
            partial = ops.gather(points, rows)
            seen_labels = labels.gather(1, rows)
        else:
            points = sensor.stretch(points, STRETCH, rng)
            real = sensor.mirror(real, rng)
            # Whole parts go unseen in real rooms.
            shown = sensor.without_a_part(labels, mask, self.part_count, HIDDEN_PART_SHARE, rng)
            partial, seen_labels = sensor.scan(points, labels, shown, self.points, rng)
        members = labels[:, None] == torch.arange(self.part_count, device=labels.device)[:, None]
        if self.frame == "dataset":
            frame = Frame.cube(points)
            points = frame.enter(points)
            partial = frame.enter(partial)
        else:
            error = HEADING_ERROR * rng.normal(batch)
            points = turn(points, error)
            partial = turn(partial, error)
        counts = members.sum(-1)
        rows = pick(mask, POINTS)
        return ScanBatch(
            partial,
            seen_labels.long().masked_fill(seen_labels == CLUTTER, -1),
            ops.gather(points, rows),
            labels.gather(1, rows).long(),
            ops.gather(points, pick(members, PART_POINTS)),
            counts / counts.sum(1, keepdim=True).clamp(min=1),
            real,
            real_labels.long(),
        )
