"""Time whole `partlab` processes on generated legless chairs, z up and at any heading: commands.py MODEL"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

MAKE_SCANS = """
import sys, numpy as np
from partlab.files import Cloud, write_cloud
from partlab.shapes.furniture import generate

def scan(number, count):
    chair, rng = generate("chair", number, min(2 * count, 200_000)), np.random.default_rng(number)
    x, y, z = (rng.choice(chair.points[chair.labels != 2], count) + rng.normal(0, 0.004, (count, 3))).T
    sin, cos = np.sin(number), np.cos(number)
    return Cloud(np.stack([cos * x + sin * z, sin * x - cos * z, y], 1))

write_cloud("medium.ply", scan(2, 100_000))
write_cloud("large.ply", scan(2, 10_000_000))
for number in range(1000):
    write_cloud(f"many/{number}.ply", scan(number, 2000))
"""


def measure(name, folder, *arguments):
    start = perf_counter()
    command = [sys.executable, "-m", "partlab", *arguments]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"partlab {' '.join(arguments)} failed")
    if name:
        print(f"| {name} | {perf_counter() - start:.2f} | {usage.ru_maxrss / 1e6:.2f} |", flush=True)


if __name__ == "__main__":
    complete = ("complete", str(Path(sys.argv[1]).resolve()), "--up", "z")
    with TemporaryDirectory() as folder:
        # A child inherits its parent's peak memory, so the parent must stay small.
        subprocess.run([sys.executable, "-c", MAKE_SCANS], cwd=folder, check=True)
        measure("", folder, *complete, "medium.ply", "-o", "warm.ply")
        print("| Command | Seconds | Peak GB |\n|---|---|---|")
        measure("`--help`", folder, "--help")
        measure("100,000 points", folder, *complete, "medium.ply", "-o", "out.ply")
        measure("10,000,000 points", folder, *complete, "large.ply", "-o", "out.ply")
        measure("1000 scans of 2000 points", folder, *complete, "many", "-o", "out")
