"""The searches as torch operators, so that torch picks each device's backend and can trace a step through them."""

import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

_LIBRARY = torch.library.Library("partlab", "DEF")
# With `both`, the rows for the points of `a` are followed by those for `b`, which are sought in `a`.
_LIBRARY.define("knn(Tensor a, Tensor b, int k, Tensor a_lengths, Tensor b_lengths, bool both) -> (Tensor, Tensor)")
_LIBRARY.define("farthest_points(Tensor points, int count, Tensor lengths) -> Tensor")
_LIBRARY.define("pick(Tensor weights, int count) -> Tensor")


@cache
def cuda_backend() -> str:
    """Triton's kernels, unless it is absent or cannot build its launcher, which needs a C compiler and Python.h."""
    try:
        import_module("triton").runtime.driver.active.get_current_device()
    except Exception as error:
        cause = str(error).partition("\n")[0][:100]
        warnings.warn(
            f"Triton cannot run ({cause}), so searches on the GPU use plain torch, which is slower. On Linux, install "
            "a C compiler and Python's headers, as in: apt install gcc python3-dev",
            RuntimeWarning,
            stacklevel=1,
        )
        return "plain"
    return "cuda"


def _register(name: str, cpu: str, cuda: Callable[[], str], shapes: Callable[..., Any]) -> Any:
    """Name the modules that hold an operator's backends. Only their users should pay for importing them."""

    def backend(module: Callable[[], str]) -> Callable[..., Any]:
        load = cache(lambda: getattr(import_module(f"partlab.ops.{module()}"), name))
        return lambda *arguments: load()(*arguments)

    for key, module in (("CompositeExplicitAutograd", lambda: "plain"), ("CPU", lambda: cpu), ("CUDA", cuda)):
        _LIBRARY.impl(name, backend(module), key)
    _LIBRARY.impl(name, shapes, "Meta")
    return getattr(torch.ops.partlab, name).default


def _knn_shapes(a: Tensor, b: Tensor, k: int, _a: Tensor, _b: Tensor, both: bool) -> tuple[Tensor, Tensor]:
    shape = (len(a), a.shape[1] + both * b.shape[1], k)
    return a.new_empty(shape), a.new_empty(shape, dtype=torch.int64)


def _row_shapes(rows: Tensor, count: int, *_: Tensor) -> Tensor:
    return rows.new_empty(len(rows), count, dtype=torch.int64)


knn = _register("knn", "cpu_neighbours", cuda_backend, _knn_shapes)
farthest_points = _register("farthest_points", "cpu_farthest", cuda_backend, _row_shapes)
pick = _register("pick", "cpu_pick", lambda: "plain", _row_shapes)
