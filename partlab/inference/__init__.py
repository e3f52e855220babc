"""Loading a model file, and completing and segmenting clouds with it."""

from partlab.inference.model import Model, load
from partlab.inference.records import Completion

__all__ = ["Completion", "Model", "load"]
