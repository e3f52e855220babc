"""Starting a new run from a finished model's weights."""

import logging
from collections import Counter

from torch import nn

from partlab.errors import PartlabError

log = logging.getLogger(__name__)


def take_weights(network: nn.Module, source: nn.Module | None, origin: str) -> list[str]:
    """Copy the weights that have the same name and shape in both, say which, and return the names of the others."""
    ours = network.state_dict()
    theirs = {} if source is None else source.state_dict()
    taken = {name: value for name, value in theirs.items() if name in ours and value.shape == ours[name].shape}
    if not any(value.ndim > 1 for value in taken.values()):
        raise PartlabError(
            f"--init_from {origin}: none of its layers fits {type(network).__name__}; "
            "name a model of this network and size"
        )
    network.load_state_dict(taken, strict=False)
    fresh = [name for name in ours if name not in taken]
    share = sum(value.numel() for value in taken.values()) / sum(value.numel() for value in ours.values())
    modules = Counter(name.partition(".")[0] for name in taken)
    log.info(
        "Took %d of %d weight tensors (%.1f%% of the values) from %s: %s",
        *(len(taken), len(ours), 100 * share, origin, ", ".join(modules)),
    )
    if fresh:
        log.info("These start afresh: %s", ", ".join(dict.fromkeys(name.rpartition(".")[0] or name for name in fresh)))
    return fresh
