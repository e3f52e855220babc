"""One HTML page with the tables, curves and galleries inside it."""

import csv
import io
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib import colormaps
from matplotlib.figure import Figure

from partlab.files.atomic import write_text
from partlab.views.pictures import Panel, completion_panel, sheet
from partlab.views.table_formats import cell_text, method_text
from partlab.views.tables import LEGEND, Table

CASES_PER_RANK = 2
INPUT = -1
TRUTH = 2
OUTPUT = 0


def _embedded(figure: Figure) -> str:
    figure.savefig(file := io.BytesIO(), dpi=100, format="png")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def _curve(path: Path, name: str) -> np.ndarray:
    """(2, n) steps and values. A resumed run repeats some steps, and the later ones count."""
    if not path.exists():
        return np.empty((2, 0))
    with path.open(newline="", encoding="utf-8") as file:
        # Rows of `partlab validate` come last and carry step 0.
        points = {
            int(row["step"]): float(row[name]) for row in csv.DictReader(file) if row.get(name) and row["step"] != "0"
        }
    return np.array(sorted(points.items())).reshape(-1, 2).T


def _curves(table: Table) -> str | None:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    column = table.columns[0]
    drawn = (
        ("loss", "Training loss (each method's own)", 1.0),
        (f"val/{column.key}", f"Validation {column.title}", column.scale),
    )
    for axes, (name, title, scale) in zip(figure.subplots(1, 2), drawn, strict=True):
        axes.set(title=title, xlabel="step")
        for index, row in enumerate(table.methods):
            for run in row.runs:
                steps, values = _curve(run.path.with_name("metrics.csv"), name)
                if len(steps):
                    # Escaped, or Matplotlib would read a name as mathematics.
                    label = row.name.replace("$", r"\$") if run is row.runs[0] else None
                    colour = colormaps["tab20"](2 * index % 20 + index // 10 % 2)
                    axes.plot(steps, values * scale, ".-" if len(steps) < 30 else "-", color=colour, lw=1, label=label)
    handles, labels = max((axes.get_legend_handles_labels() for axes in figure.axes), key=lambda pair: len(pair[0]))
    if not handles:
        return None
    figure.legend(handles, labels, loc="outside right center", frameon=False)
    return _embedded(figure)


def _gallery(table: Table) -> str | None:
    """Cases are ranked by all methods together, so that none picks its own."""
    column = table.columns[0]
    runs = {
        row.name: row.runs[0]
        for row in table.methods
        if row.runs[0].gallery_rows() and column.key in row.runs[0].scores
    }
    if not runs:
        return None
    first = next(iter(runs.values()))
    scores = np.stack([run.scores[column.key] for run in runs.values()])
    kept = set.intersection(*(set(run.gallery_rows()) for run in runs.values()))
    ranked = [
        case
        for case in (-column.sense * scores).argsort(1).argsort(1).mean(0).argsort()
        if case in kept and np.isfinite(scores[:, case]).all()
    ]
    middle = max(len(ranked) - CASES_PER_RANK, 0) // 2
    ranks = {
        "best": ranked[:CASES_PER_RANK],
        "median": ranked[middle : middle + CASES_PER_RANK],
        "worst": ranked[-CASES_PER_RANK:],
    }
    cases = [(rank, int(case)) for rank, chosen in ranks.items() for case in chosen]
    clouds = [run.clouds([case for _, case in cases]) for run in runs.values()]
    panels = list[Panel]()
    for row, (rank, case) in enumerate(cases):
        given = clouds[0]["input"][row]
        # On the part benchmarks an output is only the missing part.
        context = given if column.key.startswith("part_") else given[:0]
        panels.append(completion_panel(given, given[:0], INPUT, f"{rank}: {first.cases[case][:18]}"))
        panels.append(completion_panel(context, clouds[0]["truth"][row], TRUTH, "truth"))
        for name, own, score in zip(runs, clouds, scores[:, case], strict=True):
            panels.append(completion_panel(context, own["output"][row], OUTPUT, f"{name}\n{score * column.scale:.3g}"))
    return _embedded(sheet(panels, len(runs) + 2, same_scale=True, inches=1.7))


def write_page(tables: Sequence[Table], path: Path) -> None:
    template = Environment(loader=PackageLoader("partlab.views", "."), autoescape=True).get_template("report.html")
    sections = [(table, _curves(table), _gallery(table)) for table in tables]
    write_text(path, template.render(sections=sections, legend=LEGEND, cell_text=cell_text, method_text=method_text))
