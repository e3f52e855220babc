"""Whether an input is a whole object already."""

import torch
from torch import Tensor, nn

from partlab import ops
from partlab.nets.layers import Block, ExactLinear, mlp
from partlab.nets.partflow.layout import NEIGHBOURHOOD_WIDTH, neighbourhoods

ANCHORS = 32
NEIGHBOURS = 32
WIDTH = 64
HEADS = 2
# Barely trained, it must not keep the rest of the network from answering.
INITIAL_LOGIT = -6.0


class CompletenessClassifier(nn.Module):
    """Judges by neighbourhoods and symmetry. It shares no weights with the layout, which knows designs by heart."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(ExactLinear(NEIGHBOURHOOD_WIDTH + 2, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.block = Block(WIDTH, HEADS, 2 * WIDTH)
        self.read = mlp(2 * WIDTH, WIDTH, 1, norm=True)

    def forward(self, points: Tensor) -> Tensor:
        """(B,) logits that normalised (B, N, 3) clouds lack nothing."""
        anchors = ops.gather(points, ops.farthest_points(points, ANCHORS))
        local, _ = neighbourhoods(points, anchors, NEIGHBOURS)
        mirrored = torch.cat([-anchors[..., :1], anchors[..., 1:]], -1)
        asymmetry = ops.nearest_distances(mirrored, points)[..., None]
        tokens = self.block(self.embed(torch.cat([local, 6 * asymmetry, (20 * asymmetry).tanh()], -1)))
        return INITIAL_LOGIT + self.read(torch.cat([ops.max_pool(tokens), tokens.mean(1)], -1)).float()[:, 0]
