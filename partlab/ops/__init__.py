"""Exact geometry operators on batched (B, N, 3) tensors: numba on CPU, Triton on CUDA, torch elsewhere."""

from partlab.ops.geometry import (
    chamfer,
    farthest_points,
    gather,
    knn,
    knn_indices,
    length_mask,
    masked_mean,
    nearest_distances,
)
from partlab.ops.pooling import max_pool, neighbour_max

__all__ = [
    "chamfer",
    "farthest_points",
    "gather",
    "knn",
    "knn_indices",
    "length_mask",
    "masked_mean",
    "max_pool",
    "nearest_distances",
    "neighbour_max",
]
