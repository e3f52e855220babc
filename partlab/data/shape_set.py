"""One split of several sources, and batches drawn from it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from partlab.data.cache import CachedShapes, digest
from partlab.shapes.shape import UNLABELLED, Shape

PADDING = -2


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
        self.sources, self.labeller = [shapes for shapes, _ in sources], labeller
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

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(self._odds, rng.random(count) * self._odds[-1])

    def stack(
        self, indices: Sequence[int], width: int, rng: np.random.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """(B, width, 3) points and (B, width) labels. A short cloud is filled with repeats labelled ``PADDING``."""
        points, labels = (
            np.empty((len(indices), width, 3), np.float32),
            np.full((len(indices), width), PADDING, np.int8),
        )
        for row, index in enumerate(indices):
            shape = self[index]
            size = len(shape.points)
            rows = np.arange(width) + (rng.integers(size) if rng else 0)
            shape.points.take(rows, 0, points[row], "wrap")
            labels[row, :size] = UNLABELLED if shape.labels is None else shape.labels.take(rows[:size], mode="wrap")
        return torch.from_numpy(points), torch.from_numpy(labels)
