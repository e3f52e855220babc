"""PLY, as text or in either byte order."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count, stated_position, truncated, unused_name
from partlab.files.columns import from_columns
from partlab.files.headers import as_declared, binary_rows, bytes_left, header_lines, text_rows

# Codes that struct and NumPy read alike. The 64-bit integers are not in the standard, but some programs write them.
_CODES = {
    name: code
    for code, names in {
        "b": ("char", "int8"),
        "B": ("uchar", "uint8"),
        "h": ("short", "int16"),
        "H": ("ushort", "uint16"),
        "i": ("int", "int32"),
        "I": ("uint", "uint32"),
        "q": ("int64",),
        "Q": ("uint64",),
        "e": ("half", "float16"),
        "f": ("float", "float32"),
        "d": ("double", "float64"),
    }.items()
    for name in names
}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
_VIEWPOINT = ("view_px", "view_py", "view_pz")


@dataclass
class _Element:
    """Each property has one type code, or two for a list: its length's and its items'."""

    name: str
    count: int
    properties: dict[str, str] = field(default_factory=dict)

    @property
    def has_lists(self) -> bool:
        return any(len(codes) > 1 for codes in self.properties.values())


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    lines = header_lines(file)
    order = None
    elements = []
    if next(lines)[0].lower() != "ply":
        raise PartlabError("it does not start with 'ply'; check its extension")
    for words in lines:
        match words:
            case ["format", name, _] if name in _ORDERS:
                order = _ORDERS[name]
            case ["element", name, count]:
                check_count(int(count) // (2 if name == "face" else 1))
                elements.append(_Element(name, int(count)))
            case ["property", *kinds, name] if elements and kinds and all(k in _CODES or k == "list" for k in kinds):
                elements[-1].properties[unused_name(name, elements[-1].properties)] = "".join(
                    _CODES.get(kind, "") for kind in kinds
                )
            case ["end_header"] if order is not None:
                return order, elements
            case ["format" | "element" | "property" | "end_header", *_]:
                raise PartlabError(f"its header has the unreadable line {' '.join(words)[:60]!r}")
    raise AssertionError


def _list_rows(file: BinaryIO, element: _Element, order: str) -> Iterator[list[list[float]]]:
    """Rows of an element with lists, each property as a list of its values."""
    for done in range(element.count):
        words = iter([] if order else next((w for line in file if (w := line.split())), []))
        row = []

        def take(code: str, count: int, words: Iterator[bytes] = words, done: int = done) -> list[float]:
            size = count * struct.calcsize(order + code) if order and 0 <= count < 2**16 else 0
            if order and len(data := file.read(size)) == size and (size or not count):
                return list(struct.unpack(f"{order}{count}{code}", data))
            if (
                not order
                and len(values := [float(word) for _, word in zip(range(count), words, strict=False)]) == count
            ):
                return values
            raise truncated(element.count, done, f"{element.name}s")

        for codes in element.properties.values():
            row.append(take(codes[-1], int(take(codes[0], 1)[0]) if len(codes) > 1 else 1))
        yield row


def _triangles(file: BinaryIO, element: _Element, order: str) -> np.ndarray:
    names = list(element.properties)
    codes = next(iter(element.properties.values()))
    column = names.index("vertex_index" if "vertex_index" in names else "vertex_indices")
    if len(names) == 1:
        # Nearly every large mesh is all triangles, which can be read at once.
        start = file.tell()
        dtype = np.dtype([("size", order + codes[0]), ("corners", order + codes[-1], 3)])
        try:
            rows = (
                binary_rows(file, dtype, element.count)
                if order
                else np.loadtxt(file, dtype, max_rows=min(element.count, bytes_left(file)), ndmin=1)
            )
            if len(rows) == element.count and (rows["size"] == 3).all():
                return rows["corners"].astype(np.int64)
        except ValueError:
            pass
        file.seek(start)
    polygons = (row[column] for row in _list_rows(file, element, order))
    fans = [(p[0], p[i], p[i + 1]) for p in polygons for i in range(1, len(p) - 1)]
    return np.array(fans, np.int64).reshape(-1, 3)


def _vertices(element: _Element, rows: np.ndarray) -> Cloud:
    cloud = from_columns(
        (name, rows[name] if rows.dtype.names else as_declared(name, rows[:, index], np.dtype(codes)))
        for index, (name, codes) in enumerate(element.properties.items())
        if len(codes) == 1
    )
    cloud.unread += [f"list {name}" for name, codes in element.properties.items() if len(codes) > 1]
    return cloud


def read(path: Path) -> Cloud:
    cloud = None
    triangles = None
    camera = None
    with path.open("rb") as file:
        order, elements = _header(file)
        for element in elements:
            if not element.count or not element.properties:
                continue
            if element.name == "face":
                triangles = _triangles(file, element, order)
            elif element.has_lists:
                firsts = [[values[0] if values else 0 for values in row] for row in _list_rows(file, element, order)]
                rows = np.array(firsts)
            elif order:
                rows = binary_rows(
                    file, np.dtype([(n, order + code) for n, code in element.properties.items()]), element.count
                )
            else:
                rows = text_rows(file, len(element.properties), element.count)
            if element.name == "vertex":
                cloud = _vertices(element, rows)
            elif element.name == "camera" and element.count == 1 and tuple(element.properties)[:3] == _VIEWPOINT:
                camera = stated_position(rows.tolist()[0][:3])
    if cloud is None:
        raise PartlabError("it holds no points")
    cloud.triangles = triangles
    cloud.camera = camera
    return cloud
