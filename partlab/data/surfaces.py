"""Complete shapes of any category, each with a simulated scan: the data of the surface stage."""

from functools import cached_property
from math import pi, radians
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab.data import sensor
from partlab.data.base import ShapeData, Sources
from partlab.data.outer_surface import outer_surfaces
from partlab.data.scanning import simulate_scans
from partlab.data.scans import ScanData
from partlab.data.sensor import TensorRandom
from partlab.data.shape_set import PADDING, ShapeSet
from partlab.data.sources import BUILTIN, MAX_FURNITURE_POINTS
from partlab.errors import PartlabError
from partlab.shapes.categories import FURNITURE, KINDS, Category, find_category, without_parts
from partlab.shapes.frames import bounds, rotation_matrices

DIAGONAL = 2.0
STRETCH = 0.2
WARPED_SHARE = 0.5
# An object without one of these is whole, so a scan that lacks one gives no reason to add it.
OPTIONAL_PARTS = ("back", "armrest", "ladder")
UNFRAMED_SHARE = 0.3
KNOWN_FLOOR_SHARE = 0.4


class SurfaceBatch(NamedTuple):
    """A training step, on shapes whose box has a diagonal of ``DIAGONAL``.

    Attributes:
        partial: (B, N, 3) scans, not quite level or frontal.
        complete, labels: (B, M, 3) their shapes' outer surfaces, and (B, M) parts, negative where unknown.
        box, true_box: (B, 2, 3) the corners that the network is given, and those of the complete shape.
        framed: (B,) whether ``box`` is a guess at the complete shape's, or only the scan's own.
        on_floor: (B,) whether its bottom is exactly the floor.
        rotation, quarter: (B, 3) the small rotation vector and (B,) quarter turns that took the shape off its pose.
        kinds: (B,) indices into the data's kinds; -1 where unknown.
    """

    partial: Tensor
    complete: Tensor
    labels: Tensor
    box: Tensor
    true_box: Tensor
    framed: Tensor
    on_floor: Tensor
    rotation: Tensor
    quarter: Tensor
    kinds: Tensor


def _corners(points: Tensor) -> Tensor:
    return torch.stack(points.mT.contiguous().aminmax(dim=-1), 1)


def _reshaped(points: Tensor, rng: TensorRandom) -> Tensor:
    """Other proportions, at radius about 1. Each axis is warped along itself, so boards stay flat and legs upright."""
    batch = len(points)
    amplitude = rng.uniform(-0.07, 0.07, batch, 1, 3) * rng.bernoulli(WARPED_SHARE, batch, 1, 1)
    # An odd function of x keeps the symmetry.
    phase = rng.uniform(0, 2 * pi, batch, 1, 3) * (torch.arange(3, device=points.device) == 1)
    points = sensor.stretch(points + amplitude * (points * rng.uniform(2, 5, batch, 1, 3) + phase).sin(), STRETCH, rng)
    low, high = _corners(points).split(1, 1)
    return (points - (low + high) / 2) * (DIAGONAL / (high - low).norm(dim=-1, keepdim=True))


def _pose_errors(framed: Tensor, rng: TensorRandom) -> tuple[Tensor, Tensor]:
    """What is left wrong by the segmenter, or by the network's own earlier looks."""
    batch = len(framed)
    heading = rng.normal(batch) * torch.where(framed, radians(1.2), radians(5))
    heading = heading.where(~rng.bernoulli(0.25, batch) | framed, rng.uniform(-pi / 4, pi / 4, batch))
    heading = heading + rng.normal(batch) * radians(5) * rng.bernoulli(0.06, batch)
    tilt = rng.normal(batch, 2) * (rng.bernoulli(0.3, batch) * torch.where(framed, radians(1), radians(5)))[:, None]
    turned = rng.uniform(0, 1, batch) < torch.where(framed, 0.08, 0.35)
    return torch.stack([tilt[:, 0], heading, tilt[:, 1]], -1), rng.uniform(1, 4, batch).long() * turned


def _guessed_box(true_box: Tensor, seen_box: Tensor, on_floor: Tensor, rng: TensorRandom) -> Tensor:
    """A side is guessed the worse, the more of the object is missing there."""
    batch = len(true_box)
    spread = 0.012 + 0.25 * (true_box - seen_box).abs() + 0.08 * rng.bernoulli(0.08, batch, 2, 3)
    is_floor = torch.arange(6, device=true_box.device).view(2, 3) == 1
    low, high = (true_box + spread * rng.normal(batch, 2, 3) * ~(is_floor & on_floor[:, None, None])).unbind(1)
    return torch.stack([low.minimum(seen_box[:, 0] + 0.02), high.maximum(seen_box[:, 1] - 0.02)], 1)


class SurfaceData(ShapeData):
    """The data of the surface stage. Part labels are used where there are any.

    Args:
        scans: Scans to validate and test on, as for PPCC. Without any, the source's shapes are scanned in simulation.
    """

    def __init__(self, scans: Sources | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if self.frame != "input":
            raise PartlabError("the surface stage frames each scan itself; leave out --data.frame")
        self.scan_data = ScanData(scans, **kwargs)
        self.scan_data.category = self.category
        self.kinds = KINDS if self.category == FURNITURE else {self.category.name: list(range(self.part_count))}

    def find_category(self, name: str, parts: list[str] | int | None) -> Category:
        """Clusters would teach this stage nothing."""
        category = find_category(name, parts)
        return without_parts(category.name) if category.clustered else category

    @cached_property
    def training_shapes(self) -> ShapeSet:
        pairs = zip(self.shapes("train").sources, self.sources, strict=True)
        return ShapeSet([(outer_surfaces(shapes), source.weight) for shapes, source in pairs])

    def upstream_arguments(self) -> dict[str, Any]:
        return {"category": FURNITURE.name, "source": BUILTIN, "parts": None}

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, ...]:
        shapes = self.training_shapes
        indices = shapes.draw(self.batch_size, rng).tolist()
        points, labels = shapes.stack(indices, MAX_FURNITURE_POINTS, rng)
        numbers = {kind: number for number, kind in enumerate(self.kinds)}
        kinds = [shapes[index].category or self.category.name for index in indices]
        needed = [part for part, name in enumerate(self.category.part_names) if name not in OPTIONAL_PARTS]
        # Scanners miss legs above all.
        odds = {part: 4 if self.category.part_names[part] == "leg" else 1 for part in needed}
        removed = [
            max(odds.keys() & self.kinds.get(kind, ()), key=lambda part: odds[part] * rng.random(), default=-9)
            for kind in kinds
        ]
        return points, labels, torch.tensor([numbers.get(kind, -1) for kind in kinds]), torch.tensor(removed)

    def build(self, drawn: Any, rng: TensorRandom, input_points: int) -> SurfaceBatch:
        points, labels, kinds, removed = drawn
        batch = len(points)
        points = _reshaped(points, rng)
        partial = simulate_scans(points, labels != PADDING, labels == removed[:, None].to(labels), input_points, rng)
        framed = ~rng.bernoulli(UNFRAMED_SHARE, batch)
        on_floor = framed & rng.bernoulli(KNOWN_FLOOR_SHARE, batch)
        rotation, quarter = _pose_errors(framed, rng)
        about_y = torch.arange(3, device=points.device) == 1
        turned = (rotation_matrices(rotation) @ rotation_matrices(quarter[:, None] * (pi / 2) * about_y)).mT
        partial = partial @ turned
        complete = points @ turned
        seen_box = torch.stack(bounds(partial), 1)
        true_box = _corners(complete)
        box = _guessed_box(true_box, seen_box, on_floor, rng).where(framed[:, None, None], seen_box)
        return SurfaceBatch(partial, complete, labels.long(), box, true_box, framed, on_floor, rotation, quarter, kinds)
