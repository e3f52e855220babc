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

from partlab.views import table_text
from partlab.views.gallery import Gallery
from partlab.views.tables import Table


def _embedded(figure: Figure) -> str:
    figure.savefig(file := io.BytesIO(), dpi=120, format="png")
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
    column = table.main_column
    drawn = (
        ("loss", "Training loss (each method's own)", 1.0),
        (f"val/{column.key}", f"Validation {table_text.heading(column)}", column.scale),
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


def page(tables: Sequence[Table], galleries: Sequence[Gallery | None]) -> str:
    environment = Environment(loader=PackageLoader("partlab.views", "."), autoescape=True)
    sections = zip(tables, map(_curves, tables), galleries, strict=True)
    return environment.get_template("report.html").render(sections=sections, text=table_text, embedded=_embedded)
