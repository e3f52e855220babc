"""The LightningModules: one per kind of training."""

from partlab.stages.adaptive import AdaptiveStage
from partlab.stages.base import Stage
from partlab.stages.completion import CompletionStage
from partlab.stages.contrastive import ContrastiveStage
from partlab.stages.flow import FlowStage
from partlab.stages.optimisation import Learner
from partlab.stages.prompted import PromptedStage
from partlab.stages.segmentation import SegmentationStage
from partlab.stages.supervised import SupervisedStage
from partlab.stages.surface import SurfaceStage

__all__ = [
    "AdaptiveStage",
    "CompletionStage",
    "ContrastiveStage",
    "FlowStage",
    "Learner",
    "PromptedStage",
    "SegmentationStage",
    "Stage",
    "SupervisedStage",
    "SurfaceStage",
]
