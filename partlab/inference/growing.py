"""From placed clouds to their new points: the one path of `complete` and of every benchmark."""

from collections.abc import Sequence
from functools import partial
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from partlab.inference.counts import counted_parts, swap_rows
from partlab.inference.evidence import stood_on_floor
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement, samples
from partlab.inference.wording import PRESENT_SHARE
from partlab.nets import Prediction
from partlab.ops.threads import side_by_side
from partlab.shapes.prompts import clauses, named_parts, phrase
from partlab.shapes.sampling import subsample

PROPOSED_POINTS = 1536
# A base that is not seen is left to the prior if the floor is so many diagonals down, or else if it is so likely.
MIN_FLOOR_GAP = 0.15
MIN_HIDDEN_BASE = 0.25
BASE = "leg"
SHOWN_HEIGHTS = (0.05, 0.95)
BOTTOM_QUANTILE = 0.005


class Order(NamedTuple):
    """One answer to make: a placed cloud, (N, 3) shuffled points of it, and which sample under which seed."""

    placement: Placement
    points: Tensor
    prompt: str = ""
    sample: int = 0
    seed: int = 0


class Grown(NamedTuple):
    """(M, 3) new points as placed, with their labels and confidence if the network gives any."""

    points: np.ndarray
    labels: np.ndarray | None = None
    confidence: np.ndarray | None = None

    def only(self, rows: np.ndarray) -> Grown:
        labels, confidence = (None if column is None else column[rows] for column in self[1:])
        return Grown(self.points[rows], labels, confidence)


NOTHING = Grown(np.empty((0, 3)), np.empty(0, int))


@torch.no_grad()
def _goes_on_below(prior: Pipeline, placement: Placement, base: int) -> bool:
    points = placement.points
    if placement.floor is not None:
        return bool(points[:, 1].min() - placement.floor > MIN_FLOOR_GAP * placement.diagonal)
    if placement.hidden_base > MIN_HIDDEN_BASE:
        return True
    lacking = prior(samples(prior, [placement]), count=1).lacking
    return lacking is not None and bool(lacking[0, base])


def prior_prompt(pipeline: Pipeline, placement: Placement, prompt: str) -> str:
    """What the prior is asked: the user's prompt, and a base if none is seen although the object goes on below."""
    prior = pipeline.prior_of(placement.kind)
    if prior is None or placement.labels is None or BASE not in prior.category.part_names:
        return prompt
    base = prior.category.find_part(BASE)
    unseen = (placement.labels == pipeline.category.find_part(BASE)).mean() < PRESENT_SHARE
    mentioned = any(part == base for part, *_ in clauses(prior.category, prompt))
    if unseen and not mentioned and _goes_on_below(prior, placement, base):
        return " and ".join(filter(None, [prompt, phrase(prior.category.parts[base])]))
    return prompt


def _reaching(heights: np.ndarray, floor: float) -> np.ndarray:
    """Stretched from their top down to the floor."""
    if len(heights) < 2 or heights.max() <= floor or not np.ptp(heights):
        return heights
    return np.interp(heights, (heights.min(), heights.max()), (floor, heights.max()))


def _proposal(pipeline: Pipeline, order: Order) -> Grown | None:
    prior = pipeline.prior_of(order.placement.kind)
    prompt = prior_prompt(pipeline, order.placement, order.prompt)
    if prior is None or not named_parts(prior.category, prompt):
        return None
    prediction = prior(order.points[None], [prompt], [order.sample], [order.seed], PROPOSED_POINTS)
    points, labels, _ = _grown(prediction, 0)
    if order.placement.floor is not None and BASE in prior.category.part_names:
        legs = np.asarray(labels) == prior.category.find_part(BASE)
        points[legs, 1] = _reaching(points[legs, 1], order.placement.floor)
    # What was seen wins: at the heights where the scan shows a part, the prior has no say in it.
    allowed = np.ones(len(points), bool)
    for part, name in enumerate(prior.category.part_names):
        shown = np.asarray(order.placement.labels) == pipeline.category.part_names.index(name)
        # Where a part is missing, its neighbours often get its label.
        if shown.mean() >= PRESENT_SHARE and not (prediction.absent is not None and prediction.absent[0, part]):
            low, high = np.quantile(order.placement.points[shown, 1], SHOWN_HEIGHTS)
            allowed &= (labels != part) | (points[:, 1] < low) | (points[:, 1] > high)
    if not allowed.any():
        return None
    return Grown(points[allowed], np.asarray(labels)[allowed])


def _as_counted(pipeline: Pipeline, order: Order, new: Grown, proposal: Grown | None) -> Grown:
    prior = pipeline.prior_of(order.placement.kind)
    if prior is None or proposal is None or not len(new.points):
        return new
    for part in counted_parts(prior.category, order.prompt):
        if len(drawn := proposal.points[proposal.labels == part]):
            assert new.labels is not None and new.confidence is not None
            label = pipeline.category.part_names.index(prior.category.part_names[part])
            kept, nearest = swap_rows(new.points, new.labels == label, drawn)
            labels = np.r_[new.labels[kept], np.full(len(drawn), label)]
            new = Grown(np.r_[new.points[kept], drawn], labels, new.confidence[np.r_[kept, nearest]])
    return new


def _grown(prediction: Prediction, row: int) -> Grown:
    kept = prediction.rows(row)
    columns = (prediction.points, prediction.labels, prediction.confidence)
    points, labels, confidence = (None if values is None else values[row, kept].cpu().numpy() for values in columns)
    assert points is not None
    return Grown(points, labels, confidence)


def _on_floor(new: Grown, placement: Placement) -> Grown:
    if placement.floor is None:
        return new
    bottom = float(np.quantile(placement.points[:, 1], BOTTOM_QUANTILE))
    new.points[:, 1] = stood_on_floor(new.points[:, 1], bottom, placement.floor)
    return new.only(new.points[:, 1] >= placement.floor)


def grow(pipeline: Pipeline, orders: Sequence[Order], count: int, hedge: bool = False) -> list[Grown]:
    """``count`` points are wanted of a network that can give any number."""
    proposals: list[Grown | None] = [None] * len(orders)
    if len(pipeline.priors):
        proposals = side_by_side(partial(_proposal, pipeline), orders, pipeline.device)

    def grow_batch(rows: Sequence[int]) -> list[Grown]:
        placements, clouds, prompts, numbers, seeds = zip(*(orders[row] for row in rows), strict=True)
        kinds = [placement.kind for placement in placements if placement.kind]
        own = [clouds[0].new_tensor(p.points)[None] for row in rows if (p := proposals[row]) is not None]
        proposal = torch.cat([subsample(points, PROPOSED_POINTS) for points in own]) if own else None
        floor = clouds[0].new_tensor([np.nan if p.floor is None else p.floor for p in placements])
        prediction = pipeline(torch.stack(clouds), prompts, numbers, seeds, count, hedge, kinds, proposal, floor)
        return [
            _as_counted(pipeline, orders[row], _grown(prediction, index), proposals[row])
            for index, row in enumerate(rows)
        ]

    batches: list[Sequence[int]] = []
    for proposed in (False, True):
        rows = [row for row, proposal in enumerate(proposals) if (proposal is not None) == proposed]
        batches += batched(rows, pipeline.completer.CLOUDS_AT_ONCE, strict=False)
    grown = dict(zip(chain(*batches), chain(*side_by_side(grow_batch, batches, pipeline.device)), strict=True))
    return [_on_floor(grown[row], order.placement) for row, order in enumerate(orders)]
