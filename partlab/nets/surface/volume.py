"""The grid that a scan is drawn into. It fits a box, so its cells are longer where the object is."""

from dataclasses import dataclass

import torch
from torch import Tensor

from partlab.shapes.frames import Frame

# As shares of the box's diagonal.
MARGIN = 0.06
MIN_HALF_SIDE = 0.24
GRID_CHANNELS = 7
AXIS_FEATURES = 9


@dataclass
class Volume:
    """A box, and the grid around it.

    Attributes:
        box: (B, 2, 3) low and high corners: a guess at those of the whole object.
        on_floor: (B,) whether its bottom is known to be the floor.
    """

    box: Tensor
    on_floor: Tensor

    def __post_init__(self) -> None:
        low, high = self.box.split(1, 1)
        self.diagonal = (high - low).norm(dim=-1, keepdim=True).clamp(min=1e-6)
        # In this frame the grid is [-1, 1]³.
        self.frame = Frame(
            (low + high) / 2, ((high - low) / 2 + MARGIN * self.diagonal).maximum(MIN_HALF_SIDE * self.diagonal)
        )

    def _split(self, points: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """(B, 3, N) whole cells along each axis, and the rest: within 0.5, but outside the grid."""
        position = (points.mT - self.frame.centre.mT) * (side / 2 / self.frame.scale.mT) + side / 2
        corner = position.contiguous().floor().clamp(0, side - 1)
        return corner, position - corner - 0.5

    def cells(self, points: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """The (B, N) cell of each point in the order of x, y and z, and its (B, N, 3) place in that cell."""
        corner, within = self._split(points, side)
        x, y, z = corner.unbind(1)
        return ((x * side + y) * side + z).long(), within.mT.clamp(-0.5, 0.5)

    def voxels(self, points: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """The (B, N) voxel of each point, and its (B, 3, N) place there.

        Voxels are ordered as the eight channels of a grid of half the side, which is how the network takes them.
        """
        corner, within = self._split(points, side)
        half = side // 2
        block = (corner / 2).floor()
        x, y, z = block.unbind(1)
        i, j, k = (corner - 2 * block).unbind(1)
        return (((((i * 2 + j) * 2 + k) * half + x) * half + y) * half + z).long(), within

    def centres(self, voxels: Tensor, side: int, within: Tensor | float = 0.0) -> Tensor:
        """(B, N, 3) points in (B, N) voxels."""
        half = side // 2
        block = torch.stack([voxels // half**2 % half, voxels // half % half, voxels % half], -1)
        channel = voxels // half**3
        corner = 2 * block + torch.stack([channel // 4, channel // 2 % 2, channel % 2], -1)
        return self.frame.leave((corner + 0.5 + within) * (2 / side) - 1)

    def occupancy(self, points: Tensor, side: int) -> Tensor:
        """(B, side³) 1 in each voxel that holds a point. Points outside the grid are left out."""
        voxels, within = self.voxels(points, side)
        voxels = voxels.masked_fill(within.abs().amax(1) > 0.5, side**3)
        return points.new_zeros(len(points), side**3 + 1).scatter_(1, voxels, 1)[:, :-1]

    def draw(self, points: Tensor, side: int) -> Tensor:
        """(B, 8 * GRID_CHANNELS, side³ / 8): occupancy, where a voxel's points lie, two mirror images, density."""
        voxels, within = self.voxels(points, side)
        ones = torch.ones_like(within[:, :1])
        counts = points.new_zeros(len(points), side**3).scatter_add_(1, voxels, ones[:, 0])
        values = torch.cat([ones, 2 * within.clamp(-0.5, 0.5)], 1) / counts.gather(1, voxels)[:, None]
        means = points.new_zeros(len(points), 4, side**3).scatter_add_(2, voxels[:, None].expand_as(values), values)
        density = (counts * (means[:, 0].sum(1, keepdim=True) / points.shape[1])).sqrt() - means[:, 0]
        means, density = (grid.unflatten(2, (2, 2, 2, *[side // 2] * 3)) for grid in (means, density[:, None]))
        occupied = means[:, :1]
        return torch.cat([means, occupied.flip(2, 5), occupied.flip(4, 7), density], 1).flatten(1, 4).flatten(2)

    def axis_features(self, side: int) -> Tensor:
        """(B, 3, side, AXIS_FEATURES) where each slice of cells lies in the box, and what is known of that box."""
        ticks = (torch.arange(side, device=self.box.device) + 0.5) * (2 / side) - 1
        half = (self.frame.scale / self.diagonal).mT
        position = ticks * half
        reach = ((self.box[:, 1:] - self.box[:, :1]) / self.diagonal).mT / 2
        above = position + reach
        below = reach - position
        on_floor = self.on_floor[:, None, None].float()
        sides = [(gain * distance).tanh() for gain in (6, 30) for distance in (above, below)]
        features = [3 * position, 6 * position.abs() - 1, 6 * half - 2, on_floor, on_floor * sides[2], *sides]
        return torch.stack(torch.broadcast_tensors(*features), -1)
