"""Scores, as torchmetrics named for their conventions. All are unscaled."""

from partlab.metrics.cases import CaseScores
from partlab.metrics.clouds import (
    ChamferL1Half,
    ChamferL1Sum,
    ChamferL2,
    FScore,
    OneWayChamfer,
    OneWayHausdorff,
    cloud_scores,
)

__all__ = [
    "CaseScores",
    "ChamferL1Half",
    "ChamferL1Sum",
    "ChamferL2",
    "FScore",
    "OneWayChamfer",
    "OneWayHausdorff",
    "cloud_scores",
]
