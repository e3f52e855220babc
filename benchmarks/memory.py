"""Peak memory of the commands whose needs could grow with a product of sizes: memory.py MODEL"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import measure

MAKE_CLOUDS = """
from partlab.files import Cloud, write_cloud
from partlab.shapes.furniture import generate

for number in range(20):
    chair = generate("chair", number, 300_000)
    write_cloud(f"scans/{number}.ply", Cloud(chair.points[chair.labels != 2][:100_000]))
write_cloud("truth/chair.ply", Cloud(generate("chair", 1, 8192).points))
write_cloud("equal/chair.ply", Cloud(generate("chair", 2, 8192).points))
write_cloud("unequal/chair.ply", Cloud(generate("chair", 2, 8000).points))
"""

if __name__ == "__main__":
    complete = ("complete", str(Path(sys.argv[1]).resolve()), "scans", "--up=y", "--prompt=legs")
    # The samples take 6 GB of disk.
    with TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", MAKE_CLOUDS], cwd=folder, check=True)
        for predicted in ("equal", "unequal"):
            measure("", folder, "score", predicted, "truth")
        print(measure("`score`, 8192 against 8192 points", folder, "score", "equal", "truth"))
        print(measure("`score`, 8000 against 8192 points", folder, "score", "unequal", "truth"))
        print(measure("20 files of 100,000 points, `--samples 100`", folder, *complete, "--samples=100", "-o", "out"))
