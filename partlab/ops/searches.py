"""The searches as torch operators, so that torch picks each device's backend and can trace a step through them."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

_LIBRARY = torch.library.Library("partlab", "DEF")
# With `both`, the rows for the points of `a` are followed by those for `b`, which are sought in `a`.
_LIBRARY.define("knn(Tensor a, Tensor b, int k, Tensor a_lengths, Tensor b_lengths, bool both) -> (Tensor, Tensor)")
_LIBRARY.define("farthest_points(Tensor points, int count, Tensor lengths) -> Tensor")
_LIBRARY.define("pick(Tensor weights, int count) -> Tensor")


def _register(name: str, cpu: str, cuda: str, shapes: Callable[..., Any]) -> Any:
    """Name the modules that hold an operator's backends. Only their users should pay for importing them."""

    def backend(module: str) -> Callable[..., Any]:
        load = cache(lambda: getattr(import_module(f"partlab.ops.{module}"), name))
        return lambda *arguments: load()(*arguments)

    for key, module in (("CompositeExplicitAutograd", "plain"), ("CPU", cpu), ("CUDA", cuda)):
        _LIBRARY.impl(name, backend(module), key)
    _LIBRARY.impl(name, shapes, "Meta")
    return getattr(torch.ops.partlab, name).default


def _knn_shapes(a: Tensor, b: Tensor, k: int, _a: Tensor, _b: Tensor, both: bool) -> tuple[Tensor, Tensor]:
    shape = (len(a), a.shape[1] + both * b.shape[1], k)
    return a.new_empty(shape), a.new_empty(shape, dtype=torch.int64)


def _row_shapes(rows: Tensor, count: int, *_: Tensor) -> Tensor:
    return rows.new_empty(len(rows), count, dtype=torch.int64)


_CUDA = "cuda" if find_spec("triton") else "plain"
knn = _register("knn", "cpu_neighbours", _CUDA, _knn_shapes)
farthest_points = _register("farthest_points", "cpu_farthest", _CUDA, _row_shapes)
pick = _register("pick", "cpu_pick", "plain", _row_shapes)
