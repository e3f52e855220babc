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

FLOOR = "Sampling floor"
REFERENCES = {"input/": "Unchanged input", "mirrored/": "Mirrored input", "floor/": FLOOR}
CONFIDENCE = 0.95
COSTS = (
    Column("parameters", "Weights, millions", 1e-6, 0),
    Column("training_minutes", "Training, min", 1, 0),
    Column("milliseconds", "ms a shape", 1, 0),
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
    is_reference: bool


@dataclass
class Table:
    """``columns`` are those shown. ``main_column``, shown or not, is the one that the curves and the gallery follow."""

    title: str
    caption: str
    columns: list[Column]
    main_column: Column
    rows: list[Row]

    @property
    def methods(self) -> list[Row]:
        return [row for row in self.rows if row.runs]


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


def _figures(run: Results) -> dict[str, float]:
    """Results of earlier versions and of outside methods have no costs."""
    return run.record["metrics"] | run.record.get("costs", {})


def _cell(runs: list[Results], key: str) -> Cell:
    means = [_figures(run)[key] for run in runs]
    first = runs[0]
    spread = float(np.std(means, ddof=1)) if runs[1:] and key != "parameters" else np.nan
    if key not in first.scores:
        return Cell(float(np.mean(means)), spread, np.nan, len(first.cases))
    values = np.mean([run.scores[key] for run in runs], 0)
    shared = first.record["table"]["cases_share_shapes"]
    shapes = [case.rpartition("-")[0] for case in first.cases] if shared else first.cases
    interval = _interval(values, shapes, first.scores.get(WEIGHT_COLUMN, np.ones(len(values))))
    return Cell(float(np.mean(means)), spread, interval, int(np.isfinite(values).sum()))


def _columns(runs: Sequence[Results]) -> list[Column]:
    """Those that the runs' protocol declares, and the costs."""
    declared = {column[0]: Column(*column) for run in runs for column in run.record["table"]["columns"]}
    return [*declared.values(), *COSTS]


def _row(name: str, runs: list[Results], prefix: str = "") -> Row:
    keys = [c.key for c in _columns(runs) if all(prefix + c.key in _figures(run) for run in runs)]
    return Row(name, [] if prefix else runs, {key: _cell(runs, prefix + key) for key in keys}, prefix in REFERENCES)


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


def _group(results: Sequence[Results]) -> dict[str, list[Results]]:
    groups: dict[str, list[Results]] = defaultdict(list)
    for run in results:
        groups[f"{run.record['category'].capitalize()}, {run.record['table']['title']}"].append(run)
    return groups


def _table(title: str, runs: list[Results], keys: Sequence[str] | None) -> Table:
    _check_alike(runs)
    methods = _methods(runs)
    scored = {c.key: c for c in _columns(runs) if any(c.key in row.cells for row in methods)}
    if not (scores := [column for column in scored.values() if column not in COSTS]):
        raise PartlabError(f"{runs[0].path} holds none of its benchmark's scores; run `partlab test` again")
    columns = [scored[key] for key in keys or scored if key in scored]
    main_column = max(scores, key=lambda column: sum(column.key in row.cells for row in methods))
    *inputs, floor = (
        max((_row(name, [run], prefix) for run in runs), key=lambda row: len(row.cells))
        for prefix, name in REFERENCES.items()
    )
    answers = [answer for row in methods for answer in (row, _row(f"{row.name}, hedged", row.runs, "hedged/"))]
    # A method stays in its table even without the chosen scores; the rows that only accompany it do not.
    rows = [row for row in (*inputs, *answers, floor) if row.runs or any(c.key in row.cells for c in columns)]
    return Table(title, _caption(runs, methods, columns), columns, main_column, rows)


def build_tables(results: Sequence[Results], keys: Sequence[str] | None = None) -> list[Table]:
    """Refuses runs of one category and benchmark that differ in their test data or protocol.

    ``keys`` chooses the columns and their order. A table that has none of them is returned without columns.
    """
    tables = [_table(title, runs, keys) for title, runs in _group(results).items()]
    shown = {column.key for table in tables for column in table.columns}
    if unknown := [key for key in keys or () if key not in shown]:
        known = dict.fromkeys(c.key for run in results for c in _columns([run]) if c.key in _figures(run))
        raise PartlabError(f"--columns: these runs have no score {unknown[0]!r}; choose from {','.join(known)}")
    return tables
