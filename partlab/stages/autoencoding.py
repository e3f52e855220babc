"""The autoencoders that pcl2pcl and MPC build on."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from partlab.data import PartData
from partlab.data.parts import WHOLE_POINTS, PartBatch
from partlab.losses import Chamfer, CloudLoss, SlicedWasserstein, Sum
from partlab.nets import Autoencoder
from partlab.protocols.reconstruction import Reconstruction
from partlab.stages.base import Stage
from partlab.stages.completion import cloud_terms
from partlab.stages.removal import without_text


class AutoencodingStage(Stage):
    """Learns complete shapes, each in the frame of a partial view of it, which is where a completion lies.

    Args:
        network: An autoencoder, or a VAE.
        loss: By default CD-L1 half and a sliced Wasserstein term, for the papers' EMD.
    """

    MONITOR = ("cd_l1_half", "min")
    DATA = PartData

    def __init__(self, network: Autoencoder, loss: CloudLoss | None = None, **kwargs: Any) -> None:
        super().__init__(network, **kwargs)
        self.loss = loss or Sum([Chamfer(), SlicedWasserstein()])

    def protocol(self, data: PartData, split: str, fitting: bool = False) -> Reconstruction:
        return Reconstruction.of(data, split)

    def prepare(self, data: PartData) -> None:
        self.pipeline.sample_points = WHOLE_POINTS

    def method(self) -> Callable[[Tensor], Tensor]:
        def reconstruct(shapes: Tensor) -> Tensor:
            frame = self.pipeline.frame_of(shapes := shapes.to(self.device))
            return frame.leave(self.network(frame.enter(shapes)).points)

        return reconstruct

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        return without_text(batch) if self.trainer.training else batch

    def losses(self, batch: PartBatch) -> dict[str, Tensor]:
        whole = self.pipeline.frame_of(batch.partial).enter(batch.whole)
        return cloud_terms(self.network(whole), whole, self.loss, self.loss, 1)
