"""One split of several sources, and batches drawn from it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from partlab.data.cached_shapes import CachedShapes
from partlab.digests import digest
from partlab.shapes.shape import UNLABELLED, Shape

PADDING = -2
# How many of a shape's points a step takes, before it occludes them.
DRAWN_POINTS = 4096


class ShapeSet:
    """Shapes by index.

    Args:
        sources: Cached splits, and the weight of each.
        keep: Says by id which shapes belong to the set.
        labeller: Labels (N, 3) points, for categories whose parts are clusters.
    """

    def __init__(
        self,
        sources: Sequence[tuple[CachedShapes, float]],
        keep: Callable[[str], bool] = lambda _: True,
        labeller: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.sources = [shapes for shapes, _ in sources]
        self.labeller = labeller
        self.rows = [
            (s, row) for s, shapes in enumerate(self.sources) for row, name in enumerate(shapes.ids) if keep(name)
        ]
        self.ids: list[str] = [self.sources[s].ids[row] for s, row in self.rows]
        self.fingerprint = digest([shapes.fingerprint for shapes in self.sources], len(self.rows))
        self._odds = np.cumsum([sources[s][1] for s, _ in self.rows])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Shape:
        source, row = self.rows[index]
        shape = self.sources[source][row]
        if self.labeller:
            shape.labels = self.labeller(shape.points)
        return shape

    def signatures(self) -> Tensor:
        """(S, 3, SIGNATURE_SIZE) of each shape's points, complete counterpart and origin."""
        starts = np.cumsum([0, *map(len, self.sources)])
        rows = [starts[source] + row for source, row in self.rows]
        return torch.from_numpy(np.concatenate([source.signatures for source in self.sources])[rows])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._odds, rng.random(count) * self._odds[-1])

    def stack(
        self, indices: Sequence[int], width: int, rng: np.random.Generator | None = None, instances: bool = False
    ) -> tuple[Tensor, ...]:
        """(B, width, 3) points, (B, width) labels and, on request, instances.

        A short cloud is filled with repeats, marked ``PADDING``.
        """
        points = np.empty((len(indices), width, 3), np.float32)
        marks = [np.full(points.shape[:2], PADDING, kind) for kind in (np.int8, np.int16)[: 1 + instances]]
        for row, index in enumerate(indices):
            shape = self[index]
            size = len(shape.points)
            start = int(rng.integers(size)) if rng else 0
            _fill(points[row], shape.points, start)
            for table, values in zip(marks, (shape.labels, shape.instances), strict=False):
                _fill(table[row, :size], np.full(size, UNLABELLED) if values is None else values, start)
        return tuple(map(torch.from_numpy, (points, *marks)))


def _fill(out: np.ndarray, values: np.ndarray, start: int) -> None:
    """Copy ``values`` from row ``start`` on, round and round."""
    while len(out):
        piece = values[start : start + len(out)]
        out[: len(piece)] = piece
        out = out[len(piece) :]
        start = 0
