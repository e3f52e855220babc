"""Settings that depend on the hardware."""

import ctypes
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def fastest_precision(accelerator: str, size: str) -> str:
    """bf16 where the hardware has it. Smoke-sized layers are too narrow to gain."""
    if accelerator != "cpu" and torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        on_cpu = accelerator == "cpu" or not torch.backends.mps.is_available()
        native = on_cpu and torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native and size != "smoke" else "32-true"


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and then every step pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
