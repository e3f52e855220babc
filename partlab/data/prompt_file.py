"""The user's own prompts: a CSV of shape id, part and text."""

import csv
import io
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from partlab.errors import PartlabError
from partlab.shapes.categories import Category

Texts = dict[tuple[str, int], list[str]]
# What a header may call each column, in the order of a file without one.
HEADINGS = {
    "id": ("id", "shapeid", "annoid", "modelid", "shape", "name"),
    "part": ("part", "partname"),
    "text": ("text", "prompt", "description", "caption"),
}


class _Row(NamedTuple):
    line: int
    cells: list[str]


def _rows(text: str, delimiter: str) -> list[_Row]:
    """The rows that hold anything, without their trailing empty cells."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    line = 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(_Row(line, cells))
        line = reader.line_num + 1
    return rows


def _headed_columns(header: list[str]) -> list[int | None]:
    """Where a header puts the id, the part and the text."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
    found = [next((name for name in known if name in names), None) for known in HEADINGS.values()]
    return [None if name is None else names.index(name) for name in found]


def _columns(header: _Row) -> list[int]:
    columns = _headed_columns(header.cells)
    if len(header.cells) == len(HEADINGS) and all(column in (None, usual) for usual, column in enumerate(columns)):
        return list(range(len(HEADINGS)))
    if absent := [name for name, column in zip(HEADINGS, columns, strict=True) if column is None]:
        raise PartlabError(
            f"line {header.line} names no {' or '.join(absent)} column among {', '.join(header.cells)}; "
            "head the columns id, part and text"
        )
    found = [column for column in columns if column is not None]
    if repeated := [header.cells[column] for column in found if header.cells.count(header.cells[column]) > 1]:
        raise PartlabError(f"line {header.line} names two columns {repeated[0]!r}; rename one")
    return found


def _parse(text: str, category: Category) -> Texts:
    parts = {name for part in category.parts for name in (part.name.lower(), *part.nouns)}
    expected = f"an id, one of {', '.join(category.part_names)}, and a text"

    def names_a_part(row: _Row) -> bool:
        return len(row.cells) > 1 and any(cell.lower() in parts for cell in row.cells)

    def fits(row: _Row) -> bool:
        return len(row.cells) >= len(HEADINGS) and (names_a_part(row) or None not in _headed_columns(row.cells))

    delimiter = max(",;\t|", key=lambda mark: sum(map(fits, _rows(text, mark))))
    rows = _rows(text, delimiter)
    first = next((index for index, row in enumerate(rows) if names_a_part(row)), None)
    if first is None:
        raise PartlabError(f"no row holds {expected}")
    wide = [row for row in rows[:first] if len(row.cells) >= len(HEADINGS)]
    header = next((row for row in reversed(wide) if set(_headed_columns(row.cells)) != {None}), None)
    if wide and header is None:
        raise PartlabError(f"line {wide[-1].line} is neither the header id,part,text nor {expected}")
    columns = _columns(header) if header else range(len(HEADINGS))
    width = len(header.cells) if header else len(HEADINGS)
    texts: Texts = defaultdict(list)
    for line, cells in rows[rows.index(header) + 1 if header else first :]:
        if header and cells == header.cells:
            continue
        if len(cells) > width:
            # Only a header can tell that the rest of a row is text with unquoted commas.
            if not header or columns[-1] != width - 1:
                raise PartlabError(
                    f"line {line} has {len(cells)} cells, not {width}; put quotes round a text that holds the "
                    "separator, and name every column in a header such as id,part,text,notes"
                )
            cells = [*cells[: width - 1], ", ".join(filter(None, cells[width - 1 :]))]
        shape, part, words = (cells[column] if column < len(cells) else "" for column in columns)
        if not shape or part.lower() not in parts or not words:
            raise PartlabError(f"line {line} should hold {expected}, not {delimiter.join(cells)[:60]!r}")
        later_lines = "\n".join(cell.partition("\n")[2] for cell in cells)
        if any(names_a_part(row) and len(row.cells) >= width for row in _rows(later_lines, delimiter)):
            raise PartlabError(f"line {line} opens a quote that swallows the rows after it; close it")
        texts[shape, category.find_part(part)].append(" ".join(words.split()))
    return dict(texts)


def read_texts(path: Path, category: Category) -> Texts:
    """The texts of each shape id and part index. A header may reorder the columns and add others."""
    try:
        return _parse(path.read_text(encoding="utf-8-sig"), category)
    except PartlabError as error:
        raise PartlabError(f"--data.prompts {path}: {error}") from error
    except (OSError, UnicodeError, csv.Error) as error:
        raise PartlabError(f"--data.prompts {path}: cannot be read ({error}); give a CSV saved as UTF-8") from error
