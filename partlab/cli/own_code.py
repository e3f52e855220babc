"""Importing the user's own classes, which only a command line or a config may name."""

import sys
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from partlab.errors import PartlabError

if TYPE_CHECKING:
    from partlab.nets import Network


def allow_local_modules() -> None:
    """Last on the path, so that a file in the working directory cannot stand in for a library."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)


def import_networks(paths: Iterable[str]) -> list[type[Network]]:
    from partlab.nets import Network

    networks = []
    for path in paths:
        allow_local_modules()
        try:
            network = resolve_name(path)
        except (ImportError, AttributeError, ValueError) as error:
            raise PartlabError(
                f"--networks {path}: cannot be imported ({error}); give MODULE.CLASS, with the module in the working "
                "directory or on PYTHONPATH"
            ) from error
        if not (isinstance(network, type) and issubclass(network, Network)):
            raise PartlabError(f"--networks {path}: not a subclass of partlab.nets.Network")
        networks.append(network)
    return networks
