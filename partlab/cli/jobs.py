"""Finding the inputs of ``complete`` and ``segment``, and naming outputs that destroy nothing."""

import os
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from partlab.cli.messages import say
from partlab.cli.summary import Outcome
from partlab.errors import PartlabError, name_some
from partlab.files.columns import parse_names
from partlab.files.ownership import Ledgers, check_replaceable, recording
from partlab.files.reading import READABLE, TABLE_READERS, list_files, skipped_warning
from partlab.files.writing import WRITABLE


@dataclass
class Job:
    """One input.

    Attributes:
        target: The name of its result, from which those of all its ``outputs`` are made.
        columns: The user's names for its columns.
        outcome: What has become of it so far.
    """

    source: Path
    target: Path
    outputs: list[Path]
    columns: list[str] | None = None
    outcome: Outcome = field(init=False)

    def __post_init__(self) -> None:
        self.outcome = Outcome(str(self.source))

    def recording(self, output: Path) -> AbstractContextManager[None]:
        return recording([output], source=self.source.name, target=self.target.stem)


def identity(path: Path) -> object:
    """Equal for two names of one file."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def output_folder(output: str) -> Path | None:
    """What ``-o`` names, unless that is a file."""
    out = Path(output).expanduser()
    has_extension = out.suffix[1:].isalpha() or out.suffix.lower() in READABLE
    return None if has_extension and not out.is_dir() and not output.endswith(("/", os.sep)) else out


def _folder_inputs(folder: Path, out: Path, ledgers: Ledgers) -> list[Path]:
    """A folder's clouds, without the results that this command left there before."""
    written_to = out.resolve()
    nested = written_to != folder.resolve() and written_to.is_relative_to(folder.resolve())

    def is_result(path: Path) -> bool:
        source = ledgers[path.parent].notes.get(path.name, {}).get("source", path.name)
        return source != path.name and path.with_name(source).exists() and ledgers.owns(path)

    def is_ours(path: Path) -> bool:
        return path.name in ledgers[path.parent].notes

    files = list_files(folder, recursive=True)
    if nested:
        inside = {path for path in files if path.resolve().is_relative_to(written_to)}
        files = [path for path in files if path not in inside]
        if passed := [path for path in sorted(inside) if path.suffix.lower() in READABLE and not is_ours(path)]:
            say(f"{folder}: warning: skipped {name_some(passed)}, since -o {out} is not read")
    elif written_to == folder.resolve():
        files = [path for path in files if not is_result(path)]
    clouds = [path for path in files if path.suffix.lower() in READABLE]
    unknown = [path for path in files if path.suffix.lower() not in READABLE and not is_ours(path)]
    if not clouds:
        names = name_some(path.relative_to(folder) for path in unknown)
        held = f", only {names}; convert them to one of {' '.join(READABLE)}" if unknown else ""
        raise PartlabError(f"{folder}: no point cloud or mesh in this folder{held}")
    if unknown:
        say(skipped_warning(folder, unknown))
    return clouds


def _targets(args: Namespace, names: Sequence[Path]) -> list[Path]:
    """One for each input, from its name within its folder."""
    if folder := output_folder(args.output):
        stems = Counter(name.with_suffix("") for name in names)
        distinct = (name if stems[name.with_suffix("")] > 1 else name.with_suffix("") for name in names)
        return [folder / f"{name}.{args.format or 'ply'}" for name in distinct]
    out = Path(args.output).expanduser()
    if out.suffix.lower() not in WRITABLE:
        raise PartlabError(
            f"-o {out}: cannot write {out.suffix}; use {', '.join(WRITABLE)}, or end a folder's name in /"
        )
    if args.format and out.suffix.lower() != f".{args.format}":
        raise PartlabError(f"-o {out} is not of --format {args.format}; leave --format out, or give a folder")
    if len(names) > 1:
        raise PartlabError(f"-o {out} is one file but there are {len(names)} inputs; give a folder")
    return [out]


def _check_outputs(jobs: Sequence[Job]) -> None:
    inputs = {identity(job.source) for job in jobs}
    writers: dict[Path, Path] = {}
    for job in jobs:
        for path in job.outputs:
            if path.exists() and identity(path) in inputs:
                raise PartlabError(f"{path} is an input and would be replaced; choose another -o")
            if path in writers:
                raise PartlabError(
                    f"{writers[path]} and {job.source} would both be written to {path}; give their parent folder"
                )
            writers[path] = job.source


def plan_jobs(args: Namespace, outputs: Callable[[Path], list[Path]], others: Sequence[Path] = ()) -> list[Job]:
    """Pair inputs with targets, or refuse before anything is written.

    Args:
        outputs: Lists every file that a target stands for.
        others: What else the command writes.
    """
    columns = None if args.columns is None else parse_names(args.columns)
    ledgers = Ledgers()
    sources: list[Path] = []
    names = []
    for given in (path.expanduser() for path in args.inputs):
        found = _folder_inputs(given, Path(args.output).expanduser(), ledgers) if given.is_dir() else [given]
        sources += found
        names += [path.relative_to(given if given.is_dir() else given.parent) for path in found]
    jobs = [
        Job(source, target, outputs(target), columns if source.suffix.lower() in TABLE_READERS else None)
        for source, target in zip(sources, _targets(args, names), strict=True)
    ]
    if columns and not any(job.columns for job in jobs):
        raise PartlabError("--columns is for text and NumPy files, and no input is one; leave it out")
    _check_outputs(jobs)
    check_replaceable([*(path for job in jobs for path in job.outputs), *others], args.overwrite)
    return jobs
