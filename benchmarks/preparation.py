"""Preparing data sets of two sizes, the generator and the scanner."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import torch
from figures import Figure, milliseconds

from partlab.data import sensor
from partlab.shapes.furniture import generate

SHAPES_PER_FILE = 437
# Pages of the memory-mapped cache are the kernel's to drop, so only the process's own memory counts.
PREPARE = """
import json, re, sys, threading, time
from pathlib import Path
from partlab.data import PartData

def own():
    return int(re.search(r"RssAnon:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 2**20

def watch():
    while True:
        seen.append(own())
        time.sleep(0.05)

PartData(builtin_shapes=4).removable("train")
seen, start = [own()], time.perf_counter()
threading.Thread(target=watch, daemon=True).start()
PartData(source=sys.argv[1]).removable("train")
print(json.dumps([1e3 * (time.perf_counter() - start), max(seen)]))
"""


def prepared(files):
    """Milliseconds and peak GiB to cache and measure a data set in PartNet's layout, of 10,000 points a shape."""
    with TemporaryDirectory() as root:
        (folder := Path(root) / "Chair-1").mkdir()
        chairs = [generate("chair", number, 10_000) for number in range(SHAPES_PER_FILE)]
        with h5py.File(folder / "train.h5", "w") as file:
            file["data"] = np.stack([chair.points for chair in chairs]).astype(np.float32)
            file["label_seg"] = np.array([2, 5, 4, 3], np.uint8)[np.stack([chair.labels for chair in chairs])]
            file["data_num"] = [10_000] * len(chairs)
        for number in range(files):
            (folder / f"train-{number}.h5").hardlink_to(folder / "train.h5")
        (folder / "train_files.txt").write_text("\n".join(f"train-{number}.h5" for number in range(files)))
        environment = {**os.environ, "PARTLAB_CACHE": f"{root}/cache"}
        return json.loads(subprocess.check_output([sys.executable, "-c", PREPARE, folder], env=environment))


def figures():
    for files in (10, 100) if sys.platform == "linux" else ():
        time, peak = prepared(files)
        yield Figure(f"Prepare {files * SHAPES_PER_FILE:,} shapes", time, more={"peak GiB": round(peak, 2)})
    for count in (500, 100_000):
        yield Figure(
            f"Generate a chair of {count:,} points", milliseconds(lambda count=count: generate("chair", 1, count))
        )
    for batch, count in ((1, 500), (256, 5000), (1, 100_000)):
        points = torch.tensor(generate("chair", 1, count).points).float().repeat(batch, 1, 1)
        mask = torch.ones(batch, count, dtype=torch.bool)
        arguments = (points, mask.long(), mask, 2048, sensor.TensorRandom(0))
        yield Figure(f"Scan {batch} × {count:,} points", milliseconds(lambda a=arguments: sensor.scan(*a)))
