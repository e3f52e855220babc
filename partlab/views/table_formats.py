"""Tables as Markdown, LaTeX and CSV."""

import re
import textwrap
from collections.abc import Sequence
from math import isfinite
from pathlib import Path

from partlab.files.spreadsheets import as_text, write_csv
from partlab.views.table_text import BEATEN, Entry, entry, heading, legend, method_text
from partlab.views.tables import Row, Table

_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "\n": " "},
    **{"±": r"$\pm$", "×": r"$\times$", "°": r"$^\circ$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"},
    **{power: f"$^{digit}$" for digit, power in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    BEATEN: r"$^\dagger$",
}
MAX_HEADING_CHARACTERS = 12
# Shrinks a table that is wider than the text, and leaves a narrower one at the text's size.
_FIT_TO_TEXT = r"\resizebox{\ifdim\width>\textwidth\textwidth\else\width\fi}{!}{%"


def _plain_markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.splitlines()))


def _markdown_cell(cell: Entry) -> str:
    mean = f"**{cell.mean}**" if cell.is_best else cell.mean
    return " ".join([mean + cell.mark, *cell.errors])


def _markdown_table(table: Table) -> str:
    grid = [["Method", *(_plain_markdown(heading(column)) for column in table.columns)]]
    for row in table.rows:
        name = _plain_markdown(method_text(row))
        cells = [_markdown_cell(entry(table, row, column)) for column in table.columns]
        grid.append([f"*{name}*" if row.is_reference else name, *cells])
    header, *rows = (f"| {' | '.join(cells)} |" for cells in grid)
    return "\n".join([header, "|---" + "|--:" * len(table.columns) + "|", *rows])


def markdown(tables: Sequence[Table]) -> str:
    pieces = []
    for table in tables:
        title = f"## {_plain_markdown(table.title)}"
        pieces += [title, _plain_markdown(table.caption), _markdown_table(table), _plain_markdown(legend(table))]
    return "\n\n".join(pieces) + "\n"


def _plain_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _latex_heading(text: str) -> str:
    # The arrow is kept with the last word.
    words = re.sub(" (?=[↑↓]$)", "\N{NO-BREAK SPACE}", text)
    lines = textwrap.wrap(words, MAX_HEADING_CHARACTERS, break_long_words=False, break_on_hyphens=False)
    stacked = r" \\ ".join(_plain_latex(line).replace("\N{NO-BREAK SPACE}", "~") for line in lines)
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _latex_rows(table: Table, row: Row) -> list[str]:
    """The errors get a line of their own, or a table of many columns would shrink past reading."""
    name = _plain_latex(method_text(row))
    entries = [entry(table, row, column) for column in table.columns]
    means = [(rf"\textbf{{{e.mean}}}" if e.is_best else e.mean) + _plain_latex(e.mark) for e in entries]
    lines = [" & ".join([rf"\textit{{{name}}}" if row.is_reference else name, *means]) + r" \\"]
    if any(e.errors for e in entries):
        errors = [rf"\scriptsize {_plain_latex(' '.join(e.errors))}" if e.errors else "" for e in entries]
        lines[0] += "[-0.5ex]"
        lines.append(" & ".join(["", *errors]) + r" \\")
    return lines


def latex(tables: Sequence[Table]) -> str:
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for table in tables:
        lines += [
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{_plain_latex(f'{table.title}. {table.caption} {legend(table)}')}}}",
            r"\smallskip\setlength{\tabcolsep}{4pt}",
            _FIT_TO_TEXT,
            rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
            r"\toprule",
            " & ".join(["Method", *(_latex_heading(heading(column)) for column in table.columns)]) + r" \\",
            r"\midrule",
            *(line for row in table.rows for line in _latex_rows(table, row)),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def write_scores(tables: Sequence[Table], path: Path) -> None:
    """A CSV with one unscaled score a line."""
    lines: list[list[object]] = [
        ["table", "method", "metric", "mean", "std_over_seeds", "ci95_over_shapes", "seeds", "cases", "better"]
    ]
    for table in tables:
        for row in table.rows:
            for column in (column for column in table.columns if column.key in row.cells):
                cell = row.cells[column.key]
                names = map(as_text, (table.title, row.name, column.key))
                numbers = [
                    f"{value:.7g}" if isfinite(value) else "" for value in (cell.mean, cell.spread, cell.interval)
                ]
                better = {1: "higher", -1: "lower", 0: ""}[column.sense]
                lines.append([*names, *numbers, len(row.runs) or "", cell.cases, better])
    write_csv(path, lines)
