"""Evenly spaced rows of a mask, in one pass over it."""

import numpy as np
import torch
from torch import Tensor

from partlab.ops import plain
from partlab.ops.lanes import Array, kernel


@kernel
def _pick(masks: Array, out: Array) -> None:
    size, count = masks.shape[1], out.shape[1]
    marked = np.empty(size + 1, np.int32)
    for row in range(len(masks)):
        total = np.uint64(0)
        for i in range(size):
            marked[total] = i
            total += np.uint64(masks[row, i])
        marked[total] = size - 1
        for i in range(count):
            out[row, i] = marked[np.uint64(np.float32(i + 0.5) / np.float32(count) * np.float32(total))]


def pick(weights: Tensor, count: int) -> Tensor:
    if weights.dtype != torch.bool:
        return plain.pick(weights, count)
    out = np.empty((len(weights), count), np.int64)
    _pick(weights.contiguous().numpy(), out)
    return torch.from_numpy(out)
