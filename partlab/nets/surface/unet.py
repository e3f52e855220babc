"""A three-level 3D U-Net with a transformer at the bottom. Features are (B, X, Y, Z, C)."""

from types import SimpleNamespace

import torch
from torch import Tensor, nn
from torch.nn import functional

from partlab.nets.layers import Block
from partlab.nets.surface.grain import GRAIN_FEATURES, Grain
from partlab.nets.surface.volume import AXIS_FEATURES, GRID_CHANNELS, Volume

# Tokens of no cell, in which the transformer can gather what holds for the whole object.
REGISTERS = 3


def merge_cells(features: Tensor) -> Tensor:
    """Each 2 x 2 x 2 block of cells as one, with eight times the channels."""
    batch, side, *_, width = features.shape
    blocks = features.reshape(batch, side // 2, 2, side // 2, 2, side // 2, 2, width)
    return blocks.permute(0, 1, 3, 5, 2, 4, 6, 7).flatten(4)


def split_cells(features: Tensor) -> Tensor:
    """The reverse of :func:`merge_cells`."""
    batch, side = features.shape[:2]
    blocks = features.unflatten(4, (2, 2, 2, -1)).permute(0, 1, 4, 2, 5, 3, 6, 7)
    return blocks.reshape(batch, 2 * side, 2 * side, 2 * side, -1)


class _Convolution(nn.Linear):
    """3 x 3 x 3. Its weight is a matrix, so that Muon takes it, and is laid out channels-last as it stands."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__(27 * before, after, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        kernel = self.weight.view(self.out_features, 3, 3, 3, -1).movedim(-1, 1)
        return functional.conv3d(input.movedim(-1, 1), kernel, padding=1).movedim(1, -1)


class _MirrorBlock(nn.Module):
    """A residual convolution, in which each cell also sees its opposite across the middle of x or of z."""

    def __init__(self, width: int, axis: int) -> None:
        super().__init__()
        self.axis = axis
        self.norm = nn.LayerNorm(width)
        self.convolution = _Convolution(width, width)
        self.opposite = nn.Linear(width, width)
        self.out = nn.Linear(width, width)

    def forward(self, features: Tensor) -> Tensor:
        normed = self.norm(features)
        return features + self.out((self.convolution(normed) + self.opposite(normed.flip(self.axis))).relu_())


class _AxisEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.axes = nn.ModuleList(nn.Linear(AXIS_FEATURES, width) for _ in range(3))

    def forward(self, volume: Volume, side: int) -> Tensor:
        x, y, z = (
            axis(features) for axis, features in zip(self.axes, volume.axis_features(side).unbind(1), strict=True)
        )
        return 0.3 * (x[:, :, None, None] + y[:, None, :, None]) + 0.3 * z[:, None, None]


class UNet(nn.Module):
    """Its levels have a half, a quarter and an eighth of the grid's cells along each axis."""

    def __init__(self, dims: SimpleNamespace) -> None:
        super().__init__()
        self.side = dims.grid
        fine = dims.fine_width
        middle = dims.middle_width
        coarse = dims.coarse_width
        self.stem = nn.Linear(8 * GRID_CHANNELS, fine, bias=False)
        self.fine_place, self.middle_place, self.coarse_place = (_AxisEmbedding(w) for w in (fine, middle, coarse))
        self.to_middle = nn.Linear(8 * fine, middle)
        self.down = nn.Sequential(*(_MirrorBlock(middle, 1) for _ in range(dims.middle_layers)))
        self.to_coarse = nn.Linear(8 * middle, coarse)
        # Without it the cells' features grow until they drown their positions.
        self.coarse_norm = nn.LayerNorm(coarse, elementwise_affine=False)
        # Normal draws on the meta device would import the compiler, and add a second to every command.
        self.positions = nn.Parameter(torch.empty(1, (dims.grid // 8) ** 3, coarse).uniform_(-0.7, 0.7))
        self.registers = nn.Parameter(torch.empty(1, REGISTERS, coarse).uniform_(-0.35, 0.35))
        self.grain = nn.Linear(GRAIN_FEATURES, coarse, bias=False)
        self.transformer = nn.Sequential(*(Block(coarse, dims.heads, 3 * coarse) for _ in range(dims.layers)))
        self.norm = nn.LayerNorm(coarse)
        self.from_coarse = nn.Linear(coarse, 8 * middle)
        self.up = nn.Sequential(*(_MirrorBlock(middle, (3, 1)[i % 2]) for i in range(dims.middle_layers)))
        self.middle_norm = nn.LayerNorm(middle)
        self.from_middle = nn.Linear(middle, 8 * fine)
        self.finish = _Convolution(fine, fine)

    def forward(self, points: Tensor, volume: Volume) -> tuple[Tensor, Tensor, Tensor]:
        """The features of the fine and the middle level, and (B, REGISTERS + 1, C) those of the whole object."""
        with torch.autocast(points.device.type, enabled=False):
            grid = volume.draw(points, self.side)
            registers = self.registers + self.grain(Grain.of(points).features(volume.diagonal[:, 0]))[:, None]
        fine = torch.bmm(grid.mT, 3 * self.stem.weight.T.expand(len(grid), -1, -1)).unflatten(1, (self.side // 2,) * 3)
        middle = self.down(self.to_middle(merge_cells(fine.relu())) + self.middle_place(volume, self.side // 4))
        coarse = self.coarse_norm(self.to_coarse(merge_cells(middle))) + self.coarse_place(volume, self.side // 8)
        tokens = torch.cat([registers, coarse.flatten(1, 3) + self.positions], 1)
        tokens = self.norm(self.transformer(tokens.to(middle.dtype)))
        summary = torch.cat([tokens[:, :REGISTERS], 2 * tokens[:, REGISTERS:].mean(1, keepdim=True)], 1)
        coarse = tokens[:, REGISTERS:].unflatten(1, coarse.shape[1:4])
        middle = self.middle_norm(self.up(middle + split_cells(self.from_coarse(coarse))))
        fine = fine + split_cells(self.from_middle(middle)) + self.fine_place(volume, self.side // 2)
        return fine + self.finish(fine.relu()), middle, summary
