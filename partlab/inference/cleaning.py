"""Telling an object from the floor under it, the walls behind it and the stray points around it."""

from itertools import combinations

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
MAX_PLANES = 3
MAX_SHARE_BEHIND = 0.03
MAX_WALL_TILT = 0.1
# A wall runs past the object by this share of its size, on two of its sides and top. What stands before it has this
# share of the points, and of its own width as its depth.
WALL_OVERHANG = 0.15
MIN_OBJECT_SHARE = 0.1
MIN_OBJECT_DEPTH = 0.25
# Unlike a frame or a rail, it fills this share of a grid over it, although the object hides some.
WALL_CELLS = 8
MIN_WALL_FILL = 0.7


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


def _is_wall(plane: np.ndarray, rest: np.ndarray, normal: np.ndarray) -> bool:
    """Whether a vertical plane's points frame the others, as an object's own back or front would not."""
    axes = np.stack([[normal[2], 0, -normal[0]], [0, 1, 0], normal], 1)
    (low, high), (least, most) = (np.quantile(cloud @ axes, [0.01, 0.99], axis=0) for cloud in (plane, rest))
    width, height, depth = most - least
    margin = WALL_OVERHANG * max(width, height)
    overhangs = np.array([least[0] - low[0], high[0] - most[0], high[1] - most[1]]) > margin
    filled = (np.histogramdd(plane @ axes[:, :2], WALL_CELLS)[0] > 0).mean() > MIN_WALL_FILL
    return bool(filled and overhangs.sum() >= 2 and low[1] < least[1] + margin and depth > MIN_OBJECT_DEPTH * width)


def _walls(points: np.ndarray) -> np.ndarray:
    """A mask of one wall or a corner's two, in a y-up cloud that has no floor."""
    thickness = FLOOR_THICKNESS * _core_box(points)[2]
    layers = []
    for normal in supporting_planes(points):
        if abs(normal[1]) < MAX_WALL_TILT:
            depths = points @ normal
            layers.append((normal, depths < np.quantile(depths, MAX_SHARE_BEHIND + MIN_FLOOR_SHARE) + thickness))
    for chosen in (*combinations(layers, 2), *combinations(layers, 1)):
        walls = np.any([layer for _, layer in chosen], 0)
        rest = points[~walls]
        enough = len(rest) >= max(MIN_POINTS, MIN_OBJECT_SHARE * len(points))
        if enough and all(_is_wall(points[layer], rest, normal) for normal, layer in chosen):
            return np.asarray(walls)
    return np.zeros(len(points), bool)


def _floor_height(layer: np.ndarray, rest: np.ndarray, segmenter: Segmenter) -> float | None:
    """A flat bottom layer may as well be a seat without legs or a lamp's foot, so the segmenter has the last word."""
    low, high, size = _core_box(rest)
    near = layer[(np.abs(layer - (low + high) / 2) < 1.4 * size).all(1)]
    if len(near) < MIN_POINTS:
        return None
    # The segmenter knows patches of floor, not acres.
    patch = near[choose_rows(len(near), min(len(near), len(rest)))]
    rows = choose_rows(len(patch) + len(rest), segmenter.dims.input_points)
    cloud = torch.from_numpy(np.concatenate([patch, rest])[rows]).to(next(segmenter.parameters()))
    clutter = segmenter.predict(cloud[None]).labels[0].softmax(-1)[:, -1].cpu().numpy()[rows < len(patch)]
    return float(np.median(near[:, 1])) if len(clutter) and clutter.mean() > 0.5 else None


def object_rows(points: np.ndarray, segmenter: Segmenter | None) -> tuple[np.ndarray, float | None]:
    """The rows of a y-up cloud that belong to the object, and the height of the floor if it has one."""

    def cleaned(rows: np.ndarray) -> np.ndarray:
        rows = rows[~_walls(points[rows])]
        return rows[without_strays(points[rows])]

    if segmenter is None:
        return without_strays(points), None
    if (slab := _lowest_slab(points)) is not None:
        above = cleaned(np.flatnonzero(~slab))
        if (floor := _floor_height(points[slab], points[above], segmenter)) is not None:
            return above, floor
    return cleaned(np.arange(len(points))), None
