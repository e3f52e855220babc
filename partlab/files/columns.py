"""What a file's columns mean: by their names, or by their order where they have none."""

import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, Columns, unused_name

MAX_LABEL = 31
XYZ = ("x", "y", "z")
COLOURS = ("red", "green", "blue")
NORMALS = ("nx", "ny", "nz")
PCL_NORMALS = ("normal_x", "normal_y", "normal_z")
# Colours that 8 bits cannot hold are carried in these columns too.
DEEP_COLOURS = ("red_16bit", "green_16bit", "blue_16bit")
HOW_TO_NAME = "name the columns in order with --columns, as in --columns id,x,y,z, or in a header line"
_COLOUR_NAMES = (COLOURS, ("r", "g", "b"), ("rf", "gf", "bf"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
_LABEL_NAMES = ("label", "part", "scalar_label")
_GENERATED_NAMES = ("generated", "scalar_generated")
# A Gaussian splat's colour is the constant term of its spherical harmonics.
_SPLAT_COLOURS = ("f_dc_0", "f_dc_1", "f_dc_2")
_CONSTANT_HARMONIC = 0.5 / np.pi**0.5
# Columns that say how a point is drawn, as against what was measured at it.
APPEARANCE = re.compile(r"alpha|opacity|(f_dc|f_rest|scale|rot)_\d+|(red|green|blue)_16bit", re.IGNORECASE)
# Enough rows to rule out most layouts without a pass over the file.
_FIRST_ROWS = 1000


def are_whole(values: np.ndarray, low: float, high: float) -> bool:
    """Whether all finite values are whole numbers from ``low`` to ``high``."""

    if values.dtype.kind != "f":
        return not values.size or (low <= int(values.min()) and int(values.max()) <= high)

    def hold(rows: np.ndarray) -> bool:
        return bool((((rows >= low) & (rows <= high) & (rows == np.rint(rows))) | ~np.isfinite(rows)).all())

    return hold(values[:_FIRST_ROWS]) and hold(values)


def parse_names(columns: str | Sequence[str]) -> list[str]:
    """The names in a value of ``--columns``."""
    names = [name.strip() for name in (columns.split(",") if isinstance(columns, str) else columns)]
    lowered = {name.lower() for name in names}
    if not all(names) or len(lowered) < len(names) or not lowered >= set(XYZ):
        raise PartlabError(f"--columns {','.join(names)}: give each column a name of its own, x, y and z among them")
    return names


def numbered_names(width: int) -> list[str]:
    return [f"column_{index + 1}" for index in range(width)]


def rename(names: Sequence[str], first: Sequence[str]) -> list[str]:
    """``names``, with the leading ones replaced by those of ``first`` that are not empty."""
    if len(first) > len(names):
        raise PartlabError(f"--columns names {len(first)} columns but it has {len(names)}")
    return [new or old for old, new in zip_longest(names, first)]


def _starts_with_row_numbers(table: np.ndarray) -> bool:
    first = table[:, 0]
    if table.shape[1] <= len(XYZ) or not are_whole(first, 0, np.inf):
        return False
    if len(table) > 3 and first[0] in (0, 1) and (np.diff(first) == 1).all():
        return True
    # Whole coordinates come with whole neighbours, and repeat.
    if not are_whole(table[:, 1:3], -np.inf, np.inf) or len(np.unique(first)) == len(first):
        raise PartlabError(f"its first column holds whole numbers, so it may be an id and not x; {HOW_TO_NAME}")
    return False


def _after_coordinates(table: np.ndarray) -> list[str]:
    """Names by the layouts that scanners and partlab write; empty for a column that they do not explain."""
    width = table.shape[1]

    def label_names(at: int) -> list[str]:
        return ["label", "generated"] if width == at + 2 and are_whole(table[:, -1], 0, 1) else ["label"]

    if width in (1, 2) and are_whole(table[:, 0], -1, MAX_LABEL):
        return label_names(0)
    if width in (4, 5) and are_whole(table[:, 3], -1, MAX_LABEL) and are_whole(table[:, :3], 0, 255):
        return [*COLOURS, *label_names(3)]
    # Colours come at once, or after an intensity (as in PTS) or a normal.
    for start in {3: (0,), 4: (1, 0), 5: (0,), 6: (0, 3), 7: (1, 3)}.get(width, ()):
        colours = table[:, start : start + 3]
        if are_whole(colours, 0, 255) and (colours > 1).any():
            return [*[""] * start, *COLOURS]
    return []


def usual_names(table: np.ndarray) -> list[str]:
    """Names for the columns of an (N, C) table that has none. It is refused if x may be in either of two."""
    names = ["id", *XYZ] if _starts_with_row_numbers(table) else [*XYZ]
    names += _after_coordinates(table[:, len(names) :])
    return rename(numbered_names(table.shape[1]), names)


def _as_bytes(colours: np.ndarray) -> np.ndarray:
    if colours.dtype == np.uint8:
        return colours
    if colours.dtype.kind == "f":
        colours = np.nan_to_num(colours, posinf=0, neginf=0)
    brightest = colours.max(initial=0)
    if brightest > 255:
        if colours.dtype != np.uint16:
            colours = colours.clip(0, 65535).astype(np.uint16)
        # The high byte is right whether 8 bits were widened by 256 or by 257.
        return (colours >> 8).astype(np.uint8)
    return (colours * np.float32(255 if brightest <= 1 else 1)).round().clip(0, 255).astype(np.uint8)


class _Named:
    """A file's columns under distinct names, from which those with a meaning are taken."""

    def __init__(self, columns: Iterable[tuple[str, np.ndarray]]) -> None:
        self.rest: Columns = {}
        self.spellings: dict[str, str] = {}
        for name, column in columns:
            if name.lower() in XYZ and name.lower() in self.spellings:
                raise PartlabError(f"two of its columns are named {name}; rename one")
            self.rest[unused := unused_name(name, self.rest)] = column
            self.spellings.setdefault(name.lower(), unused)

    def find(self, *choices: Sequence[str]) -> list[str]:
        """The file's spelling of the first choice of names that it has in full."""
        found = next((names for names in choices if self.spellings.keys() >= set(names)), ())
        return [self.spellings[name] for name in found]

    def take(self, names: Sequence[str]) -> list[np.ndarray]:
        return [self.rest.pop(name) for name in names]

    def take_whole(self, choices: Sequence[str], low: int, high: int) -> np.ndarray | None:
        names = self.find(*([name] for name in choices))
        # Each pass over a column within a file's rows costs as much as copying it out once.
        if not names or not are_whole(column := np.ascontiguousarray(self.rest[names[0]]), low, high):
            return None
        self.take(names)
        return column


def _take_colours(named: _Named) -> np.ndarray | None:
    if names := named.find(*_COLOUR_NAMES):
        stored = np.stack(named.take(names), 1)
        colours = _as_bytes(stored)
        if stored.dtype == np.uint16 and stored.max(initial=0) > 255 and (stored != colours * np.uint16(257)).any():
            named.rest |= dict(zip(DEEP_COLOURS, stored.T, strict=True))
        return colours
    if names := named.find(_SPLAT_COLOURS):
        harmonics = np.stack([named.rest[name] for name in names], 1)
        return _as_bytes((0.5 + _CONSTANT_HARMONIC * harmonics).clip(0, 1))
    return None


def from_columns(columns: Iterable[tuple[str, np.ndarray]]) -> Cloud:
    """The cloud that a file's named (N,) columns make."""
    columns = list(columns)
    unread = [f"column {name}" for name, column in columns if column.dtype.kind not in "fiub"]
    named = _Named((name, column) for name, column in columns if column.dtype.kind in "fiub")
    if not (axes := named.find(XYZ)):
        raise PartlabError(f"it has no x, y and z, only {', '.join(named.rest) or 'nothing'}")
    cloud = Cloud(np.stack(named.take(axes), 1, dtype=np.float64), _take_colours(named), unread=unread)
    if (labels := named.take_whole(_LABEL_NAMES, -1, 2**31 - 1)) is not None:
        cloud.labels = np.where(np.isfinite(labels), labels, np.int8(-1)).astype(np.int32, copy=False)
    if (generated := named.take_whole(_GENERATED_NAMES, 0, 1)) is not None:
        cloud.generated = generated == 1
    normals = named.take(named.find(NORMALS, PCL_NORMALS, ("normalx", "normaly", "normalz")))
    for name, normal in zip(NORMALS, normals, strict=False):
        cloud.columns[name] = normal if normal.dtype.kind == "f" else normal.astype(np.float32)
    for name, column in named.rest.items():
        cloud.columns[unused_name(name, cloud.columns)] = column
    return cloud


def spread(name: str, values: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """A field with one or several values a point, as columns ``name`` or ``name_0``, ``name_1`` and so on."""
    if values.ndim == 1:
        return [(name, values)]
    table = values.reshape(len(values), int(np.prod(values.shape[1:])))
    return [(name if table.shape[1] == 1 else f"{name}_{index}", column) for index, column in enumerate(table.T)]
