"""What a floor and a camera say of a network's new points, whichever network that is."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from partlab import ops
from partlab.errors import PartlabError
from partlab.shapes.frames import three_numbers

FOOT_QUANTILE = 0.003
MIN_FOOT_POINTS = 8
# A base is lengthened by at most this factor; an object farther from the floor hangs, or stands on something else.
MAX_STRETCH = 3.0
RAYS = 10
# In diagonals of the object.
DEPTH_MARGIN = 0.03


def stood_on_floor(heights: np.ndarray, bottom: float, floor: float) -> np.ndarray:
    """New points' heights, with those under the scan's ``bottom`` scaled so that the feet end on the floor."""
    below = heights < bottom
    if bottom <= floor or below.sum() < MIN_FOOT_POINTS:
        return heights
    stretch = (bottom - floor) / (bottom - np.quantile(heights[below], FOOT_QUANTILE))
    return np.where(below, bottom - stretch * (bottom - heights), heights) if stretch < MAX_STRETCH else heights


def camera_position(camera: ArrayLike) -> np.ndarray:
    position = three_numbers(camera if isinstance(camera, str) else " ".join(map(str, np.ravel(camera))))
    if position is None:
        raise PartlabError(f"--camera (camera=) must be three numbers, as in 0,1.5,2; not {camera!r}")
    return position


def seen_through(points: np.ndarray, returns: np.ndarray, camera: np.ndarray, diagonal: float) -> np.ndarray:
    """(N,) which points would have hidden the ``returns`` around their line of sight from the camera."""
    ranges, depths = (np.linalg.norm(cloud - camera, axis=1).clip(1e-12) for cloud in (points, returns))
    sights, rays = (
        torch.from_numpy((cloud - camera) / lengths[:, None])[None]
        for cloud, lengths in ((points, ranges), (returns, depths))
    )
    angles, nearest = (found[0].numpy() for found in ops.knn(sights, rays, RAYS))
    around = angles < float(ops.knn(rays, rays, RAYS + 1)[0][..., -1].median())
    # Rays on one side only pass an edge, behind which the point may lie.
    offsets = ((rays[0].numpy()[nearest] - sights[0, :, None].numpy()) * around[..., None]).sum(1)
    surrounded = np.linalg.norm(offsets, axis=1) < (angles * around).sum(1) / 2
    return surrounded & (depths[nearest].min(1) > ranges + DEPTH_MARGIN * diagonal)
