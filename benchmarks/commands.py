"""Whole `partlab` processes, on generated legless chairs with z up and at any heading."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from figures import Figure, milliseconds

import partlab
from partlab.files import Cloud, write_cloud
from partlab.shapes.furniture import generate

EXAMPLE = Path(__file__).parents[1] / "examples/scan.ply"
# A child inherits its parent's peak memory, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(1e3 * (time.perf_counter() - start), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""
FIRST_STEP = """
import os, sys
from lightning import Callback
from partlab.cli import main

class Stop(Callback):
    def on_train_batch_end(self, *_):
        os._exit(0)

main([*sys.argv[1:], "--trainer.callbacks=__main__.Stop"])
sys.exit("no step was taken")
"""
SMALL = ("--config=experiments/presets/small.yaml", "--data.builtin_shapes=400")
BRIEF = ("--data.steps_per_epoch=2", "--trainer.max_epochs=1", "--data.val_cases=2")


def scan(number, count):
    chair, rng = generate("chair", number, min(2 * count, 200_000)), np.random.default_rng(number)
    x, y, z = (rng.choice(chair.points[chair.labels != 2], count) + rng.normal(0, 0.004, (count, 3))).T
    sin, cos = np.sin(number), np.cos(number)
    return Cloud(np.stack([cos * x + sin * z, sin * x - cos * z, y], 1))


def python(name, folder, *arguments, **variables):
    command = [sys.executable, "-c", MEASURE, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        raise SystemExit(f"{name or arguments} failed:\n{done.stderr[-2000:]}")
    time, peak = map(float, done.stdout.split())
    return Figure(name, time, more={"peak GB": round(peak, 2)})


def measure(name, folder, *arguments, **variables):
    return python(name, folder, "-m", "partlab", *arguments, **variables)


def _on_files(folder):
    complete, segment = ((verb, "furniture", "--up=z") for verb in ("complete", "segment"))
    example = ("complete", "furniture", EXAMPLE, "-o=example.ply")
    write_cloud(folder / "medium.ply", scan(2, 100_000))
    write_cloud(folder / "large.ply", scan(2, 10_000_000))
    measure("", folder, *example, "--mesh")
    yield python("`import torch`", folder, "-c", "import torch")
    yield measure("`--help`", folder, "--help")
    yield measure("`complete` the example", folder, *example)
    yield measure("The same, as the first call after installing", folder, *example, NUMBA_CACHE_DIR=f"{folder}/numba")
    yield measure("The same with `--mesh`", folder, *example, "--mesh")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True) as busy:
        try:
            yield measure("The same without, beside a busy process", folder, *example)
            yield measure("And with OpenMP's own waiting", folder, *example, GOMP_SPINCOUNT="300000")
        finally:
            busy.kill()
    yield measure("`complete` 100,000 points", folder, *complete, "medium.ply", "-o=out.ply")
    yield measure("`complete` 10,000,000 points", folder, *complete, "large.ply", "-o=out.ply")
    yield measure("`complete` 1000 scans", folder, *complete, "scans/train", "-o=completed")
    yield measure("`segment` one scan", folder, *segment, "scans/train/0.ply", "-o=labelled.ply")
    yield measure("`segment` 1000 scans", folder, *segment, "scans/train", "-o=labelled")
    yield measure("`score` one pair", folder, "score", "one", "one_truth")
    yield measure("`score` 1000 pairs", folder, "score", "scans/train", "truths")


def _in_python():
    model, points = partlab.load("furniture"), partlab.read_points(EXAMPLE)
    for name, options in (("", {}), (", with a prompt", {"prompt": "sled base", "replace": "leg"})):
        model.complete(points, **options)
        yield Figure(f"`model.complete` the example{name}", milliseconds(partial(model.complete, points, **options)))


def _on_runs(folder):
    """The networks are small and all but untrained."""
    measure("", folder, "fit", "--config=experiments/segment_chair.yaml", *SMALL, *BRIEF)
    segmenter = "--upstream.segmenter=runs/segment_chair/version_0"
    ppcc = ("fit", "--config=experiments/ppcc_chair.yaml", *SMALL, segmenter, "--data.scans={path: scans, up: z}")
    yield python("PPCC to the end of its first step, on 1000 scans", folder, "-c", FIRST_STEP, *ppcc)
    for method in ("partflow", "ppcc"):
        brief = (f"--config=experiments/{method}_chair.yaml", f"--name=brief_{method}", *SMALL, *BRIEF, segmenter)
        measure("", folder, "fit", *brief)
    runs = ("runs/brief_partflow/version_0", "runs/brief_ppcc/version_0")
    for run, method in zip(runs, ("PartFlow", "PPCC"), strict=True):
        reopened = (f"--config={run}/config.yaml", f"--ckpt_path={run}/checkpoints/best.ckpt")
        yield measure(f"`test` {method} on 50 chairs", folder, "test", *reopened)
    yield measure("`report` on both", folder, "report", *runs, "-o=report")


def figures():
    with TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(1000):
            write_cloud(folder / f"scans/train/{number}.ply", scan(number, 2000))
            write_cloud(folder / f"truths/{number}.ply", Cloud(scan(number, 2001).points[1:]))
        write_cloud(folder / "scans/test/0.ply", scan(1000, 2000))
        write_cloud(folder / "one/0.ply", scan(0, 2000))
        write_cloud(folder / "one_truth/0.ply", Cloud(scan(0, 2001).points[1:]))
        yield from _on_files(folder)
        yield from _in_python()
        yield from _on_runs(folder)
