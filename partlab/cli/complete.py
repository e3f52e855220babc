"""``partlab complete``."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partlab.cli import batch

if TYPE_CHECKING:
    from partlab.files import Cloud
    from partlab.inference.records import Completion, PlacedCloud


def run(verb: str, arguments: list[str]) -> int:
    parser = batch.file_parser(verb, "Complete point clouds or meshes, in their own units, position and heading.")
    parser.add_argument("--prompt", metavar="TEXT", help='describes the missing part, as in "tall curved back"')
    parser.add_argument("--replace", metavar="PART", action="append", default=[], help="remove this part first")
    parser.add_argument("--samples", metavar="K", type=int, default=1, help="answers per input, as OUT_1 to OUT_K")
    parser.add_argument(
        "--hedge", action="store_true", help="blur over the likely answers: nearer the truth on average"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--points", metavar="N", type=int, help="how many points to add (default: the network's own)")
    parser.add_argument("--mesh", action="store_true", help="also write each result as an OBJ mesh; needs Open3D")
    args = parser.parse_intermixed_args(arguments)

    from partlab.cli.jobs import Job, plan_jobs
    from partlab.cli.leftovers import Leftovers
    from partlab.errors import name_some
    from partlab.files.writing import require_open3d, write_cloud, write_mesh
    from partlab.inference.records import Options
    from partlab.views.colours import coloured_cloud

    def clouds(target: Path) -> list[Path]:
        return (
            [target] if args.samples == 1 else [target.with_stem(f"{target.stem}_{k + 1}") for k in range(args.samples)]
        )

    def outputs(target: Path) -> list[Path]:
        meshes = [path.with_suffix(".obj") for path in clouds(target)] if args.mesh else []
        return clouds(target) + meshes + [target.with_suffix(".png")] * args.preview

    def write_answer(job: Job, path: Path, cloud: "Cloud", answer: "Completion") -> str:
        with job.recording(path):
            write_cloud(path, coloured_cloud(answer, cloud))
        if args.mesh:
            with job.recording(path.with_suffix(".obj")):
                write_mesh(path.with_suffix(".obj"), answer.points[answer.labels >= 0])
        return f"{answer.generated.sum()} new points{f' for {answer.prompt!r}' if answer.prompt else ''}"

    def write(job: Job, cloud: "Cloud", placed_cloud: "PlacedCloud", answers: Iterable["Completion"]) -> str:
        """Each answer is as large as the input, so only one is held at a time."""
        if args.preview:
            from partlab.views.pictures import answer_panel, draw_completions

        told = []
        panels = []
        for path, answer in zip(clouds(job.target), answers, strict=True):
            told.append(write_answer(job, path, cloud, answer))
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
    )
    model = batch.load_model(args)
    model.check(options)
    if args.mesh:
        require_open3d()
    jobs = plan_jobs(args, outputs)
    leftovers = Leftovers(jobs)
    return batch.process(model, jobs, options, finish)
