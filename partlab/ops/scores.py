"""The formulas behind every score. They need no training library, so `partlab score` starts quickly."""

from collections.abc import Sequence

import torch
from torch import Tensor

from partlab.ops.geometry import chamfer, two_way_distances


def cloud_scores(prediction: Tensor, truth: Tensor, thresholds: Sequence[float] = (0.01,)) -> dict[str, Tensor]:
    """Every nearest-neighbour score of (B, N, 3) against (B, M, 3), each (B,), from one pair of searches."""
    return distance_scores(*two_way_distances(prediction, truth), thresholds)


def distance_scores(a: Tensor, b: Tensor, thresholds: Sequence[float]) -> dict[str, Tensor]:
    """Those scores from the (B, N) distances to the truth and the (B, M) distances back."""
    scores = {
        "cd_l2": a.square().mean(1) + b.square().mean(1),
        "cd_l1_half": (a.mean(1) + b.mean(1)) / 2,
        "cd_l1_sum": a.mean(1) + b.mean(1),
    }
    for direction, distances in (("pred_to_gt", a), ("gt_to_pred", b)):
        scores[f"ucd_l1_{direction}"] = distances.mean(1)
        scores[f"ucd_l2_{direction}"] = distances.square().mean(1)
        scores[f"uhd_{direction}"] = distances.amax(1)
    for threshold in thresholds:
        precision, recall = ((distances < threshold).to(a.dtype).mean(1) for distances in (a, b))
        scores[f"fscore_{threshold:g}"] = torch.nan_to_num(2 * precision * recall / (precision + recall))
    return scores


def mutual_difference(completions: Tensor) -> Tensor:
    """(B,) TMD of (B, K, N, 3) completions: each one's mean CD-L2 to the others, summed. One alone gives 0."""
    count = completions.shape[1]
    total = completions.new_zeros(len(completions))
    for shift in range(1, count):
        pairs = chamfer(completions[:, :-shift].flatten(0, 1), completions[:, shift:].flatten(0, 1))
        total += pairs.view(len(completions), -1).sum(1) * 2 / (count - 1)
    return total


def each_against(completions: Tensor, clouds: Tensor) -> dict[str, Tensor]:
    """(B, K) :func:`cloud_scores` of (B, K, N, 3) completions against their input's (B, M, 3) cloud."""
    scores = cloud_scores(completions.flatten(0, 1), clouds.repeat_interleave(completions.shape[1], 0))
    return {name: score.view(completions.shape[:2]) for name, score in scores.items()}
