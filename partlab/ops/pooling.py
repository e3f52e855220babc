"""Maxima over neighbourhoods, without building the (B, Q, k, C) tensor of gathered features."""

from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor
from torch.nn import functional

from partlab.ops.threads import launch


@njit(cache=True, parallel=True)
def _pool(features: np.ndarray, indices: np.ndarray, out: np.ndarray, winners: np.ndarray) -> None:
    for b in prange(len(features)):
        for query in range(indices.shape[1]):
            best = out[b, query]
            winner = winners[b, query]
            for slot in range(indices.shape[2]):
                index = np.int32(indices[b, query, slot])
                row = features[b, index]
                for channel in range(len(row)):
                    wins = (row[channel] > best[channel]) | (slot == 0)
                    best[channel] = row[channel] if wins else best[channel]
                    winner[channel] = index if wins else winner[channel]


@njit(cache=True, parallel=True)
def _unpool(gradient: np.ndarray, winners: np.ndarray, out: np.ndarray) -> None:
    for b in prange(len(gradient)):
        for query in range(gradient.shape[1]):
            for channel in range(gradient.shape[2]):
                out[b, np.uint32(winners[b, query, channel]), channel] += gradient[b, query, channel]


class _NeighbourMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, indices: Tensor) -> Tensor:
        out = torch.empty(*indices.shape[:2], features.shape[2])
        ctx.winners = torch.empty_like(out, dtype=torch.int32)
        ctx.shape = features.shape
        launch(_pool, features.detach().float().contiguous(), indices.contiguous(), out, ctx.winners)
        return out.to(features.dtype)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        out = torch.zeros(ctx.shape)
        launch(_unpool, gradients[0].float().contiguous(), ctx.winners, out)
        return out.to(gradients[0].dtype), None


def on_eager_cpu(tensor: Tensor) -> bool:
    """Whether a shortcut through numba or NumPy is open: the compiler cannot follow one."""
    return tensor.device.type == "cpu" and not torch.compiler.is_compiling()


def neighbour_max(features: Tensor, indices: Tensor) -> Tensor:
    """(B, Q, C) channel-wise maxima of (B, N, C) ``features`` over (B, Q, k) ``indices``, each below N."""
    if on_eager_cpu(features):
        return _NeighbourMax.apply(features, indices)
    starts = torch.arange(len(features), device=features.device)[:, None, None] * features.shape[1]
    pooled = functional.embedding_bag((indices + starts).flatten(0, 1), features.flatten(0, 1).float(), mode="max")
    return pooled.view(*indices.shape[:2], -1).to(features.dtype)


def max_pool(features: Tensor) -> Tensor:
    """(..., N, C) to (..., C)."""
    if not on_eager_cpu(features) or not features.requires_grad:
        return features.amax(-2)
    flat = features.reshape(-1, *features.shape[-2:])
    everything = torch.arange(flat.shape[1]).expand(len(flat), 1, -1)
    return neighbour_max(flat, everything).view(*features.shape[:-2], -1)
