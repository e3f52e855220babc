"""Maxima and smallest values on a CPU.

The kernels see floats as integers of the same width, so that one serves float32 and bf16, and nothing is converted.
"""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from partlab.ops.lanes import Array, inlined, parallel, select
from partlab.ops.threads import launch

INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def _as_integers(values: Tensor) -> Tensor:
    return values.detach().contiguous().view(INTEGERS[values.itemsize])


@inlined
def _ordered(pattern: Any, row: Array) -> Any:
    """An integer that orders as the float does. It is its own inverse."""
    return row.dtype.type(pattern ^ np.iinfo(row.dtype).max if pattern < 0 else pattern)


@parallel
def _pool(features: Array, indices: Array, out: Array, winners: Array) -> None:
    for b in prange(len(features)):
        for query in range(indices.shape[1]):
            best = out[b, query]
            winner = winners[b, query]
            for slot in range(indices.shape[2]):
                index = np.int32(indices[b, query, slot])
                row = features[b, index]
                for channel in range(len(row)):
                    value = _ordered(row[channel], row)
                    wins = (value > best[channel]) | (slot == 0)
                    best[channel] = value if wins else best[channel]
                    winner[channel] = index if wins else winner[channel]
            for channel in range(len(best)):
                best[channel] = _ordered(best[channel], best)


@parallel
def _unpool(gradient: Array, winners: Array, out: Array) -> None:
    for b in prange(len(gradient)):
        for query in range(gradient.shape[1]):
            for channel in range(gradient.shape[2]):
                out[b, np.uint32(winners[b, query, channel]), channel] += gradient[b, query, channel]


class NeighbourMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, indices: Tensor) -> Tensor:
        out = features.new_empty(*indices.shape[:2], features.shape[2])
        ctx.winners = torch.empty_like(out, dtype=torch.int32)
        ctx.shape = features.shape
        launch(_pool, _as_integers(features), indices.contiguous(), _as_integers(out), ctx.winners)
        return out

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        [gradient] = gradients
        # A single query adds each value to a zero, which its bit pattern can do as well.
        summed = _as_integers(gradient) if gradient.shape[1] == 1 else gradient.float().contiguous()
        out = summed.new_zeros(ctx.shape)
        launch(_unpool, summed, ctx.winners, out)
        return out.to(gradient.dtype) if out.is_floating_point() else out.view(gradient.dtype), None


@parallel
def _smallest(values: Array, out: Array) -> None:
    size = values.shape[2]
    k = out.shape[2]
    groups = min(size, 4 * k + -4 * k % 32)
    for b in prange(len(values)):
        minima = np.empty(groups, values.dtype)
        keys = np.empty(size, np.int64)
        for query in range(values.shape[1]):
            row = values[b, query]
            # Each group of columns has a minimum, so k values lie at or under the k-th of those.
            minima[:] = np.iinfo(row.dtype).max
            for start in range(0, size - groups + 1, groups):
                part = row[start : start + groups]
                for group in range(groups):
                    minima[group] = min(minima[group], _ordered(part[group], row))
            for group in range(groups):
                keys[group] = np.int64(minima[group]) << 32 | group
            select(keys, 0, groups, k)
            bound = keys[:k].max() >> 32
            count = np.uint64(0)
            for column in range(size):
                value = np.int64(_ordered(row[column], row))
                keys[count] = value << 32 | column
                count += np.uint64(value <= bound)
            select(keys, 0, np.int64(count), k)
            for slot in range(k):
                out[b, query, slot] = np.uint32(keys[slot])


def smallest(values: Tensor, k: int) -> Tensor:
    out = torch.empty(*values.shape[:2], k, dtype=torch.int64)
    launch(_smallest, _as_integers(values), out)
    return out
