"""NumPy's NPY and NPZ."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count
from partlab.files.columns import COLOURS, NORMALS, XYZ, from_columns, numbered_names, rename, spread, usual_names

MAX_ARCHIVE_BYTES = 8 * 2**30
MAX_NAMES_BYTES = 2**20
# No depth frame is this much longer than wide, while a batch of clouds nearly always is.
MAX_FRAME_ASPECT = 3
# An array with more columns than this, and than rows, holds its points the other way round.
MAX_FRAME_CHANNELS = 16
_POINT_KEYS = ("points", "xyz", "pos", "positions", "coord", "coords", "vertices")
_COLUMNS_OF_KEYS = {
    **dict.fromkeys(("colors", "colours", "color", "colour", "rgb", "rgba"), (*COLOURS, "alpha")),
    **dict.fromkeys(("normals", "normal"), NORMALS),
    "labels": ("label",),
}


def _as_table(array: np.ndarray) -> np.ndarray:
    """(N, C) from (N, C), (3, N) or (H, W, C), alone or as a batch of one."""
    shape = array.shape
    while array.ndim > 2 and len(array) == 1:
        array = array[0]
    if array.ndim == 2 and len(array) == len(XYZ) < array.shape[1] // 4:
        array = array.T
    if array.ndim not in (2, 3) or array.shape[-1] < len(XYZ) or array.dtype.kind not in "fiu":
        raise PartlabError(f"it holds {array.dtype} of shape {shape}, not (N, 3) numbers")
    *grid, channels = array.shape
    if max(grid) > MAX_FRAME_ASPECT * min(grid) or channels > max(MAX_FRAME_CHANNELS, min(grid) * (array.ndim == 2)):
        raise PartlabError(f"its shape is {shape}; save one (N, 3) cloud per file")
    check_count(array.size // channels)
    return array.reshape(-1, channels)


def _columns(array: np.ndarray, names: Sequence[str] | None) -> list[tuple[str, np.ndarray]]:
    table = _as_table(array)
    names = rename(numbered_names(table.shape[1]), names) if names else usual_names(table)
    return list(zip(names, table.T, strict=True))


def _stored_names(path: Path, array: np.memmap) -> list[str] | None:
    """partlab saves the names of its columns as a second array, which a plain ``np.load`` does not see."""
    end = array.offset + array.nbytes
    if not 0 < path.stat().st_size - end < MAX_NAMES_BYTES:
        return None
    with path.open("rb") as file:
        file.seek(end)
        names = np.lib.format.read_array(file)
    return names.tolist() if names.dtype.kind == "U" and names.shape == array.shape[1:] else None


def read_npy(path: Path, names: Sequence[str] | None = None) -> Cloud:
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise PartlabError(f"it is cut off, or not a plain NumPy array ({error})") from error
    array = np.asarray(mapped)
    if array.dtype.names:
        check_count(array.size)
        fields = [column for name in array.dtype.names for column in spread(name, array.reshape(-1)[name])]
        renamed = rename([name for name, _ in fields], names or ())
        cloud = from_columns(zip(renamed, (column for _, column in fields), strict=True))
    else:
        cloud = from_columns(_columns(array, names or _stored_names(path, mapped)))
    # Nothing may go on pointing into the file.
    cloud.columns = {name: column.copy() for name, column in cloud.columns.items()}
    return cloud


def _points_key(arrays: dict[str, np.ndarray]) -> str | None:
    """Which array holds the points; none if x, y and z have one each."""
    if {key.lower() for key in arrays} >= set(XYZ) and all(
        array.ndim == 1 for key, array in arrays.items() if key.lower() in XYZ
    ):
        return None
    keys = [key for key in arrays if key.lower() in _POINT_KEYS or len(arrays) == 1]
    if len(keys) != 1:
        held = ", ".join(arrays) or "none holds plain numbers"
        raise PartlabError(f"cannot tell which of its arrays is the cloud ({held}); call just that one 'points'")
    return keys[0]


def read_npz(path: Path, names: Sequence[str] | None = None) -> Cloud:
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_ARCHIVE_BYTES:
            raise PartlabError(f"it unpacks to over {MAX_ARCHIVE_BYTES // 2**30} GiB; save only the object's points")
        arrays = {}
        unread = []
        for member in archive.namelist():
            key = member.removesuffix(".npy")
            with archive.open(member) as file:
                try:
                    arrays[key] = np.lib.format.read_array(file)
                except ValueError:
                    # Pickled objects are never loaded.
                    unread.append(f"array {key}")
    if (points_key := _points_key(arrays)) is None:
        columns = []
        rows = next(array.shape for name, array in arrays.items() if name.lower() == "x")
        check_count(rows[0])
    else:
        points = arrays.pop(points_key)
        columns = _columns(points, names)
        # The other arrays of a frame are laid out as it is.
        rows = points.shape[:-1] if np.prod(points.shape[:-1]) == len(columns[0][1]) else columns[0][1].shape
    for name, array in arrays.items():
        if array.shape[: len(rows)] != rows:
            unread.append(f"array {name}")
            continue
        parts = spread(name, array.reshape(-1, *array.shape[len(rows) :]))
        known = _COLUMNS_OF_KEYS.get(name.lower(), ())
        columns += [(new, part) for new, (_, part) in zip(known, parts, strict=False)] + parts[len(known) :]
    cloud = from_columns(columns)
    cloud.unread += unread
    return cloud
