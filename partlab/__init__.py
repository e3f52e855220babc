"""Part-aware point cloud completion."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from partlab.errors import InputWarning, PartlabError

if TYPE_CHECKING:
    from partlab.files import read_cloud, read_points
    from partlab.inference import Completion, Model, load

__all__ = ["Completion", "InputWarning", "Model", "PartlabError", "load", "read_cloud", "read_points"]

# By default OpenMP's threads spin for milliseconds while they wait for one another. If a core has other work, that
# makes torch ten times slower. Fewer spins than these slow small operators. It is read when torch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")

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
