"""``partlab complete``."""

import signal
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partlab.cli import batch

if TYPE_CHECKING:
    from partlab.files import Cloud
    from partlab.inference.records import Completion, PlacedCloud


def _json_path(text: str) -> Path:
    """No input or result ends like this, so the summary cannot take the place of one."""
    if not text.lower().endswith(".json"):
        raise ArgumentTypeError(f"{text} must end in .json")
    return Path(text).expanduser()


@contextmanager
def _exit_on_termination() -> Iterator[None]:
    """Schedulers and `timeout` send SIGTERM, which would skip every ``finally``."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def run(verb: str, arguments: list[str]) -> int:
    parser = batch.file_parser(verb, "Complete point clouds or meshes, in their own units, position and heading.")
    parser.add_argument("--prompt", metavar="TEXT", help='describes the missing part, as in "tall curved back"')
    parser.add_argument("--replace", metavar="PART", action="append", default=[], help="remove this part first")
    parser.add_argument("--samples", metavar="K", type=int, default=1, help="answers per input, as OUT_1 to OUT_K")
    parser.add_argument(
        "--hedge", action="store_true", help="blur over the likely answers: nearer the truth on average"
    )
    parser.add_argument("--unit", default="m", help="the files' unit, for lengths in a prompt: m, cm, mm, in or ft")
    parser.add_argument("--floor", metavar="HEIGHT", type=float, help="its height along up (default: where it is seen)")
    parser.add_argument("--camera", metavar="X,Y,Z", help="where the sensor stood (default: as the file says)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--points", metavar="N", type=int, help="how many points to add (default: the network's own)")
    parser.add_argument("--mesh", action="store_true", help="also write each result as a closed mesh")
    parser.add_argument("--mesh-format", choices=("obj", "glb"), help="implies --mesh (default: obj)")
    parser.add_argument("--summary", metavar="FILE.json", type=_json_path, help="also write what became of each file")
    args = batch.parse(parser, arguments)

    from partlab.cli.jobs import Job, plan_jobs
    from partlab.cli.leftovers import Leftovers
    from partlab.cli.summary import write_summary
    from partlab.errors import name_some
    from partlab.files.writing import write_cloud
    from partlab.inference.evidence import camera_position
    from partlab.inference.records import Options

    mesh_format = args.mesh_format or ("obj" if args.mesh else None)

    def clouds(target: Path) -> list[Path]:
        return (
            [target] if args.samples == 1 else [target.with_stem(f"{target.stem}_{k + 1}") for k in range(args.samples)]
        )

    def outputs(target: Path) -> list[Path]:
        meshes = [path.with_suffix(f".{mesh_format}") for path in clouds(target)] if mesh_format else []
        return clouds(target) + meshes + [target.with_suffix(".png")] * args.preview

    def write_answer(job: Job, path: Path, answer: Completion) -> str:
        with job.recording(path):
            write_cloud(path, answer.cloud())
        mesh_path = path.with_suffix(f".{mesh_format}") if mesh_format else None
        if mesh_path:
            from partlab.files.mesh_writing import write_meshes

            with job.recording(mesh_path):
                write_meshes(mesh_path, answer.meshes())
        job.outcome.answered(answer, path, mesh_path)
        return f"{answer.generated.sum()} new points{f' for {answer.prompt!r}' if answer.prompt else ''}"

    def write(job: Job, cloud: Cloud, placed_cloud: PlacedCloud, answers: Iterable[Completion]) -> str:
        """Each answer is as large as the input, so only one is held at a time."""
        if args.preview:
            from partlab.views.pictures import answer_panel, draw_completions

        told = []
        panels = []
        for path, answer in zip(clouds(job.target), answers, strict=True):
            told.append(write_answer(job, path, replace(answer, source=cloud)))
            if args.preview:
                panels.append(answer_panel(placed_cloud, answer))
        if args.preview:
            with job.recording(job.target.with_suffix(".png")):
                draw_completions(placed_cloud, panels, job.target.with_suffix(".png"))
        leftovers.clear(job)
        return f"{name_some(clouds(job.target))}: {told[0]}"

    def finish(prepared: batch.Prepared) -> Iterator[Callable[[], str]]:
        completed = model.complete_placed([placed_cloud for _, _, placed_cloud in prepared], options)
        for (job, cloud, placed_cloud), answers in zip(prepared, completed, strict=True):
            yield partial(write, job, cloud, placed_cloud, answers)

    options = Options(
        args.prompt,
        args.up,
        args.front,
        args.samples,
        args.seed,
        args.replace,
        args.points,
        args.dataset_frame,
        args.hedge,
        args.category,
        args.unit,
        args.floor,
        None if args.camera is None else camera_position(args.camera),
    )
    model = batch.load_model(args)
    model.check(options)
    jobs = plan_jobs(args, outputs, [args.summary] if args.summary else [])
    leftovers = Leftovers(jobs)
    if not args.summary:
        return batch.process(model, jobs, options, finish)
    summarise = partial(write_summary, args.summary, args.model, [job.outcome for job in jobs])
    # A command that is killed outright must not leave an earlier batch's summary standing for its own.
    summarise()
    try:
        with _exit_on_termination():
            return batch.process(model, jobs, options, finish)
    finally:
        summarise()
