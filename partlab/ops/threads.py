"""Sharing the cores between torch, numba and NumPy."""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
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
# Each holds its own features, and more would mostly wait for the interpreter.
MAX_SIDE_BY_SIDE = 8


def launch(kernel: Callable[..., None], *arguments: Any) -> None:
    """Call a parallel kernel, passing CPU tensors as arrays that share their memory."""
    threads = torch.get_num_threads()
    with _ONE_CALLER:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        kernel(*(value.numpy() if isinstance(value, Tensor) else value for value in arguments))
    # Starting numba's pool resets the OpenMP thread count that torch shares.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


def side_by_side[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> list[Result]:
    """``map(work, items)`` without gradients. On a CPU the cores are shared out among the items.

    Threads that share each small operation would spend much of their time waiting for one another.
    """
    threads = torch.get_num_threads()
    workers = min(threads, len(items), MAX_SIDE_BY_SIDE)
    if device.type != "cpu" or workers < 2:
        return list(map(torch.no_grad()(work), items))
    # These modes belong to a thread.
    precision = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")
    inference = torch.is_inference_mode_enabled()

    def in_callers_modes(item: Item) -> Result:
        with torch.inference_mode(inference), torch.no_grad(), torch.autocast("cpu", *precision):
            return work(item)

    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,)) as pool:
            return list(pool.map(in_callers_modes, items))
    finally:
        torch.set_num_threads(threads)
