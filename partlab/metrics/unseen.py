"""Scores of what a completion adds to its input. Lengths are in box diagonals of the complete shape, with y up."""

import numpy as np
import torch
from torch import Tensor
from torchmetrics import MeanMetric

from partlab import ops
from partlab.metrics.clouds import CaseMetric, harmonic_mean

# Nearer to an input point than this, a point of an answer is that point again.
COPY_DISTANCE = 1e-5
UNSEEN_CELL = 0.01
UNSEEN_TOLERANCE = 0.02
SPOILED_CELL = 0.02
SPOILED_DISTANCE = 0.03
SPOILED_CELLS = 50


def _box_diagonal(shape: Tensor) -> Tensor:
    """The shortest at any whole degree of heading, since an object's size does not depend on which way it faces."""
    headings = torch.arange(180).to(shape).deg2rad()
    along = torch.stack([headings.cos(), headings.sin()], 1) @ shape[:, ::2].T
    widths = along.amax(1) - along.amin(1)
    height = shape[:, 1].max() - shape[:, 1].min()
    return ((widths[:90].square() + widths[90:].square()).min() + height.square()).sqrt()


def _in_box(shape: Tensor, *clouds: Tensor) -> list[Tensor]:
    """``shape`` and ``clouds`` from the corner of the shape's box, so that the grids move and scale with it."""
    corner = shape.double().amin(0)
    diagonal = _box_diagonal((shape - corner).float())
    return [(cloud - corner).float() / diagonal for cloud in (shape, *clouds)]


def _distances(queries: Tensor, points: Tensor) -> Tensor:
    """(Q,) to the nearest of ``points``. Either cloud may be empty."""
    if not len(queries) or not len(points):
        return queries.new_full((len(queries),), torch.inf)
    return ops.nearest_distances(queries[None], points[None])[0]


def _first_in_each_cell(points: Tensor, cell: float) -> np.ndarray:
    return np.unique((points / cell).floor().cpu().numpy(), axis=0, return_index=True)[1]


def _share_within_tolerance(queries: Tensor, points: Tensor) -> Tensor:
    return (_distances(queries, points) < UNSEEN_TOLERANCE).float().mean()


class UnseenFScore(CaseMetric):
    """The F-score of a prediction against the truth, on what lies away from the scan. It takes them in that order.

    A case whose scan shows all of the truth is NaN, and does not count in the mean.
    """

    def __init__(self) -> None:
        super().__init__("unseen_f")

    def with_precision_and_recall(self, prediction: Tensor, truth: Tensor, scan: Tensor) -> dict[str, Tensor]:
        """Of one case's (N, 3) clouds."""
        truth, prediction, scan = _in_box(truth, prediction, scan)
        to_scan = _distances(prediction, scan)
        # A repeated input point must not take a new point's cell.
        added = to_scan > COPY_DISTANCE
        kept = _first_in_each_cell(prediction[added], UNSEEN_CELL)
        new = prediction[added][kept]
        unseen_new = new[to_scan[added][kept] > UNSEEN_TOLERANCE]
        unseen_truth = truth[_distances(truth, scan) > UNSEEN_TOLERANCE]
        precision = _share_within_tolerance(unseen_new, truth).nan_to_num(0)
        recall = _share_within_tolerance(unseen_truth, new)
        scores = {self.name: harmonic_mean(precision, recall), "unseen_precision": precision, "unseen_recall": recall}
        return {name: score.where(~recall.isnan(), torch.nan) for name, score in scores.items()}

    def per_case(self, *clouds: Tensor) -> Tensor:
        return torch.stack([self.with_precision_and_recall(*case)[self.name] for case in zip(*clouds, strict=True)])

    def update(self, *clouds: Tensor) -> None:  # type: ignore[override]
        scores = self.per_case(*clouds)
        MeanMetric.update(self, scores[~scores.isnan()])


class Spoiled(CaseMetric):
    """1 where a prediction adds much away from the complete shape that was its input. It takes them in that order."""

    def __init__(self) -> None:
        super().__init__("spoiled")

    def _stray_cells(self, prediction: Tensor, shape: Tensor) -> int:
        shape, prediction = _in_box(shape, prediction)
        return len(_first_in_each_cell(prediction[_distances(prediction, shape) > SPOILED_DISTANCE], SPOILED_CELL))

    def per_case(self, *clouds: Tensor) -> Tensor:
        return clouds[0].new_tensor([self._stray_cells(*case) > SPOILED_CELLS for case in zip(*clouds, strict=True)])


_UNSEEN = UnseenFScore()
_SPOILED = Spoiled()


def _tensor(cloud: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(cloud, np.float64).reshape(-1, 3))


def unseen_scores(prediction: np.ndarray, truth: np.ndarray, scan: np.ndarray) -> dict[str, float]:
    """``unseen_f``, ``unseen_precision`` and ``unseen_recall`` of (N, 3) arrays in any one frame with y up.

    ``prediction`` may be empty, and may hold the scan's own points. A scan that shows all the truth has no scores.
    """
    scores = _UNSEEN.with_precision_and_recall(*map(_tensor, (prediction, truth, scan)))
    return {name: float(score) for name, score in scores.items() if not score.isnan()}


def is_spoiled(prediction: np.ndarray, shape: np.ndarray) -> bool:
    """:class:`Spoiled` on (N, 3) arrays, where ``prediction`` is the answer to the complete ``shape``."""
    return bool(_SPOILED.per_case(_tensor(prediction)[None], _tensor(shape)[None]))
