"""The LightningModules: one per kind of training."""

from partlab.stages.adaptive import AdaptiveStage
from partlab.stages.adversarial import AdversarialStage
from partlab.stages.autoencoding import AutoencodingStage
from partlab.stages.base import Stage
from partlab.stages.completion import CompletionStage
from partlab.stages.contrastive import ContrastiveStage
from partlab.stages.flow import FlowStage
from partlab.stages.latent_gans import MPCStage, Pcl2PclStage
from partlab.stages.optde import OptDEStage
from partlab.stages.optimisation import Learner
from partlab.stages.pfnet import PFNetStage
from partlab.stages.prompted import PromptedStage
from partlab.stages.removal import RemovalStage
from partlab.stages.scans import ScanStage
from partlab.stages.segmentation import SegmentationStage
from partlab.stages.supervised import SupervisedStage
from partlab.stages.surface import SurfaceStage
from partlab.stages.tree_gan import TreeGANStage
from partlab.stages.usspa import USSPAStage

__all__ = [
    "AdaptiveStage",
    "AdversarialStage",
    "AutoencodingStage",
    "CompletionStage",
    "ContrastiveStage",
    "FlowStage",
    "Learner",
    "MPCStage",
    "OptDEStage",
    "PFNetStage",
    "Pcl2PclStage",
    "PromptedStage",
    "RemovalStage",
    "ScanStage",
    "SegmentationStage",
    "Stage",
    "SupervisedStage",
    "SurfaceStage",
    "TreeGANStage",
    "USSPAStage",
]
