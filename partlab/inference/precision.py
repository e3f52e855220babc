"""Where bf16 pays."""

import torch

from partlab.nets import Network


def has_bf16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_layers(device: torch.device, network: Network | None) -> torch.autocast:
    """bf16 for a large network. A small one would spend the gain on converting its weights."""
    large = network is not None and network.size in network.LARGE_SIZES
    return torch.autocast(device.type, torch.bfloat16, large and has_bf16(device.type))
