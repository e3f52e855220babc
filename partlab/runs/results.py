"""A run's stored scores: ``results.json``, ``cases.csv`` and the clouds for a report's gallery."""

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from partlab.digests import digest
from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write, write_text
from partlab.files.spreadsheets import as_text, write_csv
from partlab.files.versions import check_format
from partlab.protocols import Protocol, Scores
from partlab.protocols.benchmarks import BENCHMARKS, PartRetrieval, PartSegmentation
from partlab.runs.checkpoint_file import checkpoint_digest

RESULTS_FORMAT = 2
RESULT_FILES = ("results.json", "cases.csv", "clouds.npz")
_REQUIRED = {"metrics", "experiment", "split", "category", "source", "protocol", "fingerprint"}


def result_paths(folder: Path, split: str) -> list[Path]:
    return [folder / (name if split == "test" else f"{split}_{name}") for name in RESULT_FILES]


def _subject(record: Mapping[str, Any]) -> str:
    """Equal for results of the same answers on the same cases."""
    return digest([record.get(key) for key in ("fingerprint", "protocol", "checkpoint", "weights", "sampler")])[:8]


def _stored_record(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError, TypeError:
        return {}


def are_results(path: Path) -> bool:
    """Whether partlab wrote this ``results.json``, in any format."""
    return path.is_file() and _stored_record(path).keys() >= _REQUIRED | {"format"}


def _set_aside(paths: Sequence[Path]) -> None:
    tag = _subject(_stored_record(paths[0]))
    while paths[0].with_stem(f"{paths[0].stem}_{tag}").exists() and "weights" not in _stored_record(paths[0]):
        tag = digest(tag)[:8]
    for path in filter(Path.exists, paths):
        path.replace(path.with_stem(f"{path.stem}_{tag}"))


def set_aside_untied_results(folder: Path) -> None:
    """Results of format 1 do not say whose weights they scored, so they are renamed before those change."""
    for split in ("val", "test"):
        paths = result_paths(folder, split)
        if paths[0].exists() and "weights" not in _stored_record(paths[0]):
            _set_aside(paths)


def write_results(folder: Path, scores: Scores, identity: Mapping[str, Any]) -> None:
    """Scores of other weights or on other data are renamed, not replaced."""
    record = {
        "format": RESULTS_FORMAT,
        "count": len(scores.names),
        "metrics": scores.means,
        **scores.record,
        **identity,
    }
    paths = results, cases, clouds = result_paths(folder, record["split"])
    if results.exists() and _subject(_stored_record(results)) != _subject(record):
        _set_aside(paths)
    rows = zip(scores.names, *scores.columns.values(), strict=True)
    write_csv(cases, [["case", *scores.columns], *([as_text(case), *(f"{v:.7g}" for v in row)] for case, *row in rows)])
    if examples := {row: example for row, example in scores.examples.items() if example.truth is not None}:
        fields = ("input", "output", "truth", "prompt")
        arrays = {name: np.array([getattr(example, name) for example in examples.values()]) for name in fields}
        with atomic_write(clouds) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, row=np.array(list(examples)), **arrays)
    write_text(results, json.dumps(record, indent=2))


def _migrated(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not describe its table."""
    if record["format"] > 1:
        return record
    protocol: type[Protocol] = BENCHMARKS.get(record["protocol"].get("benchmark"), PartSegmentation)
    protocol = PartRetrieval if "retrieval_accuracy" in record["metrics"] else protocol
    return {**record, "table": protocol.table(record)}


@dataclass
class Results:
    """What one ``results.json`` and its ``cases.csv`` hold."""

    path: Path
    record: dict[str, Any]
    cases: list[str]
    scores: dict[str, np.ndarray]

    @classmethod
    def read(cls, given: str | Path) -> Results:
        """``given`` is a run's folder, which stands for its present weights, or one of its results files."""
        path = Path(given).expanduser()
        path = path / RESULT_FILES[0] if (of_run := path.is_dir()) else path
        if not path.is_file():
            raise PartlabError(f"{path}: no such file; give a run's folder, after `partlab test` has scored it")
        try:
            record = json.loads(path.read_bytes())
            check_format(path, record["format"], RESULTS_FORMAT)
            results = cls(path, _migrated(record), [], {})
            with results.beside(RESULT_FILES[1]).open(encoding="utf-8-sig", newline="") as file:
                (_, *names), *rows = filter(None, csv.reader(file))
            results.cases = [row[0].removeprefix("'") for row in rows]
            results.scores = dict(zip(names, np.array([row[1:] for row in rows], float).T, strict=True))
            if len(rows) != record["count"] or not results.record.keys() >= _REQUIRED | {"table"}:
                raise ValueError("some are missing")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            if isinstance(error, PartlabError):
                raise
            raise PartlabError(f"{path}: its scores are damaged ({error}); run `partlab test` again") from error
        if of_run and not results.are_current():
            raise PartlabError(
                f"{path.parent} has been trained further since it was scored; run `partlab test` again, or name "
                f"{path} to report the earlier weights"
            )
        return results

    def are_current(self) -> bool:
        """Whether the checkpoint that was scored still holds the same weights."""
        if "weights" not in self.record or not self.record.get("checkpoint"):
            return True
        return checkpoint_digest(self.path.parent, self.record["checkpoint"]) in (None, self.record["weights"])

    def beside(self, name: str) -> Path:
        return self.path.with_name(self.path.stem.replace("results", Path(name).stem) + Path(name).suffix)

    def gallery_rows(self) -> list[int]:
        """The cases whose clouds were kept."""
        if not (path := self.beside(RESULT_FILES[2])).exists():
            return []
        with np.load(path) as file:
            return file["row"].tolist() if "row" in file else list(range(len(self.cases)))

    def clouds(self, rows: Sequence[int]) -> dict[str, np.ndarray]:
        """The ``input``, ``output``, ``truth`` and, since format 2, ``prompt`` of some of the gallery's rows."""
        places = np.searchsorted(self.gallery_rows(), rows)
        with np.load(self.beside(RESULT_FILES[2])) as file:
            arrays = {name: file[name][places] for name in file if name != "row"}
        return {name: array if name == "prompt" else array.astype(np.float32) for name, array in arrays.items()}
