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
from partlab.data.sources import BUILTIN
from partlab.errors import PartlabError
from partlab.nets.surface.recogniser import THINNING
from partlab.shapes.categories import FURNITURE, KINDS, OPTIONAL_PARTS, Category, find_category, without_parts
from partlab.shapes.frames import quaternion_matrices, rotation_matrices
from partlab.shapes.furniture.assortment import FURNITURE_POINTS
from partlab.shapes.sampling import subsample

DIAGONAL = 2.0
STRETCH = 0.2
WARPED_SHARE = 0.5
WRONG_FRONT_SHARE = 0.07
KNOWN_FLOOR_SHARE = 0.3
BENT_SHARE = 0.12


class PoseViews(NamedTuple):
    """Each scan four times, as the recogniser meets it on the way to its pose.

    Attributes:
        points: (4, B, n, 3): in any pose, upright at any heading, nearly posed, and as in ``SurfaceBatch.partial``.
        up, heading: (B, 3) of the first, and (B,) of the second.
        rotations: (2, B, 3) the rotation vectors by which the last two are off, less whole quarter turns.
    """

    points: Tensor
    up: Tensor
    heading: Tensor
    rotations: Tensor


class SurfaceBatch(NamedTuple):
    """A training step, on shapes whose box has a diagonal of ``DIAGONAL``.

    Attributes:
        partial: (B, N, 3) scans, not quite level or frontal.
        complete, labels: (B, M, 3) their shapes' outer surfaces, and (B, M) parts, negative where unknown.
        true_box, box_noise: (B, 2, 3) the corners of the complete shape, and errors to add to a guess at them.
        on_floor, whole: (B,) whether the floor's height is given, and whether the scan lacks nothing.
        kinds: (B,) indices into the data's kinds; -1 where unknown.
    """

    partial: Tensor
    complete: Tensor
    labels: Tensor
    true_box: Tensor
    box_noise: Tensor
    on_floor: Tensor
    whole: Tensor
    kinds: Tensor
    views: PoseViews


def _corners(points: Tensor) -> Tensor:
    return torch.stack(points.mT.contiguous().aminmax(dim=-1), 1)


def _bent(points: Tensor, rng: TensorRandom) -> Tensor:
    """At times tapered, leaning, bowed or rounded in plan: unlike any design, but as level and symmetric as before."""
    batch = len(points)
    taper, lean, bow, rounding = rng.uniform(-1, 1, 4, batch, 1) * rng.bernoulli(BENT_SHARE, 4, batch, 1)
    x, y, z = points.unbind(-1)
    scale = (0.3 * taper * y).exp()
    bulge = 0.5 * rounding.abs()
    across = scale * x * (1 - bulge * z.square())
    return torch.stack([across, y, scale * z * (1 - bulge * x.square()) + 0.2 * lean * y + 0.4 * bow * x.square()], -1)


def _reshaped(points: Tensor, rng: TensorRandom) -> Tensor:
    """Other proportions, at radius about 1. Each axis is warped along itself, so boards stay flat and legs upright."""
    batch = len(points)
    amplitude = rng.uniform(-0.07, 0.07, batch, 1, 3) * rng.bernoulli(WARPED_SHARE, batch, 1, 1)
    # An odd function of x keeps the symmetry.
    phase = rng.uniform(0, 2 * pi, batch, 1, 3) * (torch.arange(3, device=points.device) == 1)
    points = points + amplitude * (points * rng.uniform(2, 5, batch, 1, 3) + phase).sin()
    points = sensor.stretch(_bent(points, rng), STRETCH, rng)
    low, high = _corners(points).split(1, 1)
    return (points - (low + high) / 2) * (DIAGONAL / (high - low).norm(dim=-1, keepdim=True))


def _about_y(angles: Tensor) -> Tensor:
    return rotation_matrices(angles[:, None] * (torch.arange(3, device=angles.device) == 1))


def _pose_error(batch: int, heading: float, tilt: float, rng: TensorRandom) -> tuple[Tensor, Tensor]:
    """(B, 3) rotation vectors of about so many degrees, and their matrices with at times another side as the front."""
    headings = rng.normal(batch) * radians(heading) * (1 + 3 * rng.bernoulli(0.06, batch))
    tilts = rng.normal(2, batch) * radians(tilt) * rng.bernoulli(0.4, batch)
    vectors = torch.stack([tilts[0], headings, tilts[1]], -1)
    quarters = rng.uniform(1, 4, batch).floor() * rng.bernoulli(WRONG_FRONT_SHARE, batch)
    return vectors, rotation_matrices(vectors) @ _about_y(quarters * pi / 2)


def _pose_views(scans: Tensor, last_error: tuple[Tensor, Tensor], rng: TensorRandom) -> PoseViews:
    batch = len(scans)
    anywhere = quaternion_matrices(rng.normal(batch, 4))
    heading = rng.uniform(-pi, pi, batch)
    vectors, matrices = zip(_pose_error(batch, 6, 7, rng), last_error, strict=True)
    rotations = torch.stack([anywhere, _about_y(heading), *matrices])
    points = subsample(scans, scans.shape[1] // THINNING) @ rotations.mT
    return PoseViews(points, anywhere[..., 1], heading, torch.stack(vectors))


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

    def describe(self, *splits: str) -> dict[str, Any]:
        described = super().describe(*splits)
        sources = zip(described["labels"], self.shapes(splits[0]).sources, strict=True)
        return described | {
            "labels": [labels if any(shapes.labelled) else "no part labels" for labels, shapes in sources]
        }

    def upstream_arguments(self) -> dict[str, Any]:
        return {"category": FURNITURE.name, "source": BUILTIN, "parts": None}

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, ...]:
        shapes = self.training_shapes
        indices = shapes.draw(self.batch_size, rng).tolist()
        points, labels = shapes.stack(indices, FURNITURE_POINTS, rng)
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
        lost = labels == removed[:, None].to(labels)
        partial, whole = simulate_scans(points, labels != PADDING, lost, input_points, rng)
        error = _pose_error(batch, 1.3, 1, rng)
        views = _pose_views(partial, error, rng)
        partial = partial @ error[1].mT
        complete = points @ error[1].mT
        on_floor = rng.bernoulli(KNOWN_FLOOR_SHARE, batch)
        # Boxes are guessed worse for designs that were never trained on.
        noise = rng.normal(batch, 2, 3) * (0.006 + 0.1 * rng.bernoulli(0.07, batch, 2, 3))
        return SurfaceBatch(partial, complete, labels.long(), _corners(complete), noise, on_floor, whole, kinds, views)
