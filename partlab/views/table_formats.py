"""Tables as Markdown, LaTeX and CSV."""

import re
from collections.abc import Callable, Sequence
from math import floor, isfinite, log10
from pathlib import Path

from partlab.files.atomic import write_text
from partlab.files.spreadsheets import as_text, write_csv
from partlab.protocols import Column
from partlab.views.tables import LEGEND, Row, Table

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "},
    **{"±": r"$\pm$", "×": r"$\times$", "³": "$^3$", "²": "$^2$", "°": r"$^\circ$"},
}


def cell_text(row: Row, column: Column) -> tuple[str, str]:
    """The mean to three figures, and what follows it."""
    if (cell := row.cells.get(column.key)) is None:
        return "", ""
    mean, spread, interval = (value * column.scale for value in (cell.mean, cell.spread, cell.interval))
    places = min(max(2 - floor(log10(abs(mean))), 0), 3) if mean else 0
    rest = f" ± {spread:.{places}f}" * isfinite(spread) + f" ({interval:.{places}f})" * (
        isfinite(interval) and mean != 0
    )
    return f"{mean:.{places}f}", rest


def method_text(row: Row) -> str:
    details = [size] if row.runs and (size := row.runs[0].record.get("size", "paper")) != "paper" else []
    details += [f"{len(row.runs)} seeds"] * (len(row.runs) > 1)
    return row.name + (f" ({', '.join(details)})" if details else "")


def _grid(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    grid = [["Method", *(escape(column.title) for column in table.columns)]]
    for row in table.rows:
        grid.append([escape(method_text(row))])
        for column in table.columns:
            mean, rest = cell_text(row, column)
            grid[-1].append((bold % mean if mean and table.is_best(row, column) else mean) + escape(rest))
    return grid


def _plain_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.splitlines()))


def markdown(tables: Sequence[Table]) -> str:
    pieces = []
    for table in tables:
        header, *rows = (f"| {' | '.join(cells)} |" for cells in _grid(table, _plain_markdown, "**%s**"))
        lines = [header, "|---" + "|--:" * len(table.columns) + "|", *rows]
        pieces += [f"## {_plain_markdown(table.title)}", _plain_markdown(table.caption), "\n".join(lines)]
    return "\n\n".join([*pieces, LEGEND]) + "\n"


def latex(tables: Sequence[Table]) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        header, *rows = (" & ".join(cells) + r" \\" for cells in _grid(table, escape, r"\textbf{%s}"))
        lines += [
            *(r"\begin{table*}", r"\centering", rf"\caption{{{escape(f'{table.title}. {table.caption} {LEGEND}')}}}"),
            *(r"\resizebox{\textwidth}{!}{%", rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}"),
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}", r"\end{table*}"),
        ]
    return "\n".join(lines) + "\n"


def write_tables(tables: Sequence[Table], folder: Path) -> None:
    """The CSV has one unscaled score a line."""
    write_text(folder / "tables.md", markdown(tables))
    write_text(folder / "tables.tex", latex(tables))
    lines: list[list[object]] = [
        ["table", "method", "metric", "mean", "std_over_seeds", "ci95_over_shapes", "seeds", "cases"]
    ]
    for table in tables:
        for row in table.rows:
            for key, cell in row.cells.items():
                numbers = [
                    f"{value:.7g}" if isfinite(value) else "" for value in (cell.mean, cell.spread, cell.interval)
                ]
                lines.append([as_text(table.title), as_text(row.name), key, *numbers, len(row.runs) or "", cell.cases])
    write_csv(folder / "tables.csv", lines)
