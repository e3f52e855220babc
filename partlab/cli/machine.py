"""Settings that depend on the hardware."""

import ctypes
import platform

import torch

from partlab.inference.precision import has_bf16

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def fastest_precision(accelerator: str, size: str) -> str:
    """bf16 where the hardware has it. Smoke-sized layers are too narrow to gain."""
    device = None if accelerator == "cpu" else torch.accelerator.current_accelerator(check_available=True)
    return "bf16-mixed" if size != "smoke" and has_bf16(device.type if device else "cpu") else "32-true"


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and then every step pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
