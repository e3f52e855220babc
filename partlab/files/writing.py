"""Writing clouds as PLY, PCD, XYZ, NPY, LAS or LAZ."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from partlab.errors import InputWarning, PartlabError
from partlab.files import las
from partlab.files.atomic import atomic_write
from partlab.files.cloud import Cloud, Columns, unused_name
from partlab.files.columns import COLOURS, NORMALS, PCL_NORMALS, XYZ, are_whole
from partlab.files.pcd import PACKED_COLOURS, PADDING_FIELD

ROWS_AT_ONCE = 2**18
# How far float32 may move an input point, as a share of the cloud's extent: 0.01 mm of a chair.
MAX_ROUNDING_SHARE = 1e-5
# And in the file's units, which only map coordinates reach: a survey of a wide area keeps its centimetres.
MAX_ROUNDING = 0.01
# By kind and size, since one type has different character codes on different systems.
_PLY_TYPES = {
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}


def _code(column: np.ndarray) -> str:
    return f"{column.dtype.kind}{column.dtype.itemsize}"


def _chunks(columns: Columns) -> Iterator[list[np.ndarray]]:
    for start in range(0, len(columns["x"]), ROWS_AT_ONCE):
        yield [column[start : start + ROWS_AT_ONCE] for column in columns.values()]


def _write_records(file: BinaryIO, header: list[str], columns: Columns) -> None:
    file.write("".join(f"{line}\n" for line in header).encode())
    dtype = [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()]
    for chunk in _chunks(columns):
        file.write(np.rec.fromarrays(chunk, dtype=dtype).view(np.uint8).data)


def _write_ply(file: BinaryIO, columns: Columns) -> None:
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(columns['x'])}",
        *(f"property {_PLY_TYPES[_code(column)]} {name}" for name, column in columns.items()),
        "end_header",
    ]
    _write_records(file, header, columns)


def _float32_suffices(columns: Columns) -> bool:
    given = columns["generated"] == 0 if "generated" in columns else np.ones(len(columns["x"]), bool)
    moved = 0.0
    for *axes, rows in _chunks({axis: columns[axis] for axis in XYZ} | {"given": given}):
        for values in axes:
            moved = max(moved, np.abs(values - values.astype(np.float32)).max(where=rows, initial=0))
    if not 0 < moved <= MAX_ROUNDING:
        return not moved
    return any(moved <= MAX_ROUNDING_SHARE * np.ptp(columns[axis]) for axis in XYZ)


def _write_pcd(file: BinaryIO, columns: Columns) -> None:
    # PCL's point types are float32, and Open3D reads any other float as zero.
    if _float32_suffices(columns):
        columns |= {axis: columns[axis].astype(np.float32) for axis in XYZ}
    else:
        warnings.warn(
            "its points lie too far from the origin for float32, and Open3D and PCL before 1.15 cannot read a "
            "float64 PCD; for those, write PLY",
            InputWarning,
            stacklevel=3,
        )
    if columns.keys() >= set(NORMALS):
        columns |= {new: columns.pop(old).astype(np.float32) for old, new in zip(NORMALS, PCL_NORMALS, strict=True)}
    if columns.keys() >= set(COLOURS):
        red, green, blue = (columns.pop(name).astype(np.uint32) for name in COLOURS)
        columns["rgb"] = (red << 16 | green << 8 | blue).view(np.float32)
    count = len(columns["x"])
    kinds = [column.dtype for column in columns.values()]
    header = [
        "VERSION 0.7",
        f"FIELDS {' '.join(columns)}",
        f"SIZE {' '.join(str(kind.itemsize) for kind in kinds)}",
        f"TYPE {' '.join(kind.kind.upper() for kind in kinds)}",
        f"COUNT {' '.join('1' * len(kinds))}",
        *(f"WIDTH {count}", "HEIGHT 1", "VIEWPOINT 0 0 0 1 0 0 0", f"POINTS {count}", "DATA binary"),
    ]
    _write_records(file, header, columns)


def _write_xyz(file: BinaryIO, columns: Columns) -> None:
    file.write(f"# {' '.join(columns)}\n".encode())
    row = " ".join({"f8": "%r", "f4": "%.9g"}.get(_code(column), "%d") for column in columns.values()) + "\n"
    for chunk in _chunks(columns):
        file.write((row * len(chunk[0]) % tuple(np.stack(chunk, 1).ravel().tolist())).encode())


def _write_npy(file: BinaryIO, columns: Columns) -> None:
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": (len(columns["x"]), len(columns))}
    )
    for chunk in _chunks(columns):
        file.write(np.stack(chunk, 1, dtype="<f8").tobytes())
    np.save(file, np.array(list(columns)))


_WRITERS = {".ply": _write_ply, ".pcd": _write_pcd, ".xyz": _write_xyz, ".npy": _write_npy}
WRITABLE = (*_WRITERS, ".las", ".laz")


def _portable(name: str, column: np.ndarray) -> Columns:
    """A column in types that every format holds exactly."""
    if column.dtype.kind == "b":
        return {name: column.astype(np.uint8)}
    if _code(column) in _PLY_TYPES:
        return {name: column.astype(column.dtype.newbyteorder("="), copy=False)}
    if column.dtype.kind == "f":
        return {name: column.astype(np.float32 if column.dtype.itemsize < 4 else np.float64)}
    if are_whole(column, -(2**31), 2**31 - 1):
        return {name: column.astype(np.int32)}
    if are_whole(column, -(2**53), 2**53):
        return {name: column.astype(np.float64)}
    high = (column >> 32).astype(f"{column.dtype.kind}4")
    return {f"{name}_high": high, f"{name}_low": column.astype(np.uint32)}


def _columns(cloud: Cloud, generated: np.ndarray | None) -> Columns:
    columns = dict(zip(XYZ, np.asarray(cloud.points, np.float64).T, strict=True))
    if cloud.colours is not None:
        columns |= dict(zip(COLOURS, cloud.colours.astype(np.uint8, copy=False).T, strict=True))
    if cloud.labels is not None:
        columns["label"] = cloud.labels.astype(np.int32, copy=False)
    if marks := [np.asarray(mark, bool) for mark in (generated, cloud.generated) if mark is not None]:
        columns["generated"] = (marks[0] | marks[-1]).view(np.uint8)
    reserved = {*columns, *PACKED_COLOURS, PADDING_FIELD, "generated"}
    for name, column in cloud.columns.items():
        # Headers are split at these, and brackets hold units.
        plain = re.sub(r"""[\s,;|"#()\[\]]+""", "_", name) or PADDING_FIELD
        for part, values in _portable(f"input_{plain}" if plain.lower() in reserved else plain, column).items():
            columns[unused_name(part, columns)] = values
    return columns


def write_cloud(path: str | Path, cloud: Cloud, generated: np.ndarray | None = None) -> None:
    """Write x, y, z and, where there are any, red, green, blue, label, generated and the other columns, in that order.

    A point counts as generated if either ``generated`` or the cloud says so. What the format cannot hold gives an
    :class:`InputWarning`.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in WRITABLE:
        raise PartlabError(f"{path}: cannot write {path.suffix!r}; end the name in {', '.join(WRITABLE)}")
    columns = _columns(cloud, generated)
    with atomic_write(path) as temporary, temporary.open("w+b") as file:
        if suffix in _WRITERS:
            _WRITERS[suffix](file, columns)
        else:
            las.write(file, columns, cloud.las_header, compress=suffix == ".laz")
    if suffix in _WRITERS and cloud.las_header is not None and las.has_crs(cloud.las_header):
        warnings.warn(f"{suffix} cannot hold its coordinate reference system; LAS and LAZ do", InputWarning, 2)
