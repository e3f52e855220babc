"""XYZ, PTS, TXT and CSV, as scanners, CloudCompare and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count, from_columns, name_columns, truncated

LINES_AT_ONCE = 100_000
MAX_TITLE_LINES = 200
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_NOTHING = re.compile(r"""[\s,;|"\x1a]*((#|//).*)?""", re.DOTALL)
_COUNT = re.compile(r"""[\s"]*(\d+)[\s,;|"]*""")


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [word.strip('"') for word in line.split()]
    return [
        cell.strip() for cell in next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])
    ]


def _column_name(cell: str) -> str:
    """``//X``, ``x (m)`` and ``Points:0`` all mean x."""
    name = re.sub(r"\s*[(\[].*|^[\s#/]+", "", cell.lower()).strip()
    aliases = {"points:0": "x", "points:1": "y", "points:2": "z", "easting": "x", "northing": "y", "elevation": "z"}
    return aliases.get(name, name)


@dataclass
class _Layout:
    """How rows are split, which cells are read, and what the header calls those, if there is one."""

    delimiter: str | None
    width: int
    used: list[int]
    names: list[str] | None = None

    @classmethod
    def of(cls, line: str) -> "_Layout | None":
        """The layout, if the line is a point. Commas come last, since they may be decimal marks."""
        for delimiter in (";", "\t", "|", None, ","):
            cells = _cells(line, delimiter)
            used = [index for index, cell in enumerate(cells) if _NUMBER.fullmatch(cell)]
            if len(used) >= 3 and (delimiter or len(cells) <= len(used) + 1):
                return cls(delimiter, len(cells), used)
        return None

    def nearly_fits(self, line: str) -> bool:
        numbers = [bool(_NUMBER.fullmatch(cell)) for cell in _cells(line, self.delimiter)]
        return len(numbers) == self.width and sum(numbers) == len(self.used) - 1

    def name(self, above: list[str]) -> None:
        for line in reversed(above):
            line = re.sub(r"\s*[(\[].*?[)\]]", "", line.lstrip("#/ "))
            for delimiter in (self.delimiter, ",", None):
                names = [_column_name(cell) for cell in _cells(line, delimiter)]
                if set(names) >= set("xyz"):
                    if self.used[-1] >= len(names):
                        raise PartlabError(
                            f"its header names {len(names)} columns but its rows have {self.width}; "
                            "if commas are decimal marks, save it with semicolons between the columns"
                        )
                    self.names = [names[index] for index in self.used]
                    return

    def parse(self, lines: list[str]) -> np.ndarray:
        if self.delimiter != ",":
            lines = "".join(lines).replace(",", ".").split("\n") if "," in "".join(lines) else lines
        every_column = len(self.used) == self.width
        table = np.loadtxt(
            lines, delimiter=self.delimiter, quotechar='"', usecols=None if every_column else self.used, ndmin=2
        )
        if table.shape[1] != len(self.used):
            raise PartlabError("the rows have changed width")
        return table

    def parse_slowly(self, lines: list[str], first_number: int, counts: list[int]) -> np.ndarray:
        """Pass over empty rows, comments and counts, and name the line that is none of these nor a point."""
        rows = []
        for number, line in enumerate(lines, first_number):
            if count := _COUNT.fullmatch(line) if counts else None:
                counts.append(int(count[1]))
            elif not _NOTHING.fullmatch(line):
                cells = _cells(line.partition("#")[0], self.delimiter)
                values = [cells[index] for index in self.used if index < len(cells)]
                if len(values) < len(self.used) or any(cells[self.width :]) or not all(map(_NUMBER.fullmatch, values)):
                    raise PartlabError(f"line {number} should hold {len(self.used)} numbers, not {line.strip()[:60]!r}")
                rows.append([float(value.replace(",", ".").replace("−", "-")) for value in values])
        return np.array(rows).reshape(-1, len(self.used))


def _tables(lines: Iterator[str], layout: _Layout, number: int, counts: list[int]) -> Iterator[np.ndarray]:
    total = 0
    while chunk := list(islice(lines, LINES_AT_ONCE)):
        try:
            table = layout.parse(chunk)
        except ValueError:
            table = layout.parse_slowly(chunk, number, counts)
        number = number + len(chunk)
        total = total + len(table)
        check_count(total)
        yield table


def read(path: Path) -> Cloud:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        above: list[str] = []
        for line in islice(file, MAX_TITLE_LINES):
            if not _NOTHING.fullmatch(line) and (layout := _Layout.of(line)):
                break
            above.append(line)
        else:
            raise PartlabError("no row of three numbers starts it; save it as UTF-8 text with x, y and z on each line")
        layout.name(above)
        if above and layout.nearly_fits(above[-1]):
            raise PartlabError(f"line {len(above)} is nearly a point, but not quite: {above[-1].strip()[:60]!r}")
        # pandas heads unnamed columns with their numbers.
        if [cell for cell in _cells(line, layout.delimiter) if cell] == [str(i) for i in range(len(layout.used))]:
            above.append(line)
            line = next(file, "")
            layout = _Layout.of(line) or layout
        written = [text for text in above if not _NOTHING.fullmatch(text)]
        counts = [int(count[1])] if written and (count := _COUNT.fullmatch(written[-1])) else []
        check_count(sum(counts))
        table = np.concatenate(list(_tables(chain([line], file), layout, len(above) + 1, counts)))
    if len(table) < sum(counts):
        raise truncated(sum(counts), len(table))
    if layout.names:
        return from_columns(dict(zip(layout.names, table.T, strict=True)))
    # A leading column that counts the rows is their number, not x.
    numbered = table.shape[1] > 3 and len(table) > 3 and table[0, 0] in (0, 1) and (np.diff(table[:, 0]) == 1).all()
    return from_columns(name_columns(table[:, 1:] if numbered else table))
