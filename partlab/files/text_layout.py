"""How a text file's rows are laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

from partlab.errors import PartlabError
from partlab.files.columns import COLOURS, HOW_TO_NAME, XYZ, numbered_names, rename

MAX_LINES_BEFORE_POINTS = 200
SAMPLED_ROWS = 16
HEAD_LINES = MAX_LINES_BEFORE_POINTS + SAMPLED_ROWS
NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
# A spreadsheet's #DIV/0! or #N/A is a damaged cell, and no comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")
BLANK_LINE = re.compile(rf"""[\s,;|"\x1a]*({_COMMENT.pattern}|//.*)?""", re.DOTALL)
# Numbers as accountants spell them too: (1.5), 1.5- and 1,234.5.
_NUMBER_LIKE = re.compile(r"[-+−(]?\d[\d.,'\s]*[-)]?")
_COUNT = re.compile(r"""[\s"]*(\d+)[\s,;|"]*""")
_AXIS_ALIASES = {"points:0": "x", "points:1": "y", "points:2": "z", "easting": "x", "northing": "y", "elevation": "z"}
# COLMAP's points3D.txt goes on with a list of the images that see the point.
_COLMAP_NAMES = ["point3d_id", *XYZ, *COLOURS, "error"]


def _split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return [word.strip('"') for word in line.split()]
    cells = next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _numbers(cells: Sequence[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


@dataclass
class Layout:
    """How rows are split, and which cells are read.

    Attributes:
        start: The index of the first line of points.
        width: The number of cells in a row; with ``ragged``, rows go on past it.
        used: The cells that hold numbers.
        texts: The cells that hold something else.
        doubtful: Those of ``texts`` that in some rows look like numbers.
        names: Of all cells, if a header or the user gives any.
    """

    delimiter: str | None
    start: int
    width: int
    used: list[int]
    texts: list[int]
    doubtful: list[int]
    names: list[str] | None = None
    ragged: bool = False

    def cells(self, line: str) -> list[str]:
        return _split(_COMMENT.sub("", line), self.delimiter)

    @property
    def axes(self) -> list[int]:
        return [index for index, name in enumerate(self.names or ()) if name.lower() in XYZ]

    def expect_numbers(self, columns: Collection[int]) -> None:
        """Have doubtful cells among these refused by their line, and not passed over as text."""
        self.used = sorted({*self.used, *(index for index in self.doubtful if index in columns)})
        self.texts = [index for index in self.texts if index not in self.used]

    def count_in(self, line: str) -> int | None:
        """The number of points that a line announces. An id before empty coordinates is not one."""
        found = _COUNT.fullmatch(line)
        is_row = found and self.names and 0 not in self.axes and len(self.cells(line)) == self.width
        return int(found[1]) if found and not is_row else None


def _first_point(lines: Sequence[str]) -> tuple[int, str | None]:
    """The first line of three numbers, and its delimiter. Commas come last, since they may be decimal marks."""
    for index, line in enumerate(lines[:MAX_LINES_BEFORE_POINTS]):
        for delimiter in () if BLANK_LINE.fullmatch(line) else (";", "\t", "|", None, ","):
            cells = _split(_COMMENT.sub("", line), delimiter)
            if _numbers(cells) >= len(XYZ) and (delimiter or len(cells) <= _numbers(cells) + 1):
                return index, delimiter
    raise PartlabError("no row of three numbers starts it; save it as UTF-8 text with x, y and z on each line")


def _measure(lines: Sequence[str]) -> Layout:
    """The layout of most rows, so that one odd row is refused and does not set the columns."""
    start, delimiter = _first_point(lines)
    points = (line for line in lines[start:] if not BLANK_LINE.fullmatch(line) and not _COUNT.fullmatch(line))
    rows = [_split(_COMMENT.sub("", line), delimiter) for line in islice(points, SAMPLED_ROWS)]
    [(width, _)] = Counter(len(row) for row in rows if _numbers(row) >= len(XYZ)).most_common(1)
    filled = [[row[index] for row in rows if len(row) == width and row[index]] for index in range(width)]
    used = [index for index, cells in enumerate(filled) if cells and 2 * _numbers(cells) >= len(cells)]
    texts = [index for index, cells in enumerate(filled) if cells and index not in used]
    doubtful = [index for index in texts if _numbers(filled[index]) or any(map(_NUMBER_LIKE.fullmatch, filled[index]))]
    layout = Layout(delimiter, start, width, used, texts, doubtful)
    if len(used) < len(XYZ):
        layout.expect_numbers(doubtful)
    return layout


def _header_names(line: str, delimiter: str | None) -> list[str]:
    """``//X``, ``x (m)`` and ``Points:0`` all mean x."""
    names = _split(re.sub(r"\s*[(\[].*?[)\]]", "", line.lstrip("#/ ")), delimiter)
    names = [name.lstrip("#/ ") for name in names]
    lowered = {name.lower() for name in names}
    names = [
        name if _AXIS_ALIASES.get(name.lower(), name.lower()) in lowered else _AXIS_ALIASES[name.lower()]
        for name in names
    ]
    while names and not names[-1]:
        names.pop()
    return names


def _find_header(layout: Layout, above: Sequence[str]) -> tuple[int, list[str]] | None:
    """The last line that names x, y and z, and its names."""
    for index in reversed(range(len(above))):
        for delimiter in (layout.delimiter, ",", None):
            names = _header_names(above[index], delimiter)
            if {name.lower() for name in names} >= set(XYZ):
                return index, names
    return None


def _fitted(layout: Layout, names: list[str]) -> list[str]:
    """A header's names, if they can be matched to the rows' cells."""
    axes = [name.lower() for name in names if name.lower() in XYZ]
    if len(layout.used) == len(XYZ) and len(names) != layout.width and axes == list(XYZ):
        named = dict(zip(layout.used, XYZ, strict=True))
        return [named.get(index, "") for index in range(layout.width)]
    # Spaces within a name shift those after it.
    shifted = len(names) > layout.width and {name.lower() for name in names[: len(XYZ)]} != set(XYZ)
    if layout.used[-1] >= len(names) or shifted:
        commas = "if commas are decimal marks, save it with semicolons between the columns, or else "
        raise PartlabError(
            f"its header names {len(names)} columns but its rows have {layout.width}; "
            f"{commas if layout.delimiter == ',' else ''}{HOW_TO_NAME}"
        )
    return names[: layout.width]


def _other_header(layout: Layout, above: Sequence[str]) -> list[str]:
    """The names of a header without x, y and z, if the rows have one."""
    line = next((line for line in reversed(above) if line.strip() and layout.count_in(line) is None), "")
    for delimiter in (layout.delimiter, ",", None):
        names = _header_names(line, delimiter)
        # A comment is more often prose, unless it has words such as px, py and pz.
        prose = BLANK_LINE.fullmatch(line) and not {name[-1:].lower() for name in names} >= set(XYZ)
        if layout.used[-1] < len(names) <= layout.width and not _numbers(names) and not prose:
            return names
    return []


def _may_be_coordinates(names: Sequence[str]) -> bool:
    """Whether three columns can be x, y and z in that order, for all that their names say."""
    words = [set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())) for name in names]
    return len(names) == len(XYZ) and not any(
        said & ({"id", "index", *XYZ} - {axis}) for said, axis in zip(words, XYZ, strict=True)
    )


def _numbers_the_columns(layout: Layout, lines: Sequence[str]) -> bool:
    """Whether the first row is pandas' header for unnamed columns, and not the point 0 1 2."""
    sampled = lines[layout.start : layout.start + SAMPLED_ROWS]
    first, *rest = (layout.cells(line) for line in sampled if not BLANK_LINE.fullmatch(line))
    numbers = [cell for cell in first if cell]
    if not rest or numbers != [str(number) for number in range(len(numbers))]:
        return False
    return not first[0] or any(
        not any(cell.lstrip("-").isdigit() for cell in cells) for cells in zip(*rest, strict=False)
    )


def _check_titles(layout: Layout, above: Sequence[str]) -> None:
    """A damaged point must not pass for a title."""
    for number, line in enumerate(above, 1):
        cells = [] if BLANK_LINE.fullmatch(line) or layout.count_in(line) is not None else layout.cells(line)
        only_numbers = 0 < _numbers(cells) == sum(map(bool, cells))
        if only_numbers or (len(cells) == layout.width and _numbers(cells) == len(layout.used) - 1):
            raise PartlabError(f"line {number} is nearly a point, but not quite: {line.strip()[:60]!r}")


def find_layout(lines: Sequence[str], given: Sequence[str] | None, usual: Sequence[str] = ()) -> Layout:
    """The layout of a file that starts with ``lines``.

    Args:
        given: The user's names for its first columns, which outrank a header.
        usual: The names that its extension implies, for a file that has no others.
    """
    layout = _measure(lines)
    above = lines[: layout.start]
    header = _find_header(layout, above)
    if header and header[1][0].lower() == _COLMAP_NAMES[0] and any("TRACK" in name for name in header[1]):
        width = len(_COLMAP_NAMES)
        return Layout(None, layout.start, width, list(range(width)), [], [], rename(_COLMAP_NAMES, given or ()), True)
    names = header[1] if header else _other_header(layout, above)
    numbered = numbered_names(layout.width)
    if given:
        rest = [name if name.lower() not in XYZ else "" for name in names] if len(names) <= layout.width else []
        layout.names = rename(rename(numbered, rest), given)
    elif header:
        layout.names = rename(numbered, _fitted(layout, names))
    elif names and not _may_be_coordinates([names[index] for index in layout.used]):
        raise PartlabError(f"its header has no x, y and z, only {', '.join(filter(None, names))[:80]}; {HOW_TO_NAME}")
    elif usual and len(usual) == layout.width:
        layout.names = list(usual)
    # Without names, any of the columns up to the third number may be a coordinate.
    layout.expect_numbers(layout.axes or range(layout.used[len(XYZ) - 1]))
    if header:
        # Rows without coordinates may come before the first point.
        after = range(header[0] + 1, layout.start)
        rows = (i for i in after if _numbers(layout.cells(lines[i])) and layout.count_in(lines[i]) is None)
        layout.start = next((i for i in rows if not BLANK_LINE.fullmatch(lines[i])), layout.start)
    _check_titles(layout, lines[: layout.start])
    if not names and all(layout.count_in(line) is None for line in above) and _numbers_the_columns(layout, lines):
        layout.start += 1
    if lacking := [index for index in layout.axes if index not in layout.used]:
        raise PartlabError(f"its column {lacking[0] + 1} should hold a coordinate, but holds no numbers")
    return layout
