"""``partlab segment``."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from partlab.cli import batch

if TYPE_CHECKING:
    from partlab.files import Cloud
    from partlab.inference.model import PlacedCloud


def run(verb: str, arguments: list[str]) -> int:
    parser = batch.file_parser(verb, "Label each point with its part. An output folder can serve as --data.source.")
    args = parser.parse_intermixed_args(arguments)

    from partlab.files import LABELS_RECORD, Cloud, write_cloud
    from partlab.files.atomic import write_text
    from partlab.inference.model import Options, load

    def write(target: Path, cloud: "Cloud", placed_cloud: "PlacedCloud") -> str:
        write_cloud(target, Cloud(cloud.points, cloud.colours, placed_cloud.labels))
        if args.preview:
            from partlab.views.pictures import draw_segmentation

            draw_segmentation(placed_cloud, target.with_suffix(".png"))
        shares = (f"{name} {(placed_cloud.labels == index).mean():.0%}" for index, name in enumerate(model.part_names))
        return f"{target}: {', '.join(shares)}"

    def finish(prepared: batch.Prepared) -> Iterator[Callable[[], str]]:
        return (partial(write, job.target, cloud, placed_cloud) for job, cloud, placed_cloud in prepared)

    model = load(args.model, args.device)
    jobs = batch.plan_jobs(args, lambda target: [target] + [target.with_suffix(".png")] * args.preview)
    status = batch.process(model, jobs, Options(up=args.up, front=args.front, dataset_frame=args.dataset_frame), finish)
    if (folder := Path(args.output).expanduser()).is_dir():
        pose = {name: axis for name, axis in (("up", args.up), ("front", args.front)) if axis != "auto"}
        record = {"format": 1, "labelled_by": "model-labelled", "parts": model.part_names, **pose}
        write_text(folder / LABELS_RECORD, json.dumps(record, indent=2))
    return status
