"""What the numba kernels share.

Non-negative floats order like their bit patterns, which lets integer minima and maxima do the comparing: those
vectorise, and NaN cannot derail them.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

Array = np.ndarray
LANES = 32
FAR = np.int32(2**31 - 1)
kernel = njit(cache=True, error_model="numpy", fastmath={"contract"})
inlined = njit(inline="always", error_model="numpy")
parallel = njit(cache=True, error_model="numpy", parallel=True)


@intrinsic
def bits(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.int32))

    return types.int32(types.float32), generate


@intrinsic
def stack_row(_: Any, kind: Any) -> Any:
    """LANES values on the stack. The compiler knows that nothing aliases them, and keeps them in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            return builder.alloca(context.get_data_type(kind.dtype), LANES)

    return types.CPointer(kind.dtype)(kind), generate


@inlined
def squared_bits(x: float, y: float, z: float) -> np.int32:
    return np.int32(bits(x * x + y * y + z * z) & FAR)


@kernel
def aligned(size: int) -> Array:
    """int32 values that start on a cache line. A vector that straddles two takes twice as long to store."""
    padded = np.empty(size + 16, np.int32)
    start = (64 - np.int64(padded.ctypes.data % 64)) // 4
    return padded[start : start + size]


@kernel
def select(keys: Array, low: Any, high: Any, rank: int) -> None:
    """Reorder distinct ``keys[low:high]`` so that the smaller ones lie before ``rank``."""
    while high - low > 1:
        first = keys[low]
        middle = keys[(low + high) // 2]
        last = keys[high - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        if pivot == min(first, middle, last):
            pivot = max(first, middle, last)
        split = np.uint64(low)
        for i in range(np.uint64(low), np.uint64(high)):
            key = keys[i]
            keys[i] = keys[split]
            keys[split] = key
            split += np.uint64(key < pivot)
        if np.int64(split) == rank:
            return
        if np.int64(split) < rank:
            low = np.int64(split)
        else:
            high = np.int64(split)
