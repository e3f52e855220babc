"""Results as tables: one for each category and benchmark, one row for each method."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from partlab.errors import PartlabError
from partlab.protocols import Column
from partlab.protocols.evaluation import WEIGHT_COLUMN
from partlab.runs.results import Results

REFERENCES = {"input/": "Unchanged input", "mirrored/": "Mirrored input", "floor/": "Sampling floor"}
CONFIDENCE = 0.95
LEGEND = (
    "Each cell is the mean, ± the standard deviation over seeds where there are several, and in brackets the half "
    "width of the 95% confidence interval over shapes. The best mean of a column is bold."
)


@dataclass
class Cell:
    """Unscaled. ``spread`` is over seeds and ``interval`` over shapes; each is NaN without enough of them."""

    mean: float
    spread: float
    interval: float
    cases: int


@dataclass
class Row:
    """A method with one run for each seed, or with none a reference or a method's other answer."""

    name: str
    runs: list[Results]
    cells: dict[str, Cell]


@dataclass
class Table:
    title: str
    caption: str
    columns: list[Column]
    rows: list[Row]

    @property
    def methods(self) -> list[Row]:
        return [row for row in self.rows if row.runs]

    def is_best(self, row: Row, column: Column) -> bool:
        means = [column.sense * other.cells[column.key].mean for other in self.methods if column.key in other.cells]
        return bool(row.runs) and len(set(means)) > 1 and column.sense * row.cells[column.key].mean == max(means)


def _interval(values: np.ndarray, shapes: Sequence[str], weights: np.ndarray) -> float:
    """Cases of one shape are not independent, so the standard error is clustered by shape."""
    known = np.isfinite(values)
    values = values[known]
    weights = weights[known]
    _, members = np.unique(np.array(shapes)[known], return_inverse=True)
    sums = np.bincount(members, weights * (values - np.average(values, weights=weights)))
    if len(sums) < 2:
        return np.nan
    error = np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / weights.sum()
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, len(sums) - 1) * error)


def _cell(runs: list[Results], key: str) -> Cell:
    means = [run.record["metrics"][key] for run in runs]
    first = runs[0]
    spread = float(np.std(means, ddof=1)) if runs[1:] else np.nan
    if key not in first.scores:
        return Cell(float(np.mean(means)), spread, np.nan, len(first.cases))
    values = np.mean([run.scores[key] for run in runs], 0)
    shared = first.record["table"]["cases_share_shapes"]
    shapes = [case.rpartition("-")[0] for case in first.cases] if shared else first.cases
    interval = _interval(values, shapes, first.scores.get(WEIGHT_COLUMN, np.ones(len(values))))
    return Cell(float(np.mean(means)), spread, interval, int(np.isfinite(values).sum()))


def _columns(runs: Sequence[Results]) -> list[Column]:
    """Those that the runs' protocol declares."""
    return list({column[0]: Column(*column) for run in runs for column in run.record["table"]["columns"]}.values())


def _row(name: str, runs: list[Results], prefix: str = "") -> Row:
    keys = [c.key for c in _columns(runs) if all(prefix + c.key in run.record["metrics"] for run in runs)]
    return Row(name, [] if prefix else runs, {key: _cell(runs, prefix + key) for key in keys})


def _check_alike(runs: list[Results]) -> None:
    def basis(run: Results) -> dict[str, Any]:
        record = run.record
        return {"split": record["split"], **record["protocol"], "data (fingerprint)": record["fingerprint"]}

    for run in runs[1:]:
        ours = basis(runs[0])
        theirs = basis(run)
        if differing := [key for key in {**ours, **theirs} if ours.get(key) != theirs.get(key)]:
            key = differing[0]
            raise PartlabError(
                f"{runs[0].path} and {run.path} cannot share a column: their {key} differs ({ours.get(key)} and "
                f"{theirs.get(key)}). Test both on the same data and protocol, or report them apart"
            )


def _methods(runs: list[Results]) -> list[Row]:
    """Runs share a row when only their seed differs. Of two with one seed, the later counts."""
    alike: dict[tuple[str, str], dict[Any, Results]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: run.path.stat().st_mtime):
        recipe = json.dumps(
            [run.record.get("recipe", str(run.path)), run.record.get("checkpoint"), run.record.get("sampler")]
        )
        alike[run.record["experiment"], recipe][run.record.get("seed")] = run
    names = [name for name, _ in alike]
    rows = []
    for (name, _), seeds in alike.items():
        first = next(iter(seeds.values()))
        told_apart = (
            name if names.count(name) == 1 else f"{name}/{first.path.parent.name} {first.record.get('checkpoint', '')}"
        )
        rows.append(_row(told_apart.strip(), list(seeds.values())))
    return sorted(rows, key=lambda row: min(map([run.path for run in runs].index, (run.path for run in row.runs))))


def _caption(runs: list[Results], rows: list[Row], columns: list[Column]) -> str:
    record = runs[0].record
    sources = [
        "the built-in generated furniture" if s == "builtin" else s for s in record.get("scans", record["source"])
    ]
    protocol = ", ".join(f"{name}: {value}" for name, value in record["protocol"].items())
    count = max(run.record["count"] for run in runs)
    caption = f"{count} cases of the {record['split']} split. Data: {'; '.join(sources)}. Protocol: {protocol}."
    fewer: dict[int, list[str]] = defaultdict(list)
    for column in columns:
        fewer[max(row.cells[column.key].cases for row in rows if column.key in row.cells)].append(column.title)
    caption += "".join(f" On {cases} of them: {', '.join(titles)}." for cases, titles in fewer.items() if cases < count)
    if overlaps := {
        run.record["experiment"]: run.record["trained_cases"] for run in runs if "trained_cases" in run.record
    }:
        counts = ", ".join(f"{name} on {count}" for name, count in overlaps.items())
        caption += f" Some were trained on the shapes of these very cases: {counts}."
    trained: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        if "trained_on" in run.record:
            trained[run.record["trained_on"]].add(run.record["experiment"])
    if len(trained) > 1:
        caption += (
            f" These groups trained on different data: {'; '.join(', '.join(sorted(g)) for g in trained.values())}."
        )
    return caption


def build_tables(results: Sequence[Results]) -> list[Table]:
    """Refuses runs of one category and benchmark that differ in their test data or protocol."""
    groups: dict[str, list[Results]] = defaultdict(list)
    for run in results:
        groups[f"{run.record['category'].capitalize()}, {run.record['table']['title']}"].append(run)
    tables = []
    for title, runs in groups.items():
        _check_alike(runs)
        rows = _methods(runs)
        references = [
            max((_row(name, [run], prefix) for run in runs), key=lambda row: len(row.cells))
            for prefix, name in REFERENCES.items()
        ]
        columns = [column for column in _columns(runs) if any(column.key in row.cells for row in rows)]
        rows = [shown for row in rows for shown in (row, _row(f"{row.name}, hedged", row.runs, "hedged/"))]
        shown = [row for row in (*references[:2], *rows, references[2]) if row.cells]
        tables.append(Table(title, _caption(runs, rows, columns), columns, shown))
    return tables
