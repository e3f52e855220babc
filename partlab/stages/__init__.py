"""The LightningModules: one per kind of training."""

from partlab.stages.adaptive import AdaptiveStage
from partlab.stages.base import Stage
from partlab.stages.contrastive import ContrastiveStage
from partlab.stages.flow import FlowStage
from partlab.stages.prompted import PromptedStage
from partlab.stages.segmentation import SegmentationStage

__all__ = ["AdaptiveStage", "ContrastiveStage", "FlowStage", "PromptedStage", "SegmentationStage", "Stage"]
