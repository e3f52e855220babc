"""Loading a model file, and completing and segmenting clouds with it."""

from partlab.inference.model import Completion, Model, load

__all__ = ["Completion", "Model", "load"]
