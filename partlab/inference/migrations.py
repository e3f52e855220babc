"""Bringing what earlier versions stored up to today's format."""

import re
from typing import Any

from torch import Tensor

from partlab.inference.kinds import NetworkClasses, kind_of

# Patterns in the weights' keys of format 1, and what they are called since.
RENAMED_IN_FORMAT_2 = {
    r"^judges\.": "discriminators.",
    r"\bnetwork\.census\.": "network.existence_head.",
    r"\bnetwork\.decoder\.lay\.": "network.decoder.coefficients.",
    r"\bnetwork\.decoder\.lift\.": "network.decoder.project.",
    r"\bnetwork\.decoder\.look\.": "network.decoder.local_encoder.",
    r"\bnetwork\.decoder\.nudge\.": "network.decoder.offsets.",
    r"\.own\.(?=query|key_value|out|nearby|merge)": ".self_attention.",
    r"\.own_norm\.": ".self_norm.",
}


def migrate_weights(weights: dict[str, Tensor], stored_format: int) -> dict[str, Tensor]:
    """The weights of a model file or checkpoint under today's keys."""

    def renamed(key: str) -> str:
        for pattern, replacement in RENAMED_IN_FORMAT_2.items():
            key = re.sub(pattern, replacement, key)
        return key

    return {renamed(key): value for key, value in weights.items()} if stored_format == 1 else weights


def migrate_blueprint(blueprint: dict[str, Any], stored_format: int, networks: NetworkClasses) -> dict[str, Any]:
    """The blueprint with each class under today's name."""
    kinds = {}
    if stored_format < 3:
        kinds["Lexicon"] = "BertLexicon"
    if stored_format == 1:
        # It gave every class its bare name, so a user's own PCN could not be told from partlab's.
        kinds |= {network.__name__: kind_of(network) for network in networks}
    modules = {role: {**m, "kind": kinds.get(m["kind"], m["kind"])} for role, m in blueprint["modules"].items()}
    return {**blueprint, "modules": modules}
