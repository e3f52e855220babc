"""How densely and how exactly a cloud was measured, which its grid is too coarse to show."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from partlab import ops
from partlab.shapes.sampling import pick

QUERIES = 256
FAR = 1e3
# In diagonals: the values about which the network is told whether a cloud lies above or below.
ROUGHNESS_STEPS = (2e-5, 8e-5, 2e-4, 5e-4, 1e-3, 2e-3)
SPACING_STEPS = (4e-3, 8e-3, 16e-3)
GRAIN_FEATURES = len(ROUGHNESS_STEPS) + len(SPACING_STEPS)


class Grain(NamedTuple):
    """(B, 1) the usual distance from a point to its nearest neighbour, and to the plane of its nearest three."""

    spacing: Tensor
    roughness: Tensor

    @classmethod
    def of(cls, points: Tensor) -> Self:
        """A sparse cloud repeats its points, side by side."""
        repeated = (points[:, 1:] == points[:, :-1]).all(-1)
        distinct = torch.cat([points[:, :1], points[:, 1:].masked_fill(repeated[..., None], FAR)], 1)
        queries = ops.gather(points[:, 1:], pick(~repeated, QUERIES))
        distances, rows = ops.knn(queries, distinct, 4)
        a, b, c = (ops.gather(distinct, rows[..., 1:]) - queries[:, :, None]).unbind(2)
        normals = torch.nn.functional.normalize(torch.linalg.cross(b - a, c - a), dim=-1)
        roughness = (a * normals).sum(-1).abs().kthvalue(QUERIES // 4, keepdim=True).values
        return cls(distances[..., 1].kthvalue(QUERIES // 2, keepdim=True).values, roughness)

    def features(self, diagonal: Tensor) -> Tensor:
        """(B, GRAIN_FEATURES) between -1 and 1, given the (B, 1) size of the objects."""
        ratios = [self.roughness / step for step in ROUGHNESS_STEPS] + [self.spacing / step for step in SPACING_STEPS]
        return (2 * (torch.cat(ratios, 1) / diagonal).log()).tanh()
