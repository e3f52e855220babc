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
    two_way_distances,
)
from partlab.ops.matching import emd
from partlab.ops.pooling import feature_neighbours, max_pool, neighbour_max
from partlab.ops.retrieval import nearest_clouds

__all__ = [
    "chamfer",
    "emd",
    "farthest_points",
    "feature_neighbours",
    "gather",
    "knn",
    "knn_indices",
    "length_mask",
    "masked_mean",
    "max_pool",
    "nearest_clouds",
    "nearest_distances",
    "neighbour_max",
    "two_way_distances",
]
