"""Scores, as torchmetrics named for their conventions. All are unscaled."""

from partlab.metrics.cases import CaseScores
from partlab.metrics.clouds import (
    ChamferL1Half,
    ChamferL1Sum,
    ChamferL2,
    EarthMovers,
    FScore,
    OneWayChamfer,
    OneWayHausdorff,
)
from partlab.metrics.diversity import InputHausdorff, PerInputMMD, SetMMD, TotalMutualDifference
from partlab.ops.scores import cloud_scores

__all__ = [
    "CaseScores",
    "ChamferL1Half",
    "ChamferL1Sum",
    "ChamferL2",
    "EarthMovers",
    "FScore",
    "InputHausdorff",
    "OneWayChamfer",
    "OneWayHausdorff",
    "PerInputMMD",
    "SetMMD",
    "TotalMutualDifference",
    "cloud_scores",
]
