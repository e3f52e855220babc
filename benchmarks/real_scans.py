"""A model on real sensors' scans: real_scans.py MODEL [--frames DIR] [--rooms DIR --split val]

--frames holds <category>/test/, <category>/test_complete/ and up.json, which gives each scan's up vector by name.
--rooms holds <category>/<split>/ of scans in metres, with their floor at z = 0 and no truth. Its chairs get the scan
benchmark's cut-out test.
"""

import json
import warnings
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import torch

import partlab
from partlab import ops
from partlab.data import ScanData
from partlab.data.sources import Source
from partlab.files import list_clouds
from partlab.protocols import Evaluation, PipelineMethod
from partlab.protocols.benchmarks import ScanCompletion
from partlab.shapes.frames import axis_vector

SCORED_POINTS = 16384
FLOOR_TOLERANCE = 0.2


def cd_l1_half(cloud, truth):
    """Times 100, between farthest points of each, in the files' own units."""
    clouds = [torch.from_numpy(points).float()[None] for points in (cloud, truth)]
    spread = [ops.gather(points, ops.farthest_points(points, SCORED_POINTS)) for points in clouds]
    return 50 * float(ops.chamfer(*spread, squared=False))


def frames(model, root):
    for name, up in json.loads((root / "up.json").read_bytes()).items():
        [path] = root.glob(f"*/test/{name}.*")
        scan = partlab.read_points(path)
        truth = partlab.read_points(path.parent.with_name("test_complete") / path.name)
        [done] = model.complete(scan, up=up)
        try:
            found = axis_vector(model.complete(scan)[0].up, "up") @ up / np.linalg.norm(up)
            levelled = f"levels it within {np.degrees(np.arccos(found.clip(-1, 1))):.0f} degrees"
        except partlab.PartlabError:
            levelled = "asks for its up"
        scores = f"{cd_l1_half(scan, truth):.2f} -> {cd_l1_half(done.points, truth):.2f}"
        print(f"{name} ({done.category}): CD-L1 half {scores}; without a hint it {levelled}", flush=True)


def rooms(model, root, split):
    protocol = ScanCompletion.of(ScanData(Source(str(root), up="z"), builtin_shapes=8), split)
    means = Evaluation(protocol).run(PipelineMethod(model.pipeline)).means
    print(len(protocol.cases), "scans:", {name: round(100 * mean, 2) for name, mean in means.items()})


def feet(model, root, split):
    """How many end on their floor, where they stood and moved to the origin."""
    for category in ("chair", "table"):
        scans = [partlab.read_points(path) for path in list_clouds(root / category / split)]
        for name, share in (("as cut", 0), ("centred", 1)):
            shifts = [share * scan.mean(0) for scan in scans]
            pairs = zip(scans, shifts, strict=True)
            lowest = [(model.complete(scan - shift, up="z")[0].points + shift)[:, 2].min() for scan, shift in pairs]
            print(f"{category}, {name}: {(np.abs(lowest) < FLOOR_TOLERANCE).sum()} of {len(scans)} end on the floor")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--frames", type=Path)
    parser.add_argument("--rooms", type=Path)
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    warnings.simplefilter("ignore", partlab.InputWarning)
    model = partlab.load(args.model)
    if args.frames:
        frames(model, args.frames)
    if args.rooms:
        rooms(model, args.rooms, args.split)
        feet(model, args.rooms, args.split)
