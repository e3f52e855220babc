"""Fixed, simulated scans of complete shapes, and the training shapes that are set aside for them."""

from collections.abc import Callable, Iterator, Sequence
from math import pi

import numpy as np
import torch

from partlab.data import sensor
from partlab.data.cached_shapes import CachedShapes, SignedShape, cache_shapes
from partlab.data.readers.base import bucket
from partlab.data.shape_set import ShapeSet
from partlab.data.sources import Source, code_version
from partlab.digests import digest
from partlab.shapes.frames import turn
from partlab.shapes.shape import Shape

SCAN_POINTS = 2048
HELD_OUT_ONE_IN = 4


def scan_of(shape: Shape, any_heading: bool) -> tuple[np.ndarray, np.ndarray]:
    """A shape's one fixed scan, and all of the shape's points in the same heading."""
    rng = sensor.case_random(shape.id, "scan")
    points = torch.tensor(shape.points)[None]
    everything = torch.ones(points.shape[:2], dtype=torch.bool)
    seen = sensor.scan(points, everything.long(), everything, SCAN_POINTS, rng)[0].unique_consecutive(dim=1)
    heading = rng.uniform(-pi, pi, 1) * any_heading
    return turn(seen, heading)[0].numpy(), turn(points, heading)[0].numpy()


def simulate(shapes: CachedShapes, any_heading: bool, keep: Callable[[str], bool] | None = None) -> CachedShapes:
    """One fixed scan of each shape, with ``SCAN_POINTS`` of the shape as its complete counterpart."""

    def scans() -> Iterator[SignedShape]:
        for index, name in enumerate(shapes.ids):
            if keep is None or keep(name):
                seen, surface = scan_of(shapes[index], any_heading)
                yield Shape(name, seen, complete=surface[-SCAN_POINTS:]), shapes.signatures[index]

    return cache_shapes(digest("scans", shapes.fingerprint, any_heading, keep is None), code_version(), scans)


def is_held_out(name: str) -> bool:
    """Whether a training shape is one of those that stand in for a target, and are seen only as a scan."""
    return bucket(f"scan {name}", HELD_OUT_ONE_IN) == 0


def without_held_out(shapes: ShapeSet, sources: Sequence[Source]) -> ShapeSet:
    weighted = [(cached, source.weight) for cached, source in zip(shapes.sources, sources, strict=True)]
    return ShapeSet(weighted, lambda name: not is_held_out(name), shapes.labeller)
