"""What a file holds, and how named columns become it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from partlab.errors import PartlabError

MAX_FILE_POINTS = 100_000_000
MAX_LABEL = 31
Columns = Mapping[str, np.ndarray]
_COLOUR_NAMES = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("rf", "gf", "bf"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
)
_LABEL_NAMES = ("label", "part", "scalar_label")


@dataclass
class Cloud:
    """(N, 3) float64 points; optionally (N, 3) uint8 colours, (N,) labels, and a mesh's (F, 3) triangles.

    Attributes:
        dropped: How many of the file's rows were left out for a NaN or infinite coordinate.
    """

    points: np.ndarray
    colours: np.ndarray | None = None
    labels: np.ndarray | None = None
    triangles: np.ndarray | None = None
    dropped: int = 0

    def __getitem__(self, rows: np.ndarray | slice) -> "Cloud":
        return Cloud(
            self.points[rows], *(None if extra is None else extra[rows] for extra in (self.colours, self.labels))
        )


def check_count(count: int) -> None:
    """Call with a header's count, before allocating anything for it."""
    if not 0 <= count <= MAX_FILE_POINTS:
        raise PartlabError(f"it has {count:,} points and the limit is {MAX_FILE_POINTS:,}; crop it to the object")


def truncated(expected: int, found: int, things: str = "points") -> PartlabError:
    return PartlabError(
        f"it announces {expected:,} {things} but holds {found:,}, so it is cut off or damaged; export it again"
    )


def _are_whole(values: np.ndarray, low: int, high: int) -> bool:
    values = values[np.isfinite(values)]
    return bool(((values >= low) & (values <= high) & (values == np.round(values))).all())


def name_columns(table: np.ndarray) -> Columns:
    """Names for the columns of an (N, C) table that has none, by the layouts that scanners and partlab write."""
    width = table.shape[1]
    named = dict(zip("xyz", table.T, strict=False))
    if width in (4, 5) and _are_whole(table[:, 3], -1, MAX_LABEL):
        return named | {"label": table[:, 3]}
    if width in (7, 8) and _are_whole(table[:, 6], -1, MAX_LABEL) and _are_whole(table[:, 3:6], 0, 255):
        return named | dict(zip(("r", "g", "b", "label"), table.T[3:], strict=False))
    # Colours follow the coordinates, an intensity (7 columns, as in PTS) or a normal.
    for start in {6: (3,), 7: (4, 3), 8: (3,), 9: (3, 6), 10: (4, 6)}.get(width, ()):
        colours = table[:, start : start + 3]
        if _are_whole(colours, 0, 255) and (colours > 1).any():
            return named | dict(zip("rgb", colours.T, strict=True))
    return named


def _as_bytes(colours: np.ndarray) -> np.ndarray:
    if colours.dtype == np.uint8:
        return colours
    colours = np.nan_to_num(colours, posinf=0, neginf=0)
    brightest = colours.max(initial=0)
    scale = 255 if brightest <= 1 else 1 / 257 if brightest > 255 else 1
    return (colours * np.float32(scale)).round().clip(0, 255).astype(np.uint8)


def from_columns(columns: Columns) -> Cloud:
    named = {name.lower(): column for name, column in columns.items()}
    if not named.keys() >= set("xyz"):
        raise PartlabError(f"it has no x, y and z, only {', '.join(named) or 'nothing'}")
    cloud = Cloud(np.stack([named[axis] for axis in "xyz"], 1, dtype=np.float64))
    if names := next((names for names in _COLOUR_NAMES if named.keys() >= set(names)), None):
        cloud.colours = _as_bytes(np.stack([named[name] for name in names], 1))
    labels = next((named[name] for name in _LABEL_NAMES if name in named), None)
    if labels is not None and _are_whole(labels, -1, 2**31 - 1):
        cloud.labels = np.nan_to_num(labels, nan=-1).astype(np.int32)
    return cloud


def from_records(records: np.ndarray) -> Cloud:
    return from_columns({name: records[name] for name in records.dtype.names or ()})
