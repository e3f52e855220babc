"""What a file holds."""

from collections.abc import Container
from dataclasses import dataclass, field, replace
from itertools import count as count_from
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from partlab.errors import PartlabError

if TYPE_CHECKING:
    from laspy import LasHeader

MAX_FILE_POINTS = 100_000_000
# Where a file's own labels go when partlab's take the name `label`.
INPUT_LABEL = "input_label"
Columns = dict[str, np.ndarray]


@dataclass
class Cloud:
    """(N, 3) float64 points; optionally (N, 3) uint8 colours, (N,) labels, and a mesh's (F, 3) triangles.

    Attributes:
        dropped: How many of the file's rows were left out for a NaN or infinite coordinate.
        generated: (N,) true for the points that an earlier completion added.
        columns: Every other (N,) column of numbers, by name. Normals are ``nx``, ``ny`` and ``nz``.
        unread: What else the file holds, such as a column of text.
        las_header: A LAS file's header, with its point format, scales and coordinate reference system.
        mesh: The mesh on whose surface the points were sampled.
        camera: (3,) where the one sensor stood, if the file says so.
    """

    points: np.ndarray
    colours: np.ndarray | None = None
    labels: np.ndarray | None = None
    triangles: np.ndarray | None = None
    dropped: int = 0
    generated: np.ndarray | None = None
    columns: Columns = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)
    # Quoted, since inspect.signature would look for laspy, which is imported only when it is needed.
    las_header: "LasHeader | None" = None  # noqa: UP037
    mesh: Cloud | None = None
    camera: np.ndarray | None = None

    @property
    def is_mesh(self) -> bool:
        return self.triangles is not None and len(self.triangles) > 0

    def __getitem__(self, rows: np.ndarray | slice) -> Cloud:
        def select(values: np.ndarray | None) -> np.ndarray | None:
            return None if values is None else values[rows]

        return replace(
            self,
            points=self.points[rows],
            colours=select(self.colours),
            labels=select(self.labels),
            triangles=None,
            generated=select(self.generated),
            columns={name: column[rows] for name, column in self.columns.items()},
        )

    def relabelled(self, labels: np.ndarray | None) -> Cloud:
        """This cloud with other labels. Those that it had become the column ``input_label``."""
        earlier = {} if self.labels is None else {unused_name(INPUT_LABEL, self.columns): self.labels}
        return replace(self, labels=labels, columns=self.columns | earlier)


def unused_name(name: str, taken: Container[str]) -> str:
    """``name``, or else the first of ``name_2``, ``name_3`` and so on that is free."""
    return name if name not in taken else next(f"{name}_{n}" for n in count_from(2) if f"{name}_{n}" not in taken)


def stated_position(values: ArrayLike) -> np.ndarray | None:
    """A header's three coordinates of a sensor. Writers that know none put zeros."""
    position = np.array(values, float)
    return position if position.shape == (3,) and position.any() and np.isfinite(position).all() else None


def check_count(count: int) -> None:
    """Call with a header's count, before allocating anything for it."""
    if not 0 <= count <= MAX_FILE_POINTS:
        raise PartlabError(f"it has {count:,} points and the limit is {MAX_FILE_POINTS:,}; crop it to the object")


def truncated(expected: int, found: int, things: str = "points") -> PartlabError:
    return PartlabError(
        f"it announces {expected:,} {things} but holds {found:,}, so it is cut off or damaged; export it again"
    )
