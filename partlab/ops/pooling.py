"""Maxima over neighbourhoods, without building the (B, Q, k, C) tensor of gathered features."""

import torch
from torch import Tensor
from torch.nn import functional

from partlab.ops import cpu_pooling


def on_eager_cpu(tensor: Tensor) -> bool:
    """Whether a shortcut through numba or NumPy is open: the compiler cannot follow one."""
    return tensor.device.type == "cpu" and not torch.compiler.is_compiling()


def neighbour_max(features: Tensor, indices: Tensor) -> Tensor:
    """(B, Q, C) channel-wise maxima of (B, N, C) ``features`` over (B, Q, k) ``indices``, each below N."""
    if on_eager_cpu(features):
        return cpu_pooling.NeighbourMax.apply(features, indices)
    starts = torch.arange(len(features), device=features.device)[:, None, None] * features.shape[1]
    pooled = functional.embedding_bag((indices + starts).flatten(0, 1), features.flatten(0, 1).float(), mode="max")
    return pooled.view(*indices.shape[:2], -1).to(features.dtype)


def feature_neighbours(features: Tensor, k: int) -> Tensor:
    """The (B, N, k) rows nearest to each row of (B, N, C) ``features``, in no order."""
    features = features.detach()
    distances = torch.baddbmm(features.square().sum(-1)[:, None], features, features.mT, alpha=-2)
    if on_eager_cpu(features) and distances.itemsize <= 4:
        return cpu_pooling.smallest(distances, k)
    return distances.topk(k, largest=False, sorted=False).indices


def max_pool(features: Tensor) -> Tensor:
    """(..., N, C) to (..., C)."""
    if not on_eager_cpu(features) or not features.requires_grad:
        return features.amax(-2)
    flat = features.reshape(-1, *features.shape[-2:])
    everything = torch.arange(flat.shape[1]).expand(len(flat), 1, -1)
    return neighbour_max(flat, everything).view(*features.shape[:-2], -1)
