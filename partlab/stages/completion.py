"""What the stages that train a completion network share."""

import logging
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from partlab.data.sensor import TensorRandom
from partlab.errors import PartlabError
from partlab.inference.model_file import StoredModel
from partlab.losses import CloudLoss
from partlab.nets import Observation, Prediction
from partlab.protocols import PipelineMethod
from partlab.stages.base import Stage

log = logging.getLogger(__name__)


def network_terms(prediction: Prediction, truth: Tensor) -> dict[str, Tensor]:
    """What a network itself adds to the loss."""
    terms = {} if prediction.own_terms is None else prediction.own_terms(truth)
    return terms if prediction.penalty is None else terms | {"penalty": prediction.penalty}


def cloud_terms(
    prediction: Prediction, truth: Tensor, loss: CloudLoss, coarse_loss: CloudLoss, coarse_weight: float
) -> dict[str, Tensor]:
    """The loss on a prediction's points, on each of its coarser clouds, and its own terms."""
    terms = {"whole": loss.weighted(prediction.points, truth).mean()}
    for level, cloud in enumerate(prediction.coarser):
        terms[f"coarse_{level}"] = coarse_weight * coarse_loss.weighted(cloud, truth).mean()
    return terms | network_terms(prediction, truth)


class CompletionStage(Stage):
    """Its pipeline is scored as a function from inputs and prompts to clouds."""

    _memorised_at = -1

    def method(self) -> PipelineMethod:
        return PipelineMethod(self.pipeline)

    def training_pair(self, batch: Any) -> tuple[Observation, Tensor]:
        """A training batch as the network sees it, and the true answers in that frame."""
        raise NotImplementedError

    def roles_from_initial(self, data: Any) -> set[str]:
        initial = self.initial and self.initial.pipeline
        return {"segmenter"} if initial and initial.segmenter and initial.category == data.category else set()

    def carry_segmenter(self, data: Any) -> StoredModel:
        """Put the upstream segmenter into the pipeline, or else that of the ``init_from`` model."""
        if self.initial and "segmenter" in self.roles_from_initial(data) - self.upstream.keys():
            model = self.initial
            log.info("Took the segmenter from %s", self.init_from)
        else:
            model = self.borrow("segmenter")
        if model.pipeline.segmenter is None or model.pipeline.category.part_names != data.category.part_names:
            raise PartlabError(
                f"upstream.segmenter ({self.upstream['segmenter']}) holds no segmenter for the parts "
                f"{data.category.part_names}; name a segment run of this category"
            )
        self.pipeline.segmenter = model.pipeline.segmenter
        return model

    def carry_segmenter_if_named(self, data: Any) -> None:
        """For stages that train and test without one. `complete` cannot do without."""
        if "segmenter" in self.upstream.keys() | self.roles_from_initial(data):
            self.carry_segmenter(data)
        else:
            log.warning("Without upstream.segmenter this model can be scored, but cannot complete a user's files")

    def _training_pairs(self) -> Iterator[tuple[Observation, Tensor]]:
        """The same in every process."""
        rng = np.random.default_rng(self.data.seed)
        for number in count():
            drawn = self.transfer_batch_to_device(self.data.draw(rng), self.device, 0)
            batch = self.data.build(drawn, TensorRandom(number, self.device), self.network.dims.input_points)
            yield self.training_pair(batch)

    @torch.no_grad()
    def _memorise(self) -> None:
        if self._memorised_at != self.global_step:
            self._memorised_at = self.global_step
            self.network.memorise(self._training_pairs())

    def on_validation_start(self) -> None:
        super().on_validation_start()
        if self.fitting:
            self._memorise()

    def on_train_end(self) -> None:
        self._memorise()
