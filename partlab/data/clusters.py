"""Co-segmentation by clustering, for categories without part labels."""

import numpy as np
from scipy.cluster.vq import kmeans

from partlab.data.shape_set import ShapeSet

FITTED_SHAPES = 200
FITTED_POINTS = 100


def _position(points: np.ndarray) -> np.ndarray:
    """Where points lie within their shape's box, with left and right folded together."""
    axes = np.ascontiguousarray(points.T)
    low = axes.min(1, keepdims=True)
    extent = np.ptp(axes, axis=1, keepdims=True)
    unit = 2 * (axes - low - extent / 2) / np.maximum(extent, extent.max() / 3)
    unit[0] = np.abs(unit[0])
    return unit.T


class Clusters:
    """K-means centres shared by a category, so that a part lies in the same place on every shape."""

    def __init__(self, shapes: ShapeSet, count: int) -> None:
        spread = np.linspace(0, len(shapes) - 1, FITTED_SHAPES).astype(int)
        pooled = np.concatenate([_position(shapes[index].points)[:FITTED_POINTS] for index in spread])
        centres = kmeans(pooled, count, iter=4, seed=0)[0]
        self.centres = centres[centres[:, 1].argsort()]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return (_position(points) @ self.centres.T - np.square(self.centres).sum(1) / 2).argmax(1)
