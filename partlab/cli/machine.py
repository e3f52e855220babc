"""Settings that depend on the hardware."""

import ctypes
import logging
import os
import platform
import shutil
import subprocess

import torch

from partlab.inference.precision import has_bf16

log = logging.getLogger(__name__)

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


def _lists_a_gpu() -> bool:
    tool = shutil.which("nvidia-smi")
    return tool is not None and subprocess.run([tool, "-L"], capture_output=True).stdout.startswith(b"GPU")


def choose_accelerator(given: str) -> str:
    """CUDA or the CPU. Lightning would also take Apple's MPS, where torch lacks gradients that partlab needs."""
    if given != "auto":
        return given
    if torch.cuda.is_available():
        return "cuda"
    if "CUDA_VISIBLE_DEVICES" not in os.environ and _lists_a_gpu():
        build = f"is built for CUDA {torch.version.cuda}" if torch.version.cuda else "is built for the CPU alone"
        log.warning(
            "This machine has a GPU, but torch cannot use it: it %s. Install the build for your driver and card "
            "from pytorch.org/get-started/locally",
            build,
        )
    return "cpu"


def fastest_precision(accelerator: str, size: str) -> str:
    """bf16 where the hardware has it. Smoke-sized layers are too narrow to gain."""
    device = None if accelerator == "cpu" else torch.accelerator.current_accelerator(check_available=True)
    return "bf16-mixed" if size != "smoke" and has_bf16(device.type if device else "cpu") else "32-true"


def _tune_malloc(settings: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for setting in settings.items():
            ctypes.CDLL(None).mallopt(*setting)


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and then every step pays to fault them in again."""
    _tune_malloc({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: -1})


def keep_freed_features() -> None:
    """The same for blocks the size of a network's features, in any thread, but not for those of a huge file."""
    _tune_malloc({_M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**28, _M_ARENA_MAX: 1})
