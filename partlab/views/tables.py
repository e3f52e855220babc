"""Results as tables: one for each category and benchmark, one row for each method."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from partlab.errors import PartlabError
from partlab.views.results import Results


class Column(NamedTuple):
    key: str
    title: str
    scale: float
    # 1 if more is better, -1 if less is, 0 if neither.
    sense: int


COLUMNS = (
    Column("part_cd_l2", "Part CD-L2 ×10³", 1e3, -1),
    Column("part_fscore_0.01", "Part F@0.01", 1, 1),
    Column("whole_cd_l2", "Whole CD-L2 ×10³", 1e3, -1),
    Column("whole_fscore_0.01", "Whole F@0.01", 1, 1),
    Column("mmd_set", "Set MMD ×10³", 1e3, -1),
    Column("mmd_per_input", "Per-input MMD ×10³", 1e3, -1),
    Column("tmd", "TMD ×10²", 1e2, 0),
    Column("uhd", "UHD ×10²", 1e2, 0),
    Column("uhd_resampled", "Resampled UHD ×10²", 1e2, -1),
    Column("obedience", "Obedience %", 1e2, 1),
    Column("cd_l1_half", "CD-L1 half ×10²", 1e2, -1),
    Column("cd_l2", "CD-L2 ×10³", 1e3, -1),
    Column("emd", "EMD ×10²", 1e2, -1),
    Column("fscore_0.1", "F@0.1 %", 1e2, 1),
    Column("cut_out_l1", "Cut-out ×10²", 1e2, -1),
    Column("miou", "mIoU", 1e2, 1),
    Column("scan_miou", "Scan mIoU", 1e2, 1),
    Column("heading_within_15", "Heading within 15° %", 1e2, 1),
    Column("retrieval_accuracy", "Retrieval %", 1e2, 1),
)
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


def _interval(values: np.ndarray, shapes: Sequence[str]) -> float:
    """Cases of one shape are not independent, so the standard error is clustered by shape."""
    known = np.isfinite(values)
    _, members = np.unique(np.array(shapes)[known], return_inverse=True)
    sums = np.bincount(members, values[known] - values[known].mean())
    if len(sums) < 2:
        return np.nan
    error = np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / known.sum()
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, len(sums) - 1) * error)


def _cell(runs: list[Results], key: str) -> Cell:
    means = [run.record["metrics"][key] for run in runs]
    first = runs[0]
    spread = float(np.std(means, ddof=1)) if runs[1:] else np.nan
    if key not in first.scores:
        return Cell(float(np.mean(means)), spread, np.nan, len(first.cases))
    values = np.mean([run.scores[key] for run in runs], 0)
    by_part = "prompts" in first.record["protocol"]
    shapes = [case.rpartition("-")[0] for case in first.cases] if by_part else first.cases
    return Cell(float(np.mean(means)), spread, _interval(values, shapes), int(np.isfinite(values).sum()))


def _row(name: str, runs: list[Results], prefix: str = "") -> Row:
    keys = [c.key for c in COLUMNS if all(prefix + c.key in run.record["metrics"] for run in runs)]
    return Row(name, [] if prefix else runs, {key: _cell(runs, prefix + key) for key in keys})


def _kind(results: Results) -> str:
    metrics = results.record["metrics"]
    protocol = results.record["protocol"]
    if "retrieval_accuracy" in metrics:
        return "retrieval"
    return f"{protocol['benchmark']} benchmark" if "benchmark" in protocol else "segmentation"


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
        recipe = json.dumps([run.record.get("recipe", str(run.path)), run.record.get("checkpoint")])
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
        groups[f"{run.record['category'].capitalize()}, {_kind(run)}"].append(run)
    tables = []
    for title, runs in groups.items():
        _check_alike(runs)
        rows = _methods(runs)
        references = [
            max((_row(name, [run], prefix) for run in runs), key=lambda row: len(row.cells))
            for prefix, name in REFERENCES.items()
        ]
        columns = [column for column in COLUMNS if any(column.key in row.cells for row in rows)]
        rows = [shown for row in rows for shown in (row, _row(f"{row.name}, hedged", row.runs, "hedged/"))]
        shown = [row for row in (*references[:2], *rows, references[2]) if row.cells]
        tables.append(Table(title, _caption(runs, rows, columns), columns, shown))
    return tables
