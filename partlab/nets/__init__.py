"""Plain torch networks. Each knows its own smoke, small and paper sizes."""

from partlab.nets.base import CompletionNetwork, Network, Observation, Prediction, Size
from partlab.nets.baselines.adapointr import AdaPoinTr
from partlab.nets.baselines.global_decoders import PCN, FoldingNet, Retrieval, TopNet
from partlab.nets.baselines.inversion import OptDE, ShapeInversion
from partlab.nets.baselines.latent_gans import MPC, VAE, Autoencoder, Pcl2Pcl
from partlab.nets.baselines.local_decoders import PMPNet, SnowflakeNet
from partlab.nets.baselines.pfnet import PFNet
from partlab.nets.baselines.usspa import USSPA
from partlab.nets.part_embedder import PartEmbedder
from partlab.nets.partflow.lexicon import BertLexicon, Lexicon
from partlab.nets.partflow.network import PartFlow
from partlab.nets.pointr import P2M2Net, PoinTr
from partlab.nets.ppcc import PPCC
from partlab.nets.segmenter import Segmenter
from partlab.nets.surface.network import SurfaceNet
from partlab.nets.text import TextEncoder

__all__ = [
    "MPC",
    "PCN",
    "PPCC",
    "USSPA",
    "VAE",
    "AdaPoinTr",
    "Autoencoder",
    "BertLexicon",
    "CompletionNetwork",
    "FoldingNet",
    "Lexicon",
    "Network",
    "Observation",
    "OptDE",
    "P2M2Net",
    "PFNet",
    "PMPNet",
    "PartEmbedder",
    "PartFlow",
    "Pcl2Pcl",
    "PoinTr",
    "Prediction",
    "Retrieval",
    "Segmenter",
    "ShapeInversion",
    "Size",
    "SnowflakeNet",
    "SurfaceNet",
    "TextEncoder",
    "TopNet",
]

# What a model file may ask to be built, besides the classes that the caller names.
STORABLE: dict[str, type[Network]] = {name: kind for name in __all__ if getattr(kind := globals()[name], "SIZES", None)}
STORABLE["Lexicon"] = Lexicon
