"""A network of your own.

partlab fit --config experiments/pcn_chair.yaml --model.network examples.own_network.MyNet
"""

from typing import ClassVar

from torch import nn

from partlab.nets import CompletionNetwork, Observation, Prediction, Size


class MyNet(CompletionNetwork):
    """A PointNet, and an MLP from its code to the points.

    Args:
        size: Set by the experiment's ``size``.
        output_points: How many points to predict; partlab fills in as many as its benchmark scores.
        dims: Overrides of single dimensions.
    """

    # Each dimension at the smoke, small and paper size.
    SIZES: ClassVar = {"input_points": (128, 512, 2048), "width": (16, 128, 512)}

    def __init__(self, size: Size = "paper", output_points: int | None = None, dims: dict[str, int] | None = None):
        super().__init__(size, dims)
        width = self.dims.width
        self.encoder = nn.Sequential(
            nn.Conv1d(3, width, 1), nn.BatchNorm1d(width), nn.ReLU(), nn.Conv1d(width, width, 1)
        )
        self.decoder = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3 * (output_points or 1024)))

    def forward(self, seen: Observation) -> Prediction:
        code = self.encoder(seen.points.mT).amax(-1)
        return Prediction(self.decoder(code).float().unflatten(-1, (-1, 3)))
