"""Learning where surface is, from scans of complete shapes of any category."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from partlab import ops
from partlab.data import SurfaceData
from partlab.data.surfaces import DIAGONAL, SurfaceBatch
from partlab.nets import SurfaceNet
from partlab.nets.surface.field import BOX_UNIT, NEAR, ROTATION_UNIT, Features, Overview
from partlab.nets.surface.volume import Volume
from partlab.protocols.benchmarks import ScanCompletion
from partlab.shapes.categories import KINDS
from partlab.shapes.sampling import pick
from partlab.stages.completion import CompletionStage

# As many queries as the network reads points, divided by this.
POINTS_PER_QUERY = 3
TRUE_POINTS = 8192
# The way to the surface is learned up to this many times NEAR from it.
OFFSET_REACH = 2.0


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over each cloud, and then over the batch, so that small objects count as much as large ones."""
    return ((values * weights).sum(1) / weights.sum(1).clamp(min=1)).mean()


def _class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """The cross-entropy where the class is known, which a negative one is not."""
    losses = functional.cross_entropy(logits, classes.clamp(min=0), reduction="none")
    return ops.masked_mean(losses, classes >= 0)


class SurfaceStage(CompletionStage):
    """Trains the surface network.

    Args:
        network: The network.
        cell_weight: Weighs the cross-entropy and the Dice loss on which cells hold surface.
        near_weight: Weighs the cross-entropy on whether a point is near the surface, which becomes its confidence.
        offset_weight: Weighs the way from a point to the surface.
        label_weight: Weighs the parts.
        pose_weight: Weighs the whole box, the rotation and the kind.
        seen_weight: What surface counts for where the scan shows it; unseen surface counts for 1.
    """

    MONITOR = ("unseen_f", "max")
    RATES: ClassVar[dict[str, float]] = {"smoke": 3e-3, "small": 1.5e-3, "paper": 5e-4}
    DATA = SurfaceData

    def __init__(
        self,
        network: SurfaceNet,
        cell_weight: float = 0.5,
        near_weight: float = 1.0,
        offset_weight: float = 0.5,
        label_weight: float = 0.1,
        pose_weight: float = 0.1,
        seen_weight: float = 0.25,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        self.weights = {
            **dict.fromkeys(("cells", "dice"), cell_weight),
            "near": near_weight,
            "offsets": offset_weight,
            "labels": label_weight,
            **dict.fromkeys(("box", "rotation"), 2 * pose_weight),
            **dict.fromkeys(("quarter", "kind"), pose_weight / 2),
        }
        self.seen_weight = seen_weight

    @classmethod
    def network_defaults(cls, arguments: Mapping[str, Any], data: SurfaceData) -> dict[str, Any]:
        return {"kinds": data.kinds}

    def protocol(self, data: SurfaceData, split: str, fitting: bool = False) -> ScanCompletion:
        return ScanCompletion.of(data.scan_data, split)

    def prepare(self, data: SurfaceData) -> None:
        self.pipeline.sample_points = self.network.dims.input_points
        earlier = self.initial.pipeline if self.initial else None
        if "segmenter" in self.upstream:
            self.pipeline.segmenter = self.borrow("segmenter").pipeline.segmenter
        elif earlier is not None:
            self.pipeline.segmenter = earlier.segmenter
        if earlier is not None and earlier.category == data.category:
            self.pipeline.priors = earlier.priors
        self.pipeline.up, self.pipeline.front = data.readers[0].axes

    def roles_from_initial(self, data: SurfaceData) -> set[str]:
        return {"segmenter"} if self.initial and self.initial.pipeline.segmenter else set()

    def needs_role(self, role: str) -> bool:
        """A segmenter of furniture would only mislead a model of something else."""
        return self.network.kinds.keys() <= KINDS.keys()

    def about(self) -> dict[str, Any]:
        return {"priors": self.initial.about["priors"]} if self.initial and len(self.pipeline.priors) else {}

    def _overview_terms(self, overview: Overview, batch: SurfaceBatch) -> dict[str, Tensor]:
        box_errors = (overview.box - batch.true_box) / (BOX_UNIT * DIAGONAL)
        rotation_errors = (overview.rotation - batch.rotation) / ROTATION_UNIT
        return {
            "box": box_errors.abs().mean(),
            # The logarithm keeps round objects, which have no heading, from drowning out the others.
            "rotation": (2 * rotation_errors.abs()).log1p().mean(),
            "quarter": _class_loss(overview.quarter, batch.quarter),
            "kind": _class_loss(overview.kinds, batch.kinds),
        }

    def _cell_terms(self, logits: Tensor, occupied: Tensor, weights: Tensor) -> dict[str, Tensor]:
        errors = functional.binary_cross_entropy_with_logits(logits, occupied, weights, reduction="none")
        wanted = (occupied * weights).sum(1)
        given = logits.sigmoid() * weights
        overlap = 2 * (given * occupied).sum(1) / (given.sum(1) + wanted + 1)
        return {"cells": (errors.sum(1) / (wanted + 0.005 * logits.shape[1])).mean() / 2, "dice": 1 - overlap.mean()}

    def _point_terms(self, features: Features, odds: Tensor, weights: Tensor, batch: SurfaceBatch) -> dict[str, Tensor]:
        """Points are drawn where the network expects surface, never by the truth, which would bias its confidence."""
        side = self.network.dims.grid
        cells = pick(odds, self.network.dims.input_points // POINTS_PER_QUERY)
        with torch.autocast(self.device.type, enabled=False):
            queries = features.volume.centres(cells, side, 0.5 * torch.randn(*cells.shape, 3, device=self.device))
            distances, nearest = (found[..., 0] for found in ops.knn(queries, batch.complete[:, :TRUE_POINTS], 1))
        distances = distances / (NEAR * DIAGONAL)
        reading = self.network.field.read(features, queries)
        near = functional.binary_cross_entropy_with_logits(reading.near, (distances < 1).float(), reduction="none")
        misses = (queries + reading.offsets - ops.gather(batch.complete, nearest)).norm(dim=-1) / (NEAR * DIAGONAL)
        labels = batch.labels.gather(1, nearest).masked_fill(distances > OFFSET_REACH, -1)
        return {
            "near": _weighted_mean(near, weights.gather(1, cells).sqrt()),
            "offsets": _weighted_mean(misses, distances < OFFSET_REACH),
            "labels": _class_loss(reading.labels.flatten(0, 1), labels.flatten()),
        }

    def losses(self, batch: SurfaceBatch) -> dict[str, Tensor]:
        side = self.network.dims.grid
        volume = Volume(batch.box, batch.framed, batch.on_floor)
        overview, features = self.network.field(batch.partial, volume)
        logits = self.network.field.cell_logits(features)
        weights = 1 - (1 - self.seen_weight) * volume.occupancy(batch.partial, side)
        odds = logits.detach().sigmoid().clamp(max=0.25) * weights
        terms = {
            **self._cell_terms(logits, volume.occupancy(batch.complete, side), weights),
            **self._point_terms(features, odds, weights, batch),
            **self._overview_terms(overview, batch),
        }
        return {name: self.weights[name] * term for name, term in terms.items()}
