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
from partlab.nets.segmenter import bin_angles
from partlab.nets.surface.field import NEAR, Features
from partlab.nets.surface.hidden_base import whole_box
from partlab.nets.surface.recogniser import BOX_UNIT, ROTATION_UNIT, UP_BINS, Overview, hidden_heights
from partlab.nets.surface.volume import Volume
from partlab.protocols.benchmarks import ScanCompletion
from partlab.shapes.categories import KINDS
from partlab.shapes.frames import bounds, even_directions
from partlab.shapes.sampling import pick
from partlab.stages.completion import CompletionStage

# As many queries as the network reads points, divided by this.
POINTS_PER_QUERY = 3
TRUE_POINTS = 8192
# The way to the surface is learned up to this many times NEAR from it.
OFFSET_REACH = 2.0
# How sharply the true up direction and heading are spread over their bins, as von Mises concentrations.
UP_CONCENTRATION = 35.0
HEADING_CONCENTRATION = 90.0
# And the square root of the hidden height.
FLOOR_SPREAD = 0.025
REVIEWED = {"box": 5, "floor": 2, "rotation": 2, "kind": 0.7}


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """Over each cloud, and then over the batch, so that small objects count as much as large ones."""
    return ((values * weights).sum(1) / weights.sum(1).clamp(min=1)).mean()


def _class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """The cross-entropy where the class is known, which a negative one is not."""
    losses = functional.cross_entropy(logits, classes.clamp(min=0), reduction="none")
    return ops.masked_mean(losses, classes >= 0)


def _posed_terms(overview: Overview, batch: SurfaceBatch, floor_is_open: Tensor) -> dict[str, Tensor]:
    """The losses of what is said of the posed scans. That of the floor counts only where it is open, and not given."""
    low, high = bounds(batch.views.points[-1])
    hidden = ((low[:, 1] - batch.true_box[:, 0, 1]) / (high - low).norm(dim=-1)).clamp(min=0)
    true_floor = -((hidden[:, None].sqrt() - hidden_heights(hidden.device).sqrt()) / FLOOR_SPREAD).square() / 2
    floor = functional.cross_entropy(overview.floor, true_floor.softmax(-1), reduction="none")
    return {
        "floor": ops.masked_mean(floor, floor_is_open),
        "box": ((overview.box - batch.true_box) / (BOX_UNIT * DIAGONAL)).abs().mean(),
        "rotation": ((overview.rotation - batch.views.rotations[-1]) / ROTATION_UNIT).abs().mean(),
        "kind": _class_loss(overview.kinds, batch.kinds),
    }


def _guessed_volume(guess: Overview, batch: SurfaceBatch) -> Volume:
    """The field is given the recogniser's own box, and so learns how far to trust it."""
    scans = batch.views.points[-1]
    seen_low, seen_high = bounds(scans)
    low, high = (whole_box(guess, scans) + batch.box_noise).unbind(1)
    is_floor = (torch.arange(3, device=low.device) == 1) & batch.on_floor[:, None]
    low = batch.true_box[:, 0].where(is_floor, low.minimum(seen_low))
    return Volume(torch.stack([low, high.maximum(seen_high)], 1), batch.on_floor)


class SurfaceStage(CompletionStage):
    """Trains the surface network.

    Args:
        network: The network.
        cell_weight: Weighs the cross-entropy and the Dice loss on which cells hold surface.
        near_weight: Weighs the cross-entropy on whether a point is near the surface, which becomes its confidence.
        offset_weight: Weighs the way from a point to the surface.
        label_weight: Weighs the parts.
        pose_weight: Weighs what the recogniser says: the pose, the whole box and the kind.
        review_weight: Weighs the field's corrections to that, and whether the scan lacks nothing.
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
        review_weight: float = 0.07,
        seen_weight: float = 0.25,
        **kwargs: Any,
    ) -> None:
        super().__init__(network, **kwargs)
        self.weights = {
            **dict.fromkeys(("cells", "dice"), cell_weight),
            "near": near_weight,
            "offsets": offset_weight,
            "labels": label_weight,
            "box": 6 * pose_weight,
            "floor": 3 * pose_weight,
            "rotation": 3 * pose_weight,
            **dict.fromkeys(("up", "heading"), pose_weight),
            "kind": pose_weight,
            "whole": 2 * review_weight,
        }
        self.weights |= {f"reviewed_{name}": share * review_weight for name, share in REVIEWED.items()}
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

    def _overview_terms(self, batch: SurfaceBatch) -> tuple[dict[str, Tensor], Overview]:
        """The recogniser's losses, and its guess for the posed scans."""
        views = batch.views
        outputs = [output.chunk(len(views.points)) for output in self.network.recogniser(views.points.flatten(0, 1))]
        anywhere, upright, nearly_posed, posed = (Overview(*view) for view in zip(*outputs, strict=True))
        true_up = UP_CONCENTRATION * (views.up[:, None] * even_directions(UP_BINS, self.device)).sum(-1)
        true_heading = HEADING_CONCENTRATION * (views.heading[:, None] - bin_angles(self.device)).cos()
        terms = _posed_terms(posed, batch, torch.ones_like(batch.on_floor))
        rotation = ((nearly_posed.rotation - views.rotations[0]) / ROTATION_UNIT).abs().mean()
        terms |= {
            "up": functional.cross_entropy(anywhere.up, true_up.softmax(-1)),
            "heading": functional.cross_entropy(upright.heading, true_heading.softmax(-1)),
            "rotation": (terms["rotation"] + rotation) / 2,
            "kind": (terms["kind"] + _class_loss(upright.kinds, batch.kinds)) / 2,
        }
        return terms, Overview(*(output.detach() for output in posed))

    def _review_terms(self, features: Features, guess: Overview, batch: SurfaceBatch) -> dict[str, Tensor]:
        reviewed, whole = self.network.field.review(features, guess)
        terms = {f"reviewed_{name}": term for name, term in _posed_terms(reviewed, batch, ~batch.on_floor).items()}
        return terms | {"whole": functional.binary_cross_entropy_with_logits(whole, batch.whole.float())}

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
        overview_terms, guess = self._overview_terms(batch)
        volume = _guessed_volume(guess, batch)
        features = self.network.field(batch.partial, volume)
        logits = self.network.field.cell_logits(features)
        weights = 1 - (1 - self.seen_weight) * volume.occupancy(batch.partial, side)
        odds = logits.detach().sigmoid().clamp(max=0.25) * weights
        terms = {
            **self._cell_terms(logits, volume.occupancy(batch.complete, side), weights),
            **self._point_terms(features, odds, weights, batch),
            **overview_terms,
            **self._review_terms(features, guess, batch),
        }
        return {name: self.weights[name] * term for name, term in terms.items()}
