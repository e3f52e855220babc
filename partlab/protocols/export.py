"""A benchmark as files for methods outside partlab, and the same benchmark read back from them."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from partlab.errors import PartlabError
from partlab.files import Cloud, read_points, write_cloud
from partlab.files.atomic import write_text
from partlab.files.spreadsheets import as_text, write_csv
from partlab.files.versions import check_format
from partlab.protocols.base import Case, Cases, Protocol
from partlab.protocols.benchmarks import BENCHMARKS
from partlab.protocols.folders import clouds_by_name

BENCHMARK_RECORD = "benchmark.json"
BENCHMARK_FORMAT = 2
PROMPTS_FILE = "prompts.csv"


class Export(NamedTuple):
    """The protocol on the exported cases, and by each file's name, without letter case, its case's."""

    protocol: Protocol
    case_names: dict[str, str]


def _file_names(cases: Sequence[str]) -> list[str]:
    """Names that are distinct on any file system, whatever the data set calls its shapes."""
    taken: set[str] = set()
    names = []
    for number, case in enumerate(cases):
        name = re.sub(r"[^\w-]", "_", case)
        while name.casefold() in taken:
            name += f"-{number}"
        taken.add(name.casefold())
        names.append(name)
    return names


def write_export(protocol: Protocol, folder: Path) -> None:
    prompts = [("case", "prompt")]
    numbers: dict[str, dict[str, int]] = defaultdict(dict)
    for number, name in enumerate(_file_names(protocol.cases.names)):
        case = protocol.cases.build(number)
        for subfolder, points in protocol.exported(case).items():
            write_cloud(folder / subfolder / f"{name}.ply", Cloud(points * protocol.EXPORT_SCALE))
            numbers[subfolder][name] = number
        if case.prompt:
            prompts.append((as_text(name), as_text(case.prompt)))
    if prompts[1:]:
        write_csv(folder / PROMPTS_FILE, prompts)
    cases = protocol.cases
    for subfolder in numbers.keys() - {"inputs"}:
        benchmark = {
            "format": BENCHMARK_FORMAT,
            "record": protocol.record,
            "cases": {name: cases.names[number] for name, number in numbers[subfolder].items()},
            "groups": [cases.groups[number] for number in numbers[subfolder].values() if cases.groups],
        }
        write_text(folder / subfolder / BENCHMARK_RECORD, json.dumps(benchmark, indent=2))


def _prompts(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return {row[0].removeprefix("'"): row[1].removeprefix("'") for row in csv.reader(file) if len(row) == 2}


def read_export(truths: Path) -> Export:
    """``truths`` is one of an export's folders of truths, with the others beside it."""
    path = truths / BENCHMARK_RECORD
    try:
        benchmark: dict[str, Any] = json.loads(path.read_bytes())
        stored_format = int(benchmark["format"])
        kind = BENCHMARKS[benchmark["record"]["protocol"]["benchmark"]]
        names = list(benchmark["cases"].items())
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise PartlabError(f"-o needs truths from `partlab export`, with their {path}") from error
    check_format(path, stored_format, BENCHMARK_FORMAT)
    case_names = {file.casefold(): case for file, case in names}
    if case_names.keys() != clouds_by_name(truths).keys():
        raise PartlabError(f"{truths} no longer holds exactly the exported cases; export it again")
    root = truths.resolve().parent
    folders = [*kind.EXPORT_FOLDERS, *(name for name in kind.OPTIONAL_FOLDERS if (root / name).is_dir())]
    files = {name: clouds_by_name(root / name) for name in folders if (root / name).is_dir()}
    if lacking := [name for name in folders if not files.get(name, {}).keys() >= case_names.keys()]:
        raise PartlabError(f"{root / lacking[0]} lacks exported cases; keep an export's folders together")
    prompts = _prompts(root / PROMPTS_FILE)

    def build(number: int) -> Case:
        file, case = names[number]
        clouds = {name: read_points(paths[file.casefold()]) / kind.EXPORT_SCALE for name, paths in files.items()}
        return kind.imported(case, clouds, prompts.get(file, ""))

    cases = Cases([case for _, case in names], build, benchmark.get("groups", []))
    return Export(kind(cases, benchmark["record"]), case_names)
