"""Supervised completion of whole objects, from partial and complete pairs."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from partlab.data import PairData
from partlab.data.pairs import PairBatch
from partlab.data.simulated import SCAN_POINTS
from partlab.errors import PartlabError
from partlab.losses import Chamfer, CloudLoss
from partlab.nets import CompletionNetwork, Observation
from partlab.protocols.benchmarks import PAIR_PROTOCOLS, PairCompletion
from partlab.stages.completion import CompletionStage, cloud_terms


class SupervisedStage(CompletionStage):
    """Needs no part labels and no segmenter, so its model takes inputs to lie as the training files did.

    Args:
        network: A baseline, or your own.
        loss: The loss on the output; by default CD-L1 half.
        coarse_loss: The loss on the coarser clouds; by default the same.
        coarse_weight: Weighs each coarser cloud.
    """

    MONITOR = ("cd_l1_half", "min")
    DATA = PairData

    def __init__(
        self,
        network: CompletionNetwork,
        loss: CloudLoss | None = None,
        coarse_loss: CloudLoss | None = None,
        coarse_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        if network.reads_text or network.reads_parts:
            raise PartlabError(f"{type(network).__name__} needs prompts or part labels, which pairs do not have")
        self.loss = loss or Chamfer()
        self.coarse_loss = coarse_loss or self.loss
        self.coarse_weight = coarse_weight

    @classmethod
    def network_defaults(cls, arguments: Mapping[str, Any], data: PairData) -> dict[str, Any]:
        return {"output_points": data.points}

    def protocol(self, data: PairData, split: str, fitting: bool = False) -> PairCompletion:
        return PAIR_PROTOCOLS[data.benchmark].of(data, split)

    def prepare(self, data: PairData) -> None:
        self.pipeline.sample_points = SCAN_POINTS
        self.pipeline.up, self.pipeline.front = data.readers[0].axes

    def roles_from_initial(self, data: Any) -> set[str]:
        return set()

    def training_pair(self, batch: PairBatch) -> tuple[Observation, Tensor]:
        seen, frame = self.pipeline.observe(batch.partial)
        return seen, frame.enter(batch.complete)

    def losses(self, batch: PairBatch) -> dict[str, Tensor]:
        seen, truth = self.training_pair(batch)
        return cloud_terms(self.network(seen), truth, self.loss, self.coarse_loss, self.coarse_weight)
