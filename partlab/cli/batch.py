"""What ``complete`` and ``segment`` share: their options, and going through files in batches."""

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from partlab.cli.messages import say
from partlab.cli.own_code import import_networks
from partlab.errors import InputWarning, PartlabError

if TYPE_CHECKING:
    from partlab.cli.jobs import Job
    from partlab.files import Cloud
    from partlab.inference.model import Model
    from partlab.inference.records import Options, PlacedCloud

# Those of ``partlab.files.WRITABLE``, which `--help` should not wait for.
FORMATS = ("ply", "pcd", "xyz", "npy", "las", "laz")
SIGNED_OPTIONS = ("--up", "--front", "--floor", "--camera")
FILES_AT_ONCE = 32
POINTS_AT_ONCE = 2_000_000
type Prepared = list[tuple[Job, Cloud, PlacedCloud]]


def model_parser(verb: str, description: str, optional: bool = False) -> ArgumentParser:
    parser = ArgumentParser(f"partlab {verb}", description=description)
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?" if optional else None,
        help=f"furniture (the shipped model{', and the default' * optional}), a run folder or its model.safetensors",
    )
    parser.add_argument(
        "--networks", metavar="MODULE.CLASS", action="append", default=[], help="a class of your own that it holds"
    )
    return parser


def parse(parser: ArgumentParser, arguments: Sequence[str]) -> Namespace:
    """argparse would take the value of ``--up -y`` or ``--camera -1,2,3`` for another option."""
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1] in SIGNED_OPTIONS and not argument.startswith("--"):
            argument = f"{joined.pop()}={argument}"
        joined.append(argument)
    return parser.parse_intermixed_args(joined)


def load_model(args: Namespace) -> Model:
    from partlab.cli.machine import keep_freed_features
    from partlab.inference import load

    keep_freed_features()
    return load(args.model, args.device, import_networks(args.networks))


def add_pose_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--up", default="auto", help="x, y or z with an optional sign, or X,Y,Z (default: find it)")
    parser.add_argument("--front", default="auto", help="the axis it faces, as in --front=-y (default: find it)")
    parser.add_argument("--dataset-frame", action="store_true", help="the input is in the training data's frame")
    parser.add_argument("--device", default="cpu", help="such as cuda (default: cpu)")


def file_parser(verb: str, description: str) -> ArgumentParser:
    parser = model_parser(verb, description)
    parser.add_argument("inputs", metavar="INPUT", nargs="+", type=Path, help="clouds, meshes, or folders of them")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help=f"a folder, or a file ending in .{', .'.join(FORMATS)}"
    )
    parser.add_argument("--format", choices=FORMATS, help="of the files in an output folder (default: ply)")
    parser.add_argument("--overwrite", action="store_true", help="replace files that partlab did not write")
    parser.add_argument("--columns", metavar="NAMES", help="of text and NumPy inputs, in order, as in id,x,y,z")
    parser.add_argument("--preview", action="store_true", help="also draw each result, as a PNG beside it")
    parser.add_argument("--category", help="what the objects are, such as chair (default: recognise it)")
    add_pose_arguments(parser)
    return parser


def _fail(job: Job, error: Exception) -> None:
    # A reader's error already names its file.
    cause = str(error).removeprefix(f"{job.source}: ")
    job.outcome.status, job.outcome.error = "failed", cause
    say(f"partlab: error: {job.source}: {cause}")


def _held_points(cloud: Cloud) -> int:
    return len(cloud.points) + (0 if cloud.mesh is None else len(cloud.mesh.points))


def _batches(jobs: Sequence[Job]) -> Iterator[list[tuple[Job, Cloud]]]:
    from rich.console import Console
    from rich.progress import track

    from partlab.files import read_cloud

    console = Console(stderr=True)
    batch = []
    for job in track(jobs, "Files", console=console, disable=len(jobs) == 1 or not console.is_terminal):
        try:
            batch.append((job, read_cloud(job.source, columns=job.columns)))
        except PartlabError as error:
            _fail(job, error)
        if len(batch) == FILES_AT_ONCE or sum(_held_points(cloud) for _, cloud in batch) > POINTS_AT_ONCE:
            yield batch
            batch = []
    if batch:
        yield batch


def _losses(cloud: Cloud) -> Iterator[str]:
    if cloud.dropped:
        yield f"left out {cloud.dropped:,} of its rows, which have no finite coordinates"
    if cloud.unread:
        yield f"left out {', '.join(cloud.unread)}"


def process(
    model: Model, jobs: Sequence[Job], options: Options, finish: Callable[[Prepared], Iterator[Callable[[], str]]]
) -> int:
    """Study the files in batches. ``finish`` gives one writer per file, which says what it wrote."""
    for batch in _batches(jobs):
        prepared: Prepared = []
        for (job, cloud), placed_cloud in zip(
            batch, model.prepare([cloud for _, cloud in batch], options), strict=True
        ):
            if isinstance(placed_cloud, PartlabError):
                _fail(job, placed_cloud)
            else:
                prepared.append((job, cloud, placed_cloud))
        for (job, cloud, placed_cloud), write in zip(prepared, finish(prepared), strict=True):
            job.outcome.placed(placed_cloud.placement, model.category)
            with warnings.catch_warnings(record=True, action="always", category=InputWarning) as caught:
                try:
                    found = filter(None, [write(), placed_cloud.placement.kind, f"{placed_cloud.placement.up} up"])
                    say(f"{job.source} -> {', '.join(found)}", sys.stdout)
                    job.outcome.status = "done"
                except (PartlabError, OSError) as error:
                    _fail(job, error)
            cautions = [*_losses(cloud), *placed_cloud.cautions, *(str(warning.message) for warning in caught)]
            job.outcome.warnings = list(dict.fromkeys(cautions))
            for caution in job.outcome.warnings:
                say(f"{job.source}: warning: {caution}")
    failures = sum(job.outcome.status == "failed" for job in jobs)
    if failures and len(jobs) > 1:
        say(f"partlab: {failures} of {len(jobs)} files failed")
    return int(bool(failures))
