"""Part-aware point cloud completion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partlab.errors import InputWarning, PartlabError

if TYPE_CHECKING:
    from partlab.files import read_cloud, read_points
    from partlab.inference import Completion, Model, load

__all__ = ["Completion", "InputWarning", "Model", "PartlabError", "load", "read_cloud", "read_points"]

# Resolved on first use, so that `partlab --help` does not wait for torch.
_HOMES = {
    "Completion": "inference",
    "Model": "inference",
    "load": "inference",
    "read_cloud": "files",
    "read_points": "files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'partlab' has no attribute {name!r}")
    return getattr(import_module(f"partlab.{_HOMES[name]}"), name)
