"""``partlab complete``."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partlab.cli import batch

if TYPE_CHECKING:
    from partlab.files import Cloud
    from partlab.inference.model import Completion, PlacedCloud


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

    from partlab.files.writing import require_open3d, write_cloud, write_mesh
    from partlab.inference.model import Options, load
    from partlab.views.colours import coloured_cloud

    def clouds(target: Path) -> list[Path]:
        return (
            [target] if args.samples == 1 else [target.with_stem(f"{target.stem}_{k + 1}") for k in range(args.samples)]
        )

    def outputs(target: Path) -> list[Path]:
        meshes = [path.with_suffix(".obj") for path in clouds(target)] if args.mesh else []
        return clouds(target) + meshes + [target.with_suffix(".png")] * args.preview

    def write(target: Path, cloud: "Cloud", placed_cloud: "PlacedCloud", answers: list["Completion"]) -> str:
        for path, answer in zip(clouds(target), answers, strict=True):
            write_cloud(path, coloured_cloud(answer, cloud), answer.generated)
            if args.mesh:
                write_mesh(path.with_suffix(".obj"), answer.points[answer.labels >= 0])
        if args.preview:
            from partlab.views.pictures import draw_completions

            draw_completions(placed_cloud, answers, target.with_suffix(".png"))
        asked = f" for {answers[0].prompt!r}" if answers[0].prompt else ""
        return f"{', '.join(map(str, clouds(target)))}: {answers[0].generated.sum()} new points{asked}"

    def finish(prepared: batch.Prepared) -> Iterator[Callable[[], str]]:
        completed = model.complete_placed([placed_cloud for _, _, placed_cloud in prepared], options)
        for (job, cloud, placed_cloud), answers in zip(prepared, completed, strict=True):
            yield partial(write, job.target, cloud, placed_cloud, answers)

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
    )
    model = load(args.model, args.device)
    model.check(options)
    if args.mesh:
        require_open3d()
    return batch.process(model, batch.plan_jobs(args, outputs), options, finish)
