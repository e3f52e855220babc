"""Signatures, by which a shape is recognised under another name, order, pose, scale or file format."""

from hashlib import sha256

import numpy as np
import torch
from torch import Tensor

from partlab.shapes.shape import Shape

SIGNATURE_SIZE = 6
# Far below the difference between two samples of one surface, and above what rounding to a file does.
SIGNATURE_TOLERANCE = 2e-5


def no_signatures() -> Tensor:
    return torch.empty(0, SIGNATURE_SIZE)


def _of_points(points: np.ndarray) -> np.ndarray:
    """Samples of the characteristic function of the distances from the centroid."""
    offsets = points - points.mean(0, dtype=np.float64)
    radii = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    angles = (2 * radii / radii.mean()).astype(np.float32)
    return np.array([np.cos(frequency * angles).mean(dtype=np.float64) for frequency in range(1, SIGNATURE_SIZE + 1)])


def _of_name(name: str) -> np.ndarray:
    return np.frombuffer(sha256(name.encode()).digest(), "<u2", SIGNATURE_SIZE) / 2**16


def shape_signatures(shape: Shape) -> np.ndarray:
    """(3, SIGNATURE_SIZE): of its points, its complete counterpart and its origin; NaN for what it lacks."""
    absent = np.full(SIGNATURE_SIZE, np.nan)
    complete = absent if shape.complete is None else _of_points(shape.complete)
    origin = _of_name(shape.origin) if shape.origin else absent
    return np.stack([_of_points(shape.points), complete, origin]).astype(np.float32)


def join_signatures(*signatures: Tensor) -> Tensor:
    """(S, SIGNATURE_SIZE) the distinct ones among (..., SIGNATURE_SIZE) signatures."""
    rows = torch.cat([no_signatures(), *(table.reshape(-1, SIGNATURE_SIZE) for table in signatures)])
    return torch.from_numpy(np.unique(rows[rows.isfinite().all(1)].numpy(), axis=0))


def recognised(signatures: Tensor, known: Tensor) -> np.ndarray:
    """(S,) which shapes have one of their (S, K, SIGNATURE_SIZE) signatures among the ``known`` ones."""
    from scipy.spatial import KDTree

    queries = signatures.nan_to_num(9).numpy()
    distances = KDTree(known.numpy()).query(queries, p=np.inf, distance_upper_bound=SIGNATURE_TOLERANCE)[0]
    return np.isfinite(distances).any(1)
