"""Processor time to write and read large files, the best of five: files.py"""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from partlab.files import WRITABLE, Cloud, read_cloud, write_cloud

COUNT = 2_000_000


def seconds(work, *arguments):
    times = []
    for _ in range(5):
        start = process_time()
        work(*arguments)
        times.append(process_time() - start)
    return min(times)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    cloud = Cloud(rng.random((COUNT, 3)), rng.integers(0, 256, (COUNT, 3), np.uint8), rng.integers(0, 4, COUNT))
    print(f"| {COUNT:,} points with colours and labels | Write, s | Read, s |\n|---|---|---|")
    with TemporaryDirectory() as folder:
        for suffix in WRITABLE:
            path = Path(folder, f"cloud{suffix}")
            written = seconds(write_cloud, path, cloud, np.zeros(COUNT, bool))
            print(f"| `{suffix}` | {written:.2f} | {seconds(read_cloud, path):.2f} |", flush=True)
