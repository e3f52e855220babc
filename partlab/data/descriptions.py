"""Measuring each part of each shape, which decides the words that describe it."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data.cache import cached
from partlab.data.shape_set import ShapeSet
from partlab.data.sources import MAX_CACHED_POINTS, code_version
from partlab.digests import digest
from partlab.shapes.attributes import ATTRIBUTES, MEASURED_POINTS, measure
from partlab.shapes.categories import Category
from partlab.shapes.frames import bounds
from partlab.shapes.sampling import pick

# A part is removed only if both it and the rest hold this share of the points.
MIN_REMOVED_SHARE = 0.01


def rest_extent(points: Tensor, rest: Tensor) -> Tensor:
    low, high = bounds(ops.gather(points, pick(rest, MEASURED_POINTS)))
    return high - low


def measure_parts(shapes: ShapeSet, category: Category) -> Tensor:
    """(S, P, A) measurements, NaN for a part that cannot be removed."""

    def measure_batch(indices: np.ndarray) -> Tensor:
        points, labels = shapes.stack(indices.tolist(), MAX_CACHED_POINTS)
        rows = []
        for index, part in enumerate(category.parts):
            inside = labels == index
            rest = (labels >= 0) & (labels != index)
            cloud = ops.gather(points, pick(inside, MEASURED_POINTS))
            values = measure(cloud, rest_extent(points, rest), torch.full((len(points),), part.normal))
            removable = inside.sum(1).minimum(rest.sum(1)) >= (MIN_REMOVED_SHARE * (labels >= 0).sum(1)).clamp(min=1)
            rows.append(values.masked_fill(~removable[:, None], torch.nan))
        return torch.stack(rows, 1)

    def fill(folder: Path) -> None:
        # Small results kept between large temporaries would fragment the heap, and memory would grow with the data.
        values = np.empty((len(shapes), len(category.parts), len(ATTRIBUTES)), np.float32)
        for batch in np.split(np.arange(len(shapes)), range(32, len(shapes), 32)):
            values[batch] = measure_batch(batch).numpy()
        np.save(folder / "values.npy", values)

    subject = digest("measurements", shapes.fingerprint, category, getattr(shapes.labeller, "centres", None))
    return torch.from_numpy(cached(subject, code_version(), fill, lambda folder: np.load(folder / "values.npy")))
