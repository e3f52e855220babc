"""What every format prints of a table: its headings, its entries, which of them are best, and what that means."""

from dataclasses import dataclass
from math import floor, isfinite, log10

from partlab.protocols import Column
from partlab.views.tables import FLOOR, Row, Table

BEATEN = "†"
_ARROWS = {1: " ↑", -1: " ↓", 0: ""}


@dataclass(frozen=True)
class Entry:
    """``errors`` are the spread over seeds and the interval over shapes, where they are known."""

    mean: str = ""
    errors: tuple[str, ...] = ()
    is_best: bool = False
    mark: str = ""


def heading(column: Column) -> str:
    return column.title + _ARROWS[column.sense]


def method_text(row: Row) -> str:
    details = [size] if row.runs and (size := row.runs[0].record.get("size", "paper")) != "paper" else []
    details += [f"{len(row.runs)} seeds"] * (len(row.runs) > 1)
    return row.name + (f" ({', '.join(details)})" if details else "")


def _places(mean: float) -> int:
    """The decimals that give three figures."""
    return min(max(2 - floor(log10(abs(mean))), 0), 3) if mean else 0


def _merit(row: Row, column: Column) -> float:
    """More is better. Means are compared as printed, so that those which look equal rank alike."""
    mean = row.cells[column.key].mean * column.scale
    return column.sense * round(mean, _places(mean))


def entry(table: Table, row: Row, column: Column) -> Entry:
    if (cell := row.cells.get(column.key)) is None:
        return Entry()
    mean, spread, interval = (value * column.scale for value in (cell.mean, cell.spread, cell.interval))
    places = _places(mean)
    errors = []
    if isfinite(spread):
        errors.append(f"± {spread:.{places}f}")
    if isfinite(interval) and mean:
        errors.append(f"({interval:.{places}f})")
    scored = [other for other in table.rows if column.key in other.cells]
    merits = {_merit(other, column) for other in scored if not other.is_reference}
    merit = _merit(row, column)
    is_best = not row.is_reference and len(merits) > 1 and merit == max(merits)
    inputs = [other for other in scored if other.is_reference and other.name != FLOOR]
    is_beaten = is_best and any(_merit(other, column) > merit for other in inputs)
    return Entry(f"{mean:.{places}f}", tuple(errors), is_best, BEATEN if is_beaten else "")


def legend(table: Table) -> str:
    """Explains only the signs that this table has."""
    entries = [entry(table, row, column) for row in table.rows for column in table.columns]
    errors = [error for each in entries for error in each.errors]
    references = [row.name for row in table.rows if row.is_reference]
    sentences = {
        "Entries are means; ↑ says that more is better, ↓ that less is.": True,
        "A column without an arrow is not ranked.": any(not column.sense for column in table.columns),
        "After ± stands the standard deviation over seeds.": any(error[0] == "±" for error in errors),
        "In brackets is half the 95% confidence interval over shapes.": any(error[0] == "(" for error in errors),
        "Bold marks the best method.": any(each.is_best for each in entries),
        "Rows in italics are references, not methods, and are not ranked.": bool(references),
        "The sampling floor is what another sample of the true shape scores.": FLOOR in references,
        f"{BEATEN} The unchanged or mirrored input beats every method here.": any(each.mark for each in entries),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
