"""Scans as they come from a scanner: pose.py MODEL --scans DIR --rooms DIR [--split val]

--scans is as for furniture.py, with a cameras.json of each scan's camera position by name.
--rooms holds <category>/<split>/ of real chairs and tables with z up. They have train and test splits.
"""

import json
import warnings
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

import numpy as np

import partlab
from partlab.errors import UnclearUpError
from partlab.files import list_clouds
from partlab.metrics import unseen_scores
from partlab.shapes.frames import axis_vector

FLOOR_TOLERANCE = 0.02
WRONG_UP = np.cos(np.radians(20))


def scans_with_truth(root, split, pattern="*"):
    for path in sorted(root.glob(f"{pattern}/{split}/*.ply")):
        truth = partlab.read_points(path.parent.with_name(f"{split}_complete") / path.name)
        yield path.stem, partlab.read_points(path), truth


def unseen_f(new, truth, scan):
    return unseen_scores(new, truth, scan).get("unseen_f", np.nan)


def camera_frames(model, root, split):
    """OpenCV's frame: the camera at the origin, y down, and z towards the scan's middle. A refusal scores 0."""
    cameras = json.loads((root / "cameras.json").read_bytes())
    rows = []
    for name, scan, truth in scans_with_truth(root, split):
        ahead = scan.mean(0) - cameras[name]
        right = np.cross(ahead, [0, 1, 0])
        rotation = np.stack([axis / np.linalg.norm(axis) for axis in (right, np.cross(ahead, right), ahead)])
        [level] = model.complete(scan, up="y")
        try:
            [done] = model.complete((scan - cameras[name]) @ rotation.T)
            new = done.points[done.generated] @ rotation + cameras[name]
            error = np.degrees(np.arccos((axis_vector(done.up, "up") @ rotation[:, 1]).clip(-1, 1)))
        except UnclearUpError:
            new, error = scan[:0], np.nan
        rows.append((unseen_f(level.points[level.generated], truth, scan), unseen_f(new, truth, scan), error))
    level, tilted, errors = np.array(rows).T
    print(
        f"{len(rows)} scans: unseen F {np.nanmean(level):.3f} levelled, {np.nanmean(tilted):.3f} in the camera's frame "
        f"({np.nanmean(tilted) / np.nanmean(level):.1%}); median error {np.nanmedian(errors):.1f} degrees, "
        f"{(errors > 20).sum()} over 20, {np.isnan(errors).sum()} asked"
    )


def floors(model, root, split):
    """Chairs whose base is hidden, amid a ring of floor that has as many points as the chair."""
    rng = np.random.default_rng(0)
    gaps = {"seen": [], "given": []}
    for name, scan, truth in scans_with_truth(root, split, "chair"):
        if name.endswith("-cut"):
            height = truth[:, 1].min()
            angles, radii = rng.uniform(0, 2 * np.pi, len(scan)), rng.uniform(0.3**2, 0.8**2, len(scan)) ** 0.5
            floor = np.stack([radii * np.cos(angles), rng.normal(0, 0.002, len(scan)), radii * np.sin(angles)], 1)
            floor += [truth[:, 0].mean(), height, truth[:, 2].mean()]
            for way, cloud, options in (("seen", np.r_[scan, floor], {}), ("given", scan, {"floor": height})):
                try:
                    [done] = model.complete(cloud, **options)
                    gaps[way].append(np.r_[scan, done.points[done.generated]][:, 1].min() - height)
                except partlab.PartlabError:
                    gaps[way].append(np.inf)
    for way, found in gaps.items():
        standing = (np.abs(found) < FLOOR_TOLERANCE).sum()
        print(f"floor {way}: {standing} of {len(found)} end within {FLOOR_TOLERANCE}; the lowest at {min(found):.3f}")


def rooms(model, root, split):
    for category in ("chair", "table"):
        counts = Counter()
        for path in list_clouds(root / category / split):
            with warnings.catch_warnings(record=True, action="always", category=partlab.InputWarning) as caught:
                try:
                    [done] = model.complete(partlab.read_points(path))
                except UnclearUpError:
                    counts["asked for up"] += 1
                    continue
            doubted = any("added" not in str(warning.message) for warning in caught)
            upright = axis_vector(done.up, "up")[2] > WRONG_UP
            counts[f"{'upright' if upright else 'wrong up'}, {'warned' if doubted else 'silent'}"] += 1
        print(f"{counts.total()} real {category}s: {dict(sorted(counts.items()))}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--scans", type=Path)
    parser.add_argument("--rooms", type=Path)
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    warnings.simplefilter("ignore", partlab.InputWarning)
    model = partlab.load(args.model)
    if args.scans and model.pipeline.recognises:
        camera_frames(model, args.scans, args.split)
    if args.scans:
        floors(model, args.scans, args.split)
    if args.rooms:
        rooms(model, args.rooms, args.split)
