"""XYZ, PTS, TXT and CSV, as scanners, CloudCompare, COLMAP and spreadsheets save them."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count, truncated
from partlab.files.columns import COLOURS, NORMALS, XYZ, are_whole, from_columns, usual_names
from partlab.files.text_layout import BLANK_LINE, HEAD_LINES, NUMBER, Layout, find_layout

LINES_AT_ONCE = 100_000
_NAMES_BY_EXTENSION = {".xyzrgb": (*XYZ, *COLOURS), ".xyzn": (*XYZ, *NORMALS)}


def _parse(lines: list[str], layout: Layout) -> np.ndarray:
    if layout.delimiter != "," and "," in (text := "".join(lines)):
        lines = text.replace(",", ".").split("\n")
    every_column = len(layout.used) == layout.width and not layout.ragged
    table = np.loadtxt(
        lines,
        # Where a row starts with a number, a # fails here, and the slow way tells a comment from a damaged cell.
        comments="#" if layout.used[0] else None,
        delimiter=layout.delimiter,
        quotechar='"',
        usecols=None if every_column else layout.used,
        ndmin=2,
    )
    if table.shape[1] != len(layout.used):
        raise PartlabError("the rows have changed width")
    return table


def _parse_row(line: str, layout: Layout) -> list[float] | None:
    """A line's numbers, if it is a point. An empty cell is NaN where names make plain that nothing has shifted."""
    cells = layout.cells(line)
    if len(cells) <= layout.used[-1] or (any(cells[layout.width :]) and not layout.ragged):
        return None
    may_be_empty = len({bool(cells[index]) for index in layout.axes}) == 1
    values = [cells[index] or ("nan" if may_be_empty else "") for index in layout.used]
    if not all(map(NUMBER.fullmatch, values)):
        return None
    return [float(value.replace(",", ".").replace("−", "-")) for value in values]


def _parse_slowly(lines: list[str], layout: Layout, first_number: int, counts: list[int]) -> np.ndarray:
    """Pass over empty rows, comments and counts, and name the line that is none of these nor a point."""
    rows = []
    for number, line in enumerate(lines, first_number):
        if counts and (count := layout.count_in(line)) is not None:
            counts.append(count)
        elif not BLANK_LINE.fullmatch(line):
            if (row := _parse_row(line, layout)) is None:
                raise PartlabError(f"line {number} should hold {len(layout.used)} numbers, not {line.strip()[:60]!r}")
            rows.append(row)
    return np.array(rows).reshape(-1, len(layout.used))


def _tables(lines: Iterator[str], layout: Layout, counts: list[int]) -> Iterator[np.ndarray]:
    number = layout.start + 1
    total = 0
    while chunk := list(islice(lines, LINES_AT_ONCE)):
        try:
            table = _parse(chunk, layout)
        except ValueError:
            table = _parse_slowly(chunk, layout, number, counts)
        number += len(chunk)
        total += len(table)
        check_count(total)
        yield table


def _as_integers_if_whole(column: np.ndarray) -> np.ndarray:
    whole = are_whole(column, -(2**31), 2**31 - 1) and np.isfinite(column).all()
    return column.astype(np.int32) if whole else column


def read(path: Path, names: Sequence[str] | None = None) -> Cloud:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = list(islice(file, HEAD_LINES))
        layout = find_layout(head, names, _NAMES_BY_EXTENSION.get(path.suffix.lower(), ()))
        above = [line for line in head[: layout.start] if not BLANK_LINE.fullmatch(line)]
        counts = [count] if above and (count := layout.count_in(above[-1])) is not None else []
        check_count(sum(counts))
        table = np.concatenate(list(_tables(chain(head[layout.start :], file), layout, counts)))
    if len(table) < sum(counts):
        raise truncated(sum(counts), len(table))
    # Under a column of names, a spreadsheet's row of totals looks like any point.
    if (
        layout.texts
        and len(table) > len(XYZ)
        and table[-1].any()
        and np.allclose(table[-1], table[:-1].sum(0), 1e-4, 0)
    ):
        raise PartlabError("its last row is the total of the others, and no point; delete it")
    used_names = [layout.names[index] for index in layout.used] if layout.names else usual_names(table)
    cloud = from_columns(zip(used_names, table.T, strict=True))
    cloud.columns = {
        name: column if name in NORMALS else _as_integers_if_whole(column) for name, column in cloud.columns.items()
    }
    cloud.unread += [f"text column {layout.names[index] if layout.names else index + 1}" for index in layout.texts]
    cloud.unread += ["its tracks"] if layout.ragged else []
    return cloud
