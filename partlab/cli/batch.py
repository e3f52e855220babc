"""What ``complete`` and ``segment`` share: finding inputs, naming outputs, and going through them in batches."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from partlab.errors import PartlabError

if TYPE_CHECKING:
    from partlab.files import Cloud
    from partlab.inference.model import Model, Options, PlacedCloud

FORMATS = ("ply", "pcd", "xyz", "npy")
FILES_AT_ONCE = 32
POINTS_AT_ONCE = 2_000_000


@dataclass
class Job:
    source: Path
    target: Path


Prepared = list[tuple[Job, "Cloud", "PlacedCloud"]]


def model_parser(verb: str, description: str) -> ArgumentParser:
    parser = ArgumentParser(f"partlab {verb}", description=description)
    parser.add_argument("model", metavar="MODEL", help="a run folder or its model.safetensors")
    return parser


def add_pose_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--up", default="auto", help="x, y or z with an optional sign (default: choose y or z)")
    parser.add_argument("--front", default="auto", help="the axis it faces, as in --front=-y (default: find it)")
    parser.add_argument("--dataset-frame", action="store_true", help="the input is in the training data's frame")
    parser.add_argument("--device", default="cpu", help="such as cuda (default: cpu)")


def file_parser(verb: str, description: str) -> ArgumentParser:
    parser = model_parser(verb, description)
    parser.add_argument("inputs", metavar="INPUT", nargs="+", type=Path, help="clouds, meshes, or folders of them")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="a .ply, .pcd, .xyz or .npy file, or a folder"
    )
    parser.add_argument(
        "--format", choices=FORMATS, default="ply", help="of the files in an output folder (default: ply)"
    )
    parser.add_argument("--preview", action="store_true", help="also draw each result, as a PNG beside it")
    add_pose_arguments(parser)
    return parser


def plan_jobs(args: Namespace, outputs: Callable[[Path], list[Path]]) -> list[Job]:
    """Pair inputs with targets. ``outputs`` lists every file that a target stands for."""
    from partlab.files import list_clouds

    out = Path(args.output).expanduser()
    found = []
    for given in args.inputs:
        if not given.is_dir():
            found.append((given, Path(given.name)))
            continue
        # Results of an earlier run that lie inside the input folder are not inputs.
        nested = out.resolve() != given.resolve() and out.resolve().is_relative_to(given.resolve())
        inside = [
            p for p in list_clouds(given, recursive=True) if not (nested and p.resolve().is_relative_to(out.resolve()))
        ]
        if not inside:
            raise PartlabError(f"{given}: no point cloud or mesh in this folder")
        found += [(path, path.relative_to(given)) for path in inside]
    if out.suffix[1:].isalpha() and not out.is_dir() and not args.output.endswith("/"):
        if out.suffix[1:].lower() not in FORMATS:
            raise PartlabError(
                f"-o {out}: cannot write {out.suffix}; use {', '.join(FORMATS)}, or end a folder's name in /"
            )
        if len(found) > 1:
            raise PartlabError(f"-o {out} is one file but there are {len(found)} inputs; give a folder")
        jobs = [Job(found[0][0], out)]
    else:
        stems = Counter(name.with_suffix("") for _, name in found)
        names = [name if stems[name.with_suffix("")] > 1 else name.with_suffix("") for _, name in found]
        jobs = [Job(path, out / f"{name}.{args.format}") for (path, _), name in zip(found, names, strict=True)]
    _check_targets(jobs, outputs)
    return jobs


def _check_targets(jobs: Sequence[Job], outputs: Callable[[Path], list[Path]]) -> None:
    def identity(path: Path) -> object:
        return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()

    inputs = {identity(job.source) for job in jobs}
    writers: dict[Path, Path] = {}
    for job in jobs:
        for path in outputs(job.target):
            if identity(path) in inputs:
                raise PartlabError(f"{path} is an input and would be replaced; choose another -o")
            if path in writers:
                raise PartlabError(
                    f"{writers[path]} and {job.source} would both be written to {path}; give their parent folder"
                )
            writers[path] = job.source


def say(path: Path, message: object) -> None:
    print(f"{path}: {message}", file=sys.stderr)


def _batches(jobs: Sequence[Job], fail: Callable[[PartlabError], None]) -> Iterator[list[tuple[Job, "Cloud"]]]:
    from rich.console import Console
    from rich.progress import track

    from partlab.files import read_cloud

    console = Console(stderr=True)
    batch = []
    for job in track(jobs, "Files", console=console, disable=len(jobs) == 1 or not console.is_terminal):
        try:
            batch.append((job, read_cloud(job.source)))
        except PartlabError as error:
            fail(error)
        if len(batch) == FILES_AT_ONCE or sum(len(cloud.points) for _, cloud in batch) > POINTS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def process(
    model: "Model", jobs: Sequence[Job], options: "Options", finish: Callable[[Prepared], Iterator[Callable[[], str]]]
) -> int:
    """Study the files in batches. ``finish`` gives one writer per file, which says what it wrote."""
    failures = []

    def fail(error: Exception, path: Path | None = None) -> None:
        failures.append(error)
        print(f"partlab: error: {f'{path}: ' if path else ''}{error}", file=sys.stderr)

    for batch in _batches(jobs, fail):
        prepared: Prepared = []
        for (job, cloud), placed_cloud in zip(
            batch, model.prepare([cloud.points for _, cloud in batch], options), strict=True
        ):
            if isinstance(placed_cloud, PartlabError):
                fail(placed_cloud, job.source)
            else:
                prepared.append((job, cloud, placed_cloud))
        for (job, _, placed_cloud), write in zip(prepared, finish(prepared), strict=True):
            try:
                print(f"{job.source} -> {write()}, {placed_cloud.placement.up} up")
            except (PartlabError, OSError) as error:
                fail(error, job.source)
            for caution in placed_cloud.cautions:
                say(job.source, f"warning: {caution}")
    if failures and len(jobs) > 1:
        print(f"partlab: {len(failures)} of {len(jobs)} files failed", file=sys.stderr)
    return int(bool(failures))
