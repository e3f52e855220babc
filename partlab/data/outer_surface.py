"""The surface that a scanner could ever see. CAD models also have faces inside and between their parts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from partlab.data.cached_shapes import CachedShapes, SignedShape, cache_shapes
from partlab.data.depth_camera import look, point_spacing
from partlab.data.sources import code_version
from partlab.data.workers import in_parallel
from partlab.digests import digest
from partlab.shapes.frames import even_directions, to_unit_sphere
from partlab.shapes.shape import Shape

VIEWS = 20
DISTANCE = 6.0
TOLERANCE = 1.5


def outer_points(points: np.ndarray) -> np.ndarray:
    """(N,) which points of a shuffled cloud of radius 1 are seen from some direction."""
    cloud = torch.tensor(points, dtype=torch.float32)[None]
    x, y, z = even_directions(VIEWS, cloud.device).T
    spacing = point_spacing(cloud, torch.tensor([len(points)]))
    view = look(cloud.expand(VIEWS, -1, -1), spacing, x.atan2(z), y.asin(), torch.tensor([DISTANCE]), TOLERANCE)
    return view.seen.any(0).numpy()


def _outer_surface(shape: Shape) -> Shape:
    points = to_unit_sphere(shape.points)
    kept = outer_points(points)
    labels = None if shape.labels is None else shape.labels[kept]
    return replace(shape, points=points[kept].astype(np.float32), labels=labels, instances=None)


def outer_surfaces(shapes: CachedShapes) -> CachedShapes:
    """The shapes at radius 1, without their inner points."""

    def outer() -> Iterator[SignedShape]:
        surfaces = in_parallel(_outer_surface, [shapes[index] for index in range(len(shapes))])
        return zip(surfaces, shapes.signatures, strict=True)

    return cache_shapes(digest("outer", shapes.fingerprint), code_version(), outer)
