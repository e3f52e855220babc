"""What PLY and PCD share: a header of text lines, then a counted number of rows."""

import os
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import truncated
from partlab.files.columns import XYZ

MAX_HEADER_LINES = 10_000
MAX_LINE_BYTES = 2**16


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """The words of each line that has any."""
    for _ in range(MAX_HEADER_LINES):
        if not (line := file.readline(MAX_LINE_BYTES)):
            break
        if re.match(rb"[ -~]+\r[ -~]{3}", line):
            raise PartlabError("its lines end in a carriage return alone; save it with LF or CRLF line ends")
        if words := line.decode("utf-8-sig", "replace").split():
            yield words
    raise PartlabError("its header never ends, so it is cut off or not of this format")


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def binary_rows(file: BinaryIO, dtype: np.dtype, count: int) -> np.ndarray:
    if count * dtype.itemsize > bytes_left(file):
        raise truncated(count, bytes_left(file) // dtype.itemsize)
    return np.fromfile(file, dtype, count)


def text_rows(file: BinaryIO, width: int, count: int) -> np.ndarray:
    """(count, width) float64, whatever type the header claims: text often has more digits than that."""
    if count * width > bytes_left(file):
        raise truncated(count, bytes_left(file) // (2 * width))
    table = np.loadtxt(file, max_rows=count, ndmin=2, encoding="latin-1") if count else np.empty((0, width))
    if len(table) < count:
        raise truncated(count, len(table))
    if table.shape[1] != width:
        raise PartlabError(f"its header names {width} values a point but its rows hold {table.shape[1]}")
    return table


def as_declared(name: str, column: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A column of :func:`text_rows` in its header's type, unless it is a coordinate or that type cannot hold it."""
    if name.lower() in XYZ:
        return column
    declared = column.astype(dtype)
    # Past 2²⁴ a float32 loses whole units, as of a time stamp.
    holds = not (np.abs(column) > 2**24).any() if dtype.kind == "f" else (declared == column).all()
    return declared if holds else column
