"""PoinTr's encoder: edge convolutions down to a few proxies, then self-attention among them."""

from types import SimpleNamespace

from torch import Tensor, nn

from partlab import ops
from partlab.nets.base import Minimums, SizeTable
from partlab.nets.layers import Block, EdgeConv, mlp
from partlab.shapes.sampling import subsample

GEOMETRY_NEIGHBOURS = 8
ENCODER_SIZES: SizeTable = {
    "input_points": (128, 1024, 1024),
    "centres": (32, 256, 512),
    "proxies": (16, 48, 128),
    "neighbours": (8, 12, 16),
    "edge_width": (8, 24, 32),
    "width": (32, 128, 384),
    "heads": (2, 4, 6),
    "encoder_layers": (1, 2, 6),
    "global_width": (32, 256, 1024),
}
ENCODER_MINIMUMS: Minimums = {
    "input_points": ("neighbours",),
    "centres": ("neighbours", GEOMETRY_NEIGHBOURS),
    "proxies": (GEOMETRY_NEIGHBOURS,),
}
# Guided by a prompt, the small size needs only a sparse look at its input.
PROMPTED_ENCODER_SIZES: SizeTable = {**ENCODER_SIZES, "input_points": (128, 512, 1024), "centres": (32, 128, 512)}


class PointEncoder(nn.Module):
    def __init__(self, dims: SimpleNamespace) -> None:
        super().__init__()
        self.dims = dims
        edge = dims.edge_width
        width = dims.width
        widths = [(3, edge), (edge, 2 * edge), (2 * edge, 2 * edge), (2 * edge, 4 * edge)]
        self.edges = nn.ModuleList(EdgeConv(*pair) for pair in widths)
        self.embed = mlp(4 * edge, width, width, norm=True)
        self.position = mlp(3, 4 * edge, width, norm=True)
        self.blocks = nn.ModuleList(
            Block(width, dims.heads, 2 * width, geometric=layer == 0) for layer in range(dims.encoder_layers)
        )

    def forward(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """(B, N, 3) to the (B, Q, 3) positions and (B, Q, C) tokens of the proxies."""
        points = subsample(points, self.dims.input_points)
        k = self.dims.neighbours
        chosen = ops.farthest_points(points, self.dims.centres)
        centres = ops.gather(points, chosen)
        # The first farthest points of a cloud are also the farthest points of that sample.
        proxies = centres[:, : self.dims.proxies]
        around_points = ops.knn_indices(points, points, k)
        around_centres = ops.knn_indices(centres, centres, k)
        features = self.edges[0](points, points, around_points)
        features = self.edges[1](ops.gather(features, chosen), features, ops.gather(around_points, chosen))
        features = self.edges[2](features, features, around_centres)
        features = self.edges[3](features[:, : proxies.shape[1]], features, around_centres[:, : proxies.shape[1]])
        tokens = self.embed(features)
        position = self.position(proxies)
        neighbours = ops.knn_indices(proxies, proxies, GEOMETRY_NEIGHBOURS)
        for block in self.blocks:
            tokens = block(tokens + position, neighbours)
        return proxies, tokens
