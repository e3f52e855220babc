"""Part labels for clouds of any size, and new points at any density."""

import numpy as np
import torch

from partlab import ops
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement
from partlab.shapes.sampling import choose_rows
from partlab.shapes.shape import UNLABELLED

LABELLED_POINTS = 8192
QUERIES_AT_ONCE = 2**18
PATCH_NEIGHBOURS = 6


def _tensor(points: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(points).float()[None]


def _nearest(queries: np.ndarray, points: np.ndarray, k: int = 1) -> np.ndarray:
    return ops.knn_indices(_tensor(queries), _tensor(points), k)[0].numpy()


def part_logits(pipeline: Pipeline, points: np.ndarray) -> np.ndarray:
    """(N, P) logits for a posed cloud. Past ``LABELLED_POINTS``, a point takes those of its nearest sampled one."""
    if pipeline.segmenter is None:
        return np.zeros((len(points), len(pipeline.category.parts)))
    sample = points[np.random.default_rng(0).permutation(len(points))[:LABELLED_POINTS]]
    logits = pipeline.segmenter.label(_tensor(sample).to(pipeline.device))[0, :, :-1].cpu().numpy()
    return logits[_nearest(points, sample)[:, 0]]


def spread_labels(placement: Placement, labels: np.ndarray, cloud: np.ndarray) -> np.ndarray:
    """Labels for a whole file, from those of its placed sample. Floor and strays are ``UNLABELLED``."""
    known = np.concatenate([placement.points, placement.clutter])
    marks = np.concatenate([labels, np.full(len(placement.clutter), UNLABELLED)]).astype(np.int32)
    chunks = np.split(cloud, range(QUERIES_AT_ONCE, len(cloud), QUERIES_AT_ONCE))
    return np.concatenate([marks[_nearest(placement.enter(chunk), known)[:, 0]] for chunk in chunks])


def resample(points: np.ndarray, count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """``count`` points on the same surface, and the row that each comes from.

    They are the best spread ones, or all and more between their neighbours.
    """
    if count <= len(points):
        rows = ops.farthest_points(_tensor(points), count)[0].numpy() if count < len(points) else np.arange(count)
        return points[rows], rows
    rng = np.random.default_rng(seed)
    rows = choose_rows(len(points), count - len(points), seed)
    neighbours = _nearest(points, points, min(PATCH_NEIGHBOURS, len(points)))
    corners = neighbours[rows[:, None], rng.integers(1, PATCH_NEIGHBOURS, (len(rows), 2)) % neighbours.shape[1]]
    steps = rng.dirichlet((2, 1, 1), len(rows))[:, 1:, None] * (points[corners] - points[rows, None])
    return np.concatenate([points, points[rows] + steps.sum(1)]), np.concatenate([np.arange(len(points)), rows])
