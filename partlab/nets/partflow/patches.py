"""A part as a few smooth patches inside its box, from which any number of points can be drawn."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.layers import mlp

# A box is its low and high corner. A patch is a quadratic in two coordinates, and is weighed in CELLS squares.
BOX = 6
TERMS = 6
CELL_SIDE = 4
CELLS = CELL_SIDE**2
FOURIER_WIDTH = 21
MIN_HALF = 0.02
INPUT_NEIGHBOURS = 8
# Steps of the R2 sequence, which fills a square evenly at any count.
EVEN_STEPS = (0.7548776662466927, 0.5698402909980532)


def fourier_features(points: Tensor) -> Tensor:
    """(..., 3) points to a (..., FOURIER_WIDTH) position code."""
    angles = torch.cat([3 * points, 7 * points, 15 * points], -1)
    return torch.cat([2 * points, angles.sin(), angles.cos()], -1)


def middle_and_half(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """(R, BOX) boxes to (R, 1, 3) middles and half sides."""
    low, high = boxes[:, None].chunk(2, -1)
    return (low + high) / 2, (high - low).abs() / 2 + MIN_HALF


def _terms(cells: Tensor, within: Tensor) -> Tensor:
    """The (..., TERMS) terms at (..., 2) places on [0, 1]² inside the numbered cells."""
    corners = torch.stack([cells // CELL_SIDE % CELL_SIDE, cells % CELL_SIDE], -1)
    u, v = ((corners + within) * (2 / CELL_SIDE) - 1).unbind(-1)
    return torch.stack([torch.ones_like(u), u, v, u * v, u * u - 1 / 3, v * v - 1 / 3], -1)


def cell_points(patches: Tensor, within: Tensor) -> Tensor:
    """(..., K, TERMS, 3) patches to (..., K * CELLS, 3) points, one in each cell."""
    with torch.autocast(patches.device.type, enabled=False):
        terms = _terms(torch.arange(CELLS, device=patches.device), within)
        return (patches.mT @ terms.T).mT.flatten(-3, -2)


def cell_areas(patches: Tensor) -> Tensor:
    """The (..., K * CELLS) areas of the cells of (..., K, TERMS, 3) patches."""
    ends = patches.new_tensor([[0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])
    left, right, low, high = (cell_points(patches, within) for within in ends)
    return torch.linalg.cross(right - left, high - low).norm(dim=-1)


def points_in(patches: Tensor, cells: Tensor) -> Tensor:
    """(B, M, 3) points in (B, M) cells of (B, K, TERMS, 3) patches. Repeats of a cell spread over it."""
    turns = torch.arange(cells.shape[1], device=cells.device)
    within = torch.stack([(0.5 + turns * step) % 1 for step in EVEN_STEPS], -1)
    return (_terms(cells, within)[..., None] * ops.gather(patches, cells // CELLS)).sum(2)


class PatchDecoder(nn.Module):
    """Lays patches out from a part's code, then moves each by the input near it. Half mirror the others."""

    def __init__(self, dims: SimpleNamespace) -> None:
        super().__init__()
        wide = dims.decoder_width
        narrow = dims.patch_width
        self.count = dims.patches // 2
        self.trunk = nn.Sequential(
            mlp(dims.width + dims.code + 3, wide, wide, wide, norm=True), nn.LayerNorm(wide), nn.ReLU()
        )
        self.coefficients = nn.Linear(wide, self.count * TERMS * 3)
        self.project = nn.Linear(wide, narrow)
        self.local_encoder = mlp(FOURIER_WIDTH + TERMS * 3 + 24, narrow, narrow)
        self.share = mlp(narrow, narrow, narrow)
        self.offsets = mlp(narrow, narrow, TERMS * 3, norm=True)

    def forward(self, context: Tensor, boxes: Tensor, codes: Tensor, inputs: Tensor) -> Tensor:
        """(R, K, TERMS, 3) patches for R parts, each with its (R, N, 3) input."""
        middle, half = middle_and_half(boxes)
        hidden = self.trunk(torch.cat([context, 2 * codes, half[:, 0].log()], -1))
        order = torch.arange(TERMS, device=boxes.device)[:, None]
        # Patches start spread out, small and nearly flat.
        scales = torch.where(order == 0, 0.7, torch.where(order < 3, 0.3, 0.05))
        terms = self.coefficients(hidden).float().unflatten(-1, (self.count, TERMS, 3)) * scales
        centres = (terms[:, :, 0] * half + middle).detach()
        near = ops.gather(inputs, ops.knn_indices(centres, inputs, INPUT_NEIGHBOURS).mT) - centres[:, None]
        cues = torch.cat([near[:, 0], near.mean(1), near.amin(1), near.amax(1)], -1)
        features = self.local_encoder(
            torch.cat([fourier_features(centres), 3 * terms.detach().flatten(2), 3 * cues, (12 * cues).tanh()], -1)
        )
        features = features + self.project(hidden)[:, None]
        offsets = self.offsets(features + self.share(features.mean(1, keepdim=True))).float().view_as(terms)
        terms = terms + 0.03 * offsets / half[:, None].detach().clamp(min=0.15)
        mirrored = terms * (1 - 2 * (torch.arange(3, device=boxes.device) == 0))
        return torch.cat([terms, mirrored], 1) * half[:, None] + (order == 0) * middle[:, None]
