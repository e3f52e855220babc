"""Telling an object from the floor under it and the stray points around it."""

import numpy as np
import torch

from partlab import ops
from partlab.nets import Segmenter
from partlab.shapes.sampling import choose_rows

MIN_POINTS = 32
SPACING_NEIGHBOURS = 6
# A stray point's neighbours are this many times farther away than is usual for the cloud.
STRAY_SPACING = 4.0
FLOOR_THICKNESS = 0.02
MIN_FLOOR_SHARE = 0.04
PLANE_POINTS = 1024
PLANE_TRIALS = 512
MAX_PLANES = 2
MAX_SHARE_BEHIND = 0.03


def _core_box(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    low, high = np.quantile(points, [0.05, 0.95], axis=0)
    return low, high, float((high - low).max())


def without_strays(points: np.ndarray) -> np.ndarray:
    """The rows of distinct (N, 3) points that are neither isolated nor far outside the bulk."""
    cloud = torch.from_numpy(points)[None]
    spacing = ops.knn(cloud, cloud, SPACING_NEIGHBOURS)[0][0, :, -1].numpy()
    rows = np.flatnonzero(spacing <= STRAY_SPACING * np.median(spacing))
    low, high, size = _core_box(points[rows])
    rows = rows[((points[rows] >= low - size) & (points[rows] <= high + size)).all(1)]
    return rows if len(rows) >= MIN_POINTS else np.arange(len(points))


def _lowest_slab(points: np.ndarray) -> np.ndarray | None:
    """A mask of the densest thin layer near the bottom of a y-up cloud, and of whatever lies below it."""
    heights = np.sort(points[:, 1])
    thickness = FLOOR_THICKNESS * min(
        _core_box(points)[2], 2 * (heights[-len(heights) // 100] - heights[len(heights) // 20])
    )
    starts = heights[: len(heights) // 10]
    counts = np.searchsorted(heights, starts + 2 * thickness, "right") - np.arange(len(starts))
    if counts.max() < MIN_FLOOR_SHARE * len(points):
        return None
    layer = heights[counts.argmax() :][: counts.max()]
    slab = points[:, 1] <= np.median(layer) + 1.5 * thickness
    return slab if (~slab).sum() >= MIN_POINTS else None


def supporting_planes(points: np.ndarray) -> list[np.ndarray]:
    """The inward normals of the largest planes that have next to nothing of a shuffled cloud behind them."""
    sample = points[choose_rows(len(points), min(len(points), PLANE_POINTS))]
    thickness = FLOOR_THICKNESS * _core_box(sample)[2] / 2
    a, b, c = sample[np.random.default_rng(0).integers(len(sample), size=(3, PLANE_TRIALS))]
    normals = np.cross(b - a, c - a)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
    normals *= np.sign(((sample.mean(0) - a) * normals).sum(1, keepdims=True))
    heights = normals @ sample.T - (normals * a).sum(1, keepdims=True)
    inside = np.abs(heights) < thickness
    shares = inside.mean(1) * ((heights < -2 * thickness).mean(1) < MAX_SHARE_BEHIND) * normals.any(1)
    planes: list[np.ndarray] = []
    while len(planes) < MAX_PLANES and shares.max() > 2 * MIN_FLOOR_SHARE:
        best = shares.argmax()
        fitted = np.linalg.eigh(np.cov(sample[inside[best]].T))[1][:, 0]
        planes.append(fitted * np.copysign(1, fitted @ normals[best]))
        shares *= normals @ normals[best] < 0.9
    return planes


def object_rows(points: np.ndarray, segmenter: Segmenter | None) -> tuple[np.ndarray, float | None]:
    """The rows of a y-up cloud that belong to the object, and the height of the floor if it has one.

    A flat bottom layer may as well be a seat without legs or a lamp's foot, so the segmenter has the last word.
    """
    slab = _lowest_slab(points)
    if slab is None or segmenter is None:
        return without_strays(points), None
    above = np.flatnonzero(~slab)[without_strays(points[~slab])]
    low, high, size = _core_box(points[above])
    near = np.flatnonzero(slab & (np.abs(points - (low + high) / 2) < 1.4 * size).all(1))
    if len(near) < MIN_POINTS:
        return without_strays(points), None
    # The segmenter knows patches of floor, not acres.
    shown = np.concatenate([near[choose_rows(len(near), min(len(near), len(above)))], above])
    shown = shown[choose_rows(len(shown), segmenter.dims.input_points)]
    cloud = torch.from_numpy(points[shown]).to(next(segmenter.parameters()))
    clutter = segmenter.predict(cloud[None]).labels[0].softmax(-1)[:, -1].cpu().numpy()
    is_floor = slab[shown].any() and clutter[slab[shown]].mean() > 0.5
    return (above, float(np.median(points[near, 1]))) if is_floor else (without_strays(points), None)
