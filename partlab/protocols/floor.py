"""The sampling floor: what another sample of the true surface would score."""

from collections.abc import Iterable

import numpy as np
from torch import Tensor

from partlab import ops
from partlab.metrics.clouds import NearestNeighbourMetric
from partlab.protocols.base import CaseScores, as_batch, by_case


def distances_to_others(queries: np.ndarray, points: np.ndarray) -> Tensor:
    """(1, Q) distances to the nearest of ``points`` that is not the query itself.

    Two samples of one stored cloud share points, which two samples of its surface would not.
    """
    distinct = as_batch([np.unique(points, axis=0)])
    distances = ops.knn(as_batch([queries]), distinct, min(2, distinct.shape[1]))[0]
    return distances[..., 0].where(distances[..., 0] > 0, distances[..., -1])


def floor_scores(
    to_truth: Tensor, to_sample: Tensor, metrics: Iterable[NearestNeighbourMetric], prefix: str = ""
) -> CaseScores:
    return by_case({metric.name: metric.from_distances(to_truth, to_sample) for metric in metrics}, f"floor/{prefix}")[
        0
    ]


def own_floor(truth: np.ndarray, metrics: Iterable[NearestNeighbourMetric]) -> CaseScores:
    """A point is as far from the rest of its sample as from another sample, which many data sets lack."""
    spacing = distances_to_others(truth, truth)
    return floor_scores(spacing, spacing, metrics)
