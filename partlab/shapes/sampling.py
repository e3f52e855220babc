"""Fixed-size samples of masked clouds."""

import numpy as np
import torch
from torch import Tensor

from partlab.ops import searches


def pick(weights: Tensor, count: int) -> Tensor:
    """(..., count) evenly spaced indices into the last axis, in proportion to a mask or weights.

    On a shuffled cloud this is a random sample, with repeats only when too few points are marked. It needs
    no sort and no host sync. A row with nothing marked gives its last index.
    """
    return searches.pick(weights.detach().reshape(-1, weights.shape[-1]), count).view(*weights.shape[:-1], count)


def subsample(points: Tensor, count: int) -> Tensor:
    """``count`` evenly spaced rows of shuffled (B, N, ...) clouds."""
    if points.shape[1] == count:
        return points
    return points[:, torch.arange(count, device=points.device) * points.shape[1] // count]


def choose_rows(size: int, count: int, seed: int = 0) -> np.ndarray:
    """``count`` shuffled row numbers of a file's cloud. A cloud of exactly that size stays as it is."""
    if size == count:
        return np.arange(size)
    rows = np.random.default_rng(seed).choice(size, min(size, count), replace=False)
    # Repeats stand side by side, so that thinning drops them first.
    return rows[np.arange(count) * len(rows) // count]
