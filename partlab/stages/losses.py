"""Losses between clouds that the completion stages share."""

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.ops.pooling import on_eager_cpu
from partlab.shapes.sampling import subsample

SLICED_WEIGHT = 1.0
MAX_STRETCH = 1.5
TYPICAL_MISS = 0.1
MAX_WEIGHT = 3.0
BLUR = 0.03
ROUNDS = 20
SLICES = 24
GOLDEN_ANGLE = 2.39996


def half_chamfer(cloud: Tensor, truth: Tensor) -> Tensor:
    """(B,) CD-L1 half."""
    return ops.chamfer(cloud, truth, squared=False) / 2


def transport_distance(coarse: Tensor, truth: Tensor) -> Tensor:
    """(B,) mean distance under a soft one-to-one matching with as many farthest points of ``truth``.

    Chamfer is content with most points in a clump and a few spread thin. A matching gives each its own place.
    """
    with torch.autocast(coarse.device.type, enabled=False):
        targets = ops.gather(truth, ops.farthest_points(truth, coarse.shape[1]))
        distances = torch.cdist(coarse, targets, compute_mode="donot_use_mm_for_euclid_dist")
        with torch.no_grad():
            # Sinkhorn's scaling. Shifting a row or column changes no matching, and keeps the kernel from underflow.
            costs = distances - distances.amin(2, keepdim=True)
            kernel = (-(costs - costs.amin(1, keepdim=True)) / BLUR).clamp(min=-30).exp()
            rows = torch.ones_like(kernel[..., :1])
            for _ in range(ROUNDS):
                columns = (rows.mT @ kernel).reciprocal()
                rows = (kernel @ columns.mT).reciprocal()
        return (rows * kernel * columns * distances).sum(2).mean(1)


def _ranked(values: Tensor) -> Tensor:
    """Sorted along the last axis. On a CPU NumPy's vectorised sort is several times faster than torch's."""
    if not on_eager_cpu(values):
        return values.sort().values
    if not values.requires_grad:
        return torch.from_numpy(np.sort(values.numpy()))
    return values.gather(-1, torch.from_numpy(values.detach().numpy().argsort()))


def sliced_distance(cloud: Tensor, truth: Tensor) -> Tensor:
    """(B,) sliced Wasserstein distance between clouds of one size: one-to-one matchings along fixed directions.

    Where the answer is uncertain, Chamfer hedges with a thin spray of points. This prefers one middling shape.
    """
    with torch.autocast(cloud.device.type, enabled=False):
        steps = torch.arange(SLICES, device=cloud.device)
        rise = steps / (SLICES - 1)
        angle = steps * GOLDEN_ANGLE
        reach = (1 - rise**2).sqrt()
        directions = torch.stack([reach * angle.cos(), rise, reach * angle.sin()], -1)
        return (_ranked(directions @ cloud.mT) - _ranked(directions @ truth.mT)).abs().mean((1, 2))


def levelled(truth: Tensor, cloud: Tensor) -> Tensor:
    """``truth`` stretched and shifted to the height of ``cloud``, within limits.

    An input leaves a part's height open. Chamfer against this teaches the form, and the matchings the height.
    """
    (spread, middle), (wanted_spread, wanted_middle) = (
        torch.std_mean(c[..., 1:2].detach(), 1, keepdim=True) for c in (truth, cloud)
    )
    stretch = (wanted_spread / (spread + 1e-6)).clamp(1 / MAX_STRETCH, MAX_STRETCH)
    heights = (truth[..., 1:2] - middle) * stretch + middle + (wanted_middle - middle).clamp(-spread, spread)
    return torch.cat([truth[..., :1], heights, truth[..., 2:]], -1)


def matched_loss(cloud: Tensor, truth: Tensor) -> Tensor:
    """(B,) Chamfer for detail, and the sliced distance for an even spread."""
    return half_chamfer(cloud, levelled(truth, cloud)) + SLICED_WEIGHT * sliced_distance(
        cloud, subsample(truth, cloud.shape[1])
    )


def committed_loss(cloud: Tensor, truth: Tensor, unseen: Tensor) -> Tensor:
    """(B,) Chamfer and sliced distance. An ``unseen`` part is trained to commit to its likeliest form.

    A chair without legs may have had four or a swivel base. Giving close misses more weight than far ones makes the
    answer one of them, and not a cloud between the two.
    """
    guesses = unseen[:, None, None]
    detail = half_chamfer(cloud, torch.where(guesses, levelled(truth, cloud), truth))
    spread = SLICED_WEIGHT * sliced_distance(cloud, subsample(truth, cloud.shape[1]))
    closeness = (TYPICAL_MISS / (detail.detach() + 1e-6)).square().clamp(max=MAX_WEIGHT)
    return torch.where(unseen, closeness * (detail + spread), detail + spread / 2)
