"""Replaying a function as a CUDA graph, which saves launching its kernels one by one."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

WARM_UPS = 2


class Replay:
    """Calls ``work`` on fixed copies of its arguments, recording it once for each set of shapes.

    ``work`` may use only tensor operations on the arguments' device, with no host sync. Its results last until the
    next call. Off CUDA nothing is recorded, and ``work`` runs on the fixed copies each time.
    """

    def __init__(self, work: Callable[..., Any]) -> None:
        self.work = work
        self.pool: Any = None
        self.recordings: dict[Any, tuple[list[Tensor], Callable[[], Any]]] = {}

    def __call__(self, *arguments: Any) -> Any:
        leaves, layout = pytree.tree_flatten(arguments)
        key = tuple((leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        if key not in self.recordings:
            copies = [leaf.clone() if isinstance(leaf, Tensor) else leaf for leaf in leaves]
            fixed = pytree.tree_unflatten(copies, layout)
            tensors = [copy for copy in copies if isinstance(copy, Tensor)]
            self.recordings[key] = tensors, self._record(lambda: self.work(*fixed), tensors[0].device)
        tensors, run = self.recordings[key]
        for copy, leaf in zip(tensors, (leaf for leaf in leaves if isinstance(leaf, Tensor)), strict=True):
            copy.copy_(leaf)
        return run()

    def _record(self, run: Callable[[], Any], device: torch.device) -> Callable[[], Any]:
        if device.type != "cuda":
            return run
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream(device)
        # The warm-ups compile kernels, and must not use up the first call's random numbers.
        with torch.random.fork_rng([device]), torch.cuda.device(device):
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(WARM_UPS):
                    run()
            torch.cuda.current_stream().wait_stream(stream)
            # Other threads, such as NCCL's watchdog, go on calling CUDA meanwhile.
            with torch.cuda.graph(graph, self.pool, stream, capture_error_mode="thread_local"):
                results = run()
        self.pool = graph.pool()

        def replay() -> Any:
            graph.replay()
            return results

        return replay
