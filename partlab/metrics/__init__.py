"""Scores, as torchmetrics named for their conventions. All are unscaled, and every protocol's pass through them."""

from partlab.metrics.clouds import (
    CaseMetric,
    ChamferL1Half,
    ChamferL1Sum,
    ChamferL2,
    EarthMovers,
    FScore,
    OneWayChamfer,
    OneWayHausdorff,
    cloud_scores,
)
from partlab.metrics.diversity import InputHausdorff, PerInputMMD, SetMMD, TotalMutualDifference
from partlab.metrics.labels import MeanIoU, PointAccuracy
from partlab.metrics.obedience import Obedience
from partlab.metrics.unseen import Spoiled, UnseenFScore, is_spoiled, unseen_scores

__all__ = [
    "CaseMetric",
    "ChamferL1Half",
    "ChamferL1Sum",
    "ChamferL2",
    "EarthMovers",
    "FScore",
    "InputHausdorff",
    "MeanIoU",
    "Obedience",
    "OneWayChamfer",
    "OneWayHausdorff",
    "PerInputMMD",
    "PointAccuracy",
    "SetMMD",
    "Spoiled",
    "TotalMutualDifference",
    "UnseenFScore",
    "cloud_scores",
    "is_spoiled",
    "unseen_scores",
]
