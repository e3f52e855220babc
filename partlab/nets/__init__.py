"""Plain torch networks. Each knows its own smoke, small and paper sizes."""

from partlab.nets.base import CompletionNetwork, Network, Observation, Prediction
from partlab.nets.dual_encoder import PartEmbedder
from partlab.nets.pointr import P2M2Net, PoinTr
from partlab.nets.ppcc import PPCC
from partlab.nets.segmenter import Segmenter
from partlab.nets.text import TextEncoder

__all__ = [
    "PPCC",
    "CompletionNetwork",
    "Network",
    "Observation",
    "P2M2Net",
    "PartEmbedder",
    "PoinTr",
    "Prediction",
    "Segmenter",
    "TextEncoder",
]

# What a model file may ask to be built.
STORABLE = ("PPCC", "P2M2Net", "PartEmbedder", "PoinTr", "Segmenter", "TextEncoder")
