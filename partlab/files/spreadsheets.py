"""CSV files in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from partlab.files.atomic import write_text

_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "'")


def as_text(cell: str) -> str:
    """The apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_MARKS) else cell


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(rows)
    write_text(path, table.getvalue())
