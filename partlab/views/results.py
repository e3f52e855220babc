"""A run's stored scores: ``results.json``, ``cases.csv`` and the clouds for a report's gallery."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write, write_text
from partlab.inference.model_file import check_format

FORMAT = 1
GALLERY_POINTS = 1024
FILES = ("results.json", "cases.csv", "clouds.npz")
_REQUIRED = {"metrics", "experiment", "split", "category", "source", "protocol", "fingerprint"}
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r", "'")


def as_text(cell: str) -> str:
    """The apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_MARKS) else cell


def write_csv(path: Path, rows: Sequence[Sequence[Any]]) -> None:
    table = io.StringIO()
    csv.writer(table, lineterminator="\n").writerows(rows)
    write_text(path, table.getvalue())


def subject(record: Mapping[str, Any]) -> str:
    """Equal for results of the same weights on the same cases."""
    told = [record.get(key) for key in ("fingerprint", "protocol", "checkpoint")]
    return sha256(json.dumps(told, sort_keys=True).encode()).hexdigest()[:8]


def write_results(
    folder: Path,
    record: dict[str, Any],
    cases: Sequence[str],
    scores: Mapping[str, Sequence[float]],
    clouds: Mapping[str, np.ndarray],
) -> None:
    """``record`` holds the split and the means; ``scores`` and ``clouds`` have one row for each case."""
    prefix = "" if record["split"] == "test" else f"{record['split']}_"
    paths = [folder / f"{prefix}{name}" for name in FILES]
    earlier = json.loads(paths[0].read_bytes()) if paths[0].exists() else record
    # Scores on other data, or of another checkpoint, are kept and not replaced.
    if (tag := subject(earlier)) != subject(record):
        for path in filter(Path.exists, paths):
            path.replace(path.with_stem(f"{path.stem}_{tag}"))
    rows = (
        [as_text(case), *(f"{value:.7g}" for value in row)] for case, *row in zip(cases, *scores.values(), strict=True)
    )
    write_csv(paths[1], [["case", *scores], *rows])
    if clouds:
        with atomic_write(paths[2]) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **clouds)
    write_text(paths[0], json.dumps({"format": FORMAT, "count": len(cases), **record}, indent=2))


@dataclass
class Results:
    """What one ``results.json`` and its ``cases.csv`` hold."""

    path: Path
    record: dict[str, Any]
    cases: list[str]
    scores: dict[str, np.ndarray]

    @classmethod
    def read(cls, given: str | Path) -> "Results":
        """``given`` is a run's folder, or one of its results files."""
        path = Path(given).expanduser()
        path = path / FILES[0] if path.is_dir() else path
        if not path.is_file():
            raise PartlabError(f"{path}: no such file; give a run's folder, after `partlab test` has scored it")
        try:
            results = cls(path, json.loads(path.read_bytes()), [], {})
            check_format(path, results.record["format"], FORMAT)
            with results.beside(FILES[1]).open(encoding="utf-8-sig", newline="") as file:
                (_, *names), *rows = filter(None, csv.reader(file))
            results.cases = [row[0].removeprefix("'") for row in rows]
            results.scores = dict(zip(names, np.array([row[1:] for row in rows], float).T, strict=True))
            if len(rows) != results.record["count"] or not results.record.keys() >= _REQUIRED:
                raise ValueError("some are missing")
        except (OSError, ValueError, KeyError, TypeError) as error:
            if isinstance(error, PartlabError):
                raise
            raise PartlabError(f"{path}: its scores are damaged ({error}); run `partlab test` again") from error
        return results

    def beside(self, name: str) -> Path:
        return self.path.with_name(self.path.stem.replace("results", Path(name).stem) + Path(name).suffix)

    def clouds(self, rows: Sequence[int]) -> dict[str, np.ndarray]:
        """The ``input``, ``output`` and ``truth`` of some cases, or nothing if they were not kept."""
        if not (path := self.beside(FILES[2])).exists():
            return {}
        with np.load(path) as file:
            return {name: file[name][rows].astype(np.float32) for name in file}
