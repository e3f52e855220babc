"""Time training steps through `partlab fit`, with data sampling and logging, on generated chairs."""

import argparse
import resource
from itertools import pairwise
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
from lightning import Callback

from partlab.cli import main

STEP_ENDS = []


class Clock(Callback):
    def on_train_batch_end(self, *_):
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        STEP_ENDS.append(perf_counter())


def step_time(experiment, size, steps, root, upstream):
    STEP_ENDS.clear()
    arguments = [
        *("fit", f"--config=experiments/{experiment}.yaml", f"--size={size}", *upstream),
        *(f"--data.batch_size={32 if size == 'paper' else 16}", "--data.builtin_shapes=64", "--data.val_cases=4"),
        *(f"--data.steps_per_epoch={steps}", "--trainer.max_epochs=1", f"--trainer.default_root_dir={root}"),
        *("--trainer.logger=false", "--trainer.enable_progress_bar=false", "--trainer.callbacks+=__main__.Clock"),
    ]
    if main(arguments):
        raise SystemExit(1)
    return 1e3 * median(after - before for before, after in pairwise(STEP_ENDS[1:]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=("small", "paper"), default="paper")
    parser.add_argument("--steps", type=int, default=5)
    args = parser.parse_args()
    with TemporaryDirectory() as root:
        pretrain, segmenter = (
            f"--upstream.{role}={root}/{name}_chair/version_0"
            for role, name in (("pretrain",) * 2, ("segmenter", "segment"))
        )
        needs = {
            "pretrain": [],
            "segment": [],
            "p2m2": [pretrain, segmenter],
            "pointr": [segmenter],
            "ppcc": [segmenter],
        }
        times = {name: step_time(f"{name}_chair", args.size, args.steps, root, flags) for name, flags in needs.items()}
    print(f"| Experiment | {args.size} step, ms |\n|---|---|")
    for name, time in times.items():
        print(f"| {name} | {time:.0f} |")
    print(f"Peak host memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB")
