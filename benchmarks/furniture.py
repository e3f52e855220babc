"""The accuracy of a model's default answers: furniture.py MODEL SCANS [--split val]

SCANS holds <category>/<split>/ and <category>/<split>_complete/, with y up.
"""

import warnings
from argparse import ArgumentParser
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

import partlab
from partlab.files import list_clouds
from partlab.metrics import is_spoiled, unseen_scores
from partlab.metrics.unseen import UNSEEN_TOLERANCE

CONFIDENCES = (0, 0.5, 0.6, 0.7, 0.8, 1.01)


def measure(model, root, split):
    """Each scan's scores by group, and the confidence and rightness of its new points away from the scan."""
    groups = defaultdict(lambda: defaultdict(list))
    points = []
    for folder in sorted(root.glob(f"*/{split}")):
        category = folder.parent.name
        for path in list_clouds(folder):
            scan = partlab.read_points(path)
            truth = partlab.read_points(folder.with_name(f"{split}_complete") / path.name)
            [done], [whole] = (model.complete(cloud, up="y") for cloud in (scan, truth))
            new = done.points[done.generated]
            scores = unseen_scores(new, truth, scan)
            scores |= {"spoiled": is_spoiled(whole.points, truth), "recognised": done.category == category}
            for group in (category if category in ("chair", "table") else "the rest", f"({category})"):
                for name, score in scores.items():
                    groups[group][name].append(score)
            if done.confidence is not None:
                unseen = KDTree(scan).query(new)[0] > UNSEEN_TOLERANCE
                right = KDTree(truth).query(new)[0] < UNSEEN_TOLERANCE
                points.append(np.stack([done.confidence[done.generated], right], 1)[unseen])
    return groups, np.concatenate([np.empty((0, 2)), *points])


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("scans", type=Path, help="whose complete shapes have a box diagonal of 1")
    parser.add_argument("--split", default="test")
    args = parser.parse_args()
    warnings.simplefilter("ignore", partlab.InputWarning)
    groups, points = measure(partlab.load(args.model), args.scans, args.split)
    for group, scores in sorted(groups.items(), reverse=True):
        means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in scores.items())
        print(f"{group}, {len(scores['spoiled'])} scans: {means}")
    for low, high in pairwise(CONFIDENCES):
        if (rows := (points[:, 0] >= low) & (points[:, 0] < high)).any():
            print(f"confidence from {low}: {rows.mean():.0%} of the points, {points[rows, 1].mean():.1%} right")
