"""``partlab segment``."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from partlab.cli import batch

if TYPE_CHECKING:
    from partlab.files import Cloud
    from partlab.inference.records import PlacedCloud


def run(verb: str, arguments: list[str]) -> int:
    parser = batch.file_parser(verb, "Label each point with its part. An output folder can serve as --data.source.")
    args = batch.parse(parser, arguments)

    from partlab.cli.jobs import Job, output_folder, plan_jobs
    from partlab.files import write_cloud
    from partlab.files.labels_record import LABELS_RECORD, Labelling, write_record
    from partlab.files.ownership import recording
    from partlab.inference.records import Options

    written = []

    def write(job: Job, cloud: Cloud, placed_cloud: PlacedCloud) -> str:
        with job.recording(job.target):
            write_cloud(job.target, cloud.relabelled(placed_cloud.labels))
        written.append(job.target)
        if args.preview:
            from partlab.views.pictures import draw_segmentation

            with job.recording(job.target.with_suffix(".png")):
                draw_segmentation(placed_cloud, job.target.with_suffix(".png"))
        parts = model.parts_of(placed_cloud.placement.kind)
        shares = (f"{model.part_names[part]} {(placed_cloud.labels == part).mean():.0%}" for part in parts)
        return f"{job.target}: {', '.join(shares)}"

    def finish(prepared: batch.Prepared) -> Iterator[Callable[[], str]]:
        return (partial(write, job, cloud, placed_cloud) for job, cloud, placed_cloud in prepared)

    model = batch.load_model(args)
    folder = output_folder(args.output)
    records = [folder / LABELS_RECORD] if folder else []
    jobs = plan_jobs(args, lambda target: [target] + [target.with_suffix(".png")] * args.preview, records)
    options = Options(up=args.up, front=args.front, dataset_frame=args.dataset_frame, category=args.category)
    try:
        return batch.process(model, jobs, options, finish)
    finally:
        # Also after an interruption, lest a model's labels pass for the user's own.
        if folder and written:
            up, front = (None if axis == "auto" else axis for axis in (args.up, args.front))
            with recording(records):
                write_record(folder, Labelling("model-labelled", tuple(model.part_names), up, front), written)
