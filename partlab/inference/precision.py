"""Where bf16 pays."""

import torch


def has_bf16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_layers(device: torch.device, size: str | None) -> torch.autocast:
    """bf16 for a paper-sized network. A smaller one would spend the gain on converting its weights."""
    return torch.autocast(device.type, torch.bfloat16, size == "paper" and has_bf16(device.type))
