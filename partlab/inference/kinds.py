"""How a stored file names a network's class. Nothing that a file says is ever imported."""

import json
from collections.abc import Sequence
from typing import Any

import torch

from partlab.errors import PartlabError
from partlab.nets import STORABLE, Network

NetworkClasses = Sequence[type[Network]]


class UnknownNetworkError(PartlabError):
    """A file holds a network whose class the caller has not named."""


def kind_of(network: type[Network]) -> str:
    """A bare name for partlab's own networks, and the full path for any other, whatever it is called."""
    name = network.__name__
    return name if STORABLE.get(name) is network else f"{network.__module__}.{network.__qualname__}"


def find_network(kind: str, networks: NetworkClasses) -> type[Network]:
    """A class whose module was renamed since is found by its name, if no other that was given has it."""
    if found := (STORABLE | {kind_of(network): network for network in networks}).get(kind):
        return found
    name = kind.rpartition(".")[2]
    namesakes = {network for network in networks if network.__name__ == name and kind_of(network) != name}
    if len(namesakes) == 1:
        return namesakes.pop()
    raise UnknownNetworkError(
        f"it holds the network {kind!r}, which is not one of partlab's. If you trust that code, name its class: "
        f"--networks MODULE.CLASS, or in Python load(..., networks=[CLASS])"
    )


def build_network(kind: str, arguments: dict[str, Any], networks: NetworkClasses) -> Network:
    """partlab's own allocate nothing for a file's dimensions: the file's weights are checked against them."""
    with torch.device("meta" if kind in STORABLE else "cpu"):
        return find_network(kind, networks)(**arguments)


def check_storable(network: Network) -> None:
    """Refuse before training a network that its model file could not rebuild afterwards."""
    name = type(network).__name__
    try:
        arguments = json.loads(json.dumps(network.arguments))
        with torch.random.fork_rng([]):
            twin = build_network(kind_of(type(network)), arguments, [type(network)])
    except TypeError as error:
        raise PartlabError(
            f"a model file could not rebuild {name} ({error}); its constructor must take plain data: numbers, "
            "strings, lists and mappings"
        ) from error
    shapes, twin_shapes = ({key: value.shape for key, value in n.state_dict().items()} for n in (network, twin))
    if shapes != twin_shapes:
        raise PartlabError(f"{name} has other weights when built again from {arguments}; let those alone decide them")
