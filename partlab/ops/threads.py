"""Sharing the cores between torch, numba and NumPy."""

import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any

import numba
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

# Open3D brings a TBB too old for numba, which then rightly uses another threading layer.
warnings.filterwarnings("ignore", "The TBB threading layer requires")
# numba's portable threading layer aborts the process when two threads enter it.
_ONE_CALLER = Lock()
# A decorator. After a product, the threads of NumPy's own OpenBLAS spin on the cores that torch needs next.
serial_numpy = ThreadpoolController().select(prefix="libscipy_openblas").wrap(limits=1)


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Call a parallel kernel, passing CPU tensors as arrays that share their memory."""
    threads = torch.get_num_threads()
    with _ONE_CALLER:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        kernel(*(value.numpy() if isinstance(value, Tensor) else value for value in arguments))
    # Starting numba's pool resets the OpenMP thread count that torch shares.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
