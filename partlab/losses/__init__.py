"""Losses. Those between two clouds are modules, which an experiment file can choose and weigh."""

from partlab.losses.base import CloudLoss, Sum
from partlab.losses.chamfer import Chamfer, HeightAlignedChamfer, RobustChamfer
from partlab.losses.committed import CommittedLoss
from partlab.losses.transport import EarthMovers, Sinkhorn, SlicedWasserstein

__all__ = [
    "Chamfer",
    "CloudLoss",
    "CommittedLoss",
    "EarthMovers",
    "HeightAlignedChamfer",
    "RobustChamfer",
    "Sinkhorn",
    "SlicedWasserstein",
    "Sum",
]
