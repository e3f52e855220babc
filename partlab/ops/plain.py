"""Plain torch search: the backend of devices without a tuned one, and the tests' oracle."""

import torch
from torch import Tensor

from partlab.ops.geometry import length_mask

# About 0.4 GB of differences and their squares.
PAIRS_PER_TILE = 2**24


def knn(a: Tensor, b: Tensor, k: int, a_lengths: Tensor, b_lengths: Tensor, both: bool) -> tuple[Tensor, Tensor]:
    ways = [(a, b, k, a_lengths, b_lengths), (b, a, k, b_lengths, a_lengths)][: 1 + both]
    squared, indices = zip(*(_one_way(*way) for way in ways), strict=True)
    return torch.cat(squared, 1), torch.cat(indices, 1)


def _one_way(
    queries: Tensor, points: Tensor, k: int, query_lengths: Tensor, point_lengths: Tensor
) -> tuple[Tensor, Tensor]:
    padding = ~length_mask(point_lengths, points.shape[1])[:, None]
    found = []
    for chunk in queries.split(max(1, PAIRS_PER_TILE // max(1, len(points) * points.shape[1])), dim=1):
        squared = (chunk[:, :, None] - points[:, None]).square().sum(-1).masked_fill(padding, torch.inf)
        found.append(squared.topk(k, largest=False))
    real = length_mask(query_lengths, queries.shape[1])[..., None] & length_mask(point_lengths, k)[:, None]
    squared, indices = (torch.cat(pieces, 1) for pieces in zip(*found, strict=True))
    return torch.where(real, squared, 0), indices * real


def farthest_points(points: Tensor, count: int, lengths: Tensor) -> Tensor:
    real = length_mask(lengths, points.shape[1])
    gaps = torch.full_like(points[..., 0], torch.inf)
    chosen = [torch.zeros_like(lengths)]
    for _ in range(count - 1):
        latest = points.take_along_dim(chosen[-1][:, None, None], 1)
        gaps = torch.where(real, gaps.minimum((points - latest).square().sum(-1)), -1)
        chosen.append(gaps.argmax(1))
    return torch.stack(chosen, 1)


def pick(weights: Tensor, count: int) -> Tensor:
    totals = weights.cumsum(-1, dtype=torch.float32)
    marks = (torch.arange(count, device=weights.device) + 0.5) / count * totals[:, -1:]
    return torch.searchsorted(totals, marks, right=True).clamp(max=weights.shape[1] - 1)
