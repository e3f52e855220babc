"""Generated chairs, tables and lamps in PCN's layout, for trying the supervised recipes: pairs.py FOLDER"""

import json
import sys
from math import tau
from pathlib import Path

import torch

from partlab.data import sensor
from partlab.files import Cloud, write_cloud
from partlab.shapes.furniture import generate

SYNSETS = {"chair": "03001627", "table": "04379243", "lamp": "03636649"}
COUNTS = {"train": 300, "val": 20, "test": 50}
VIEWS = 8


def write_shape(root, split, synset, shape):
    """PCN's shapes face +x and have a diagonal of about 1, and a scan has one or two thousand points."""
    points = torch.tensor(shape.points)[None]
    stored = shape.points[:, [2, 1, 0]] * [0.5, 0.5, -0.5]
    write_cloud(root / f"{split}/complete/{synset}/{shape.id}.pcd", Cloud(stored))
    rng = sensor.case_random(shape.id)
    for view in range(VIEWS if split == "train" else 1):
        everything = torch.ones(points.shape[:2], dtype=torch.bool)
        seen = sensor.visible(points, everything, rng.uniform(0, tau, 1), rng.uniform(-0.5, 1, 1))[0].numpy()
        scan = stored[seen][: int(rng.uniform(1000, 2000))]
        write_cloud(root / f"{split}/partial/{synset}/{shape.id}/{view:02}.pcd", Cloud(scan))


if __name__ == "__main__":
    root = Path(sys.argv[1])
    listing = [{"taxonomy_id": synset, "taxonomy_name": name} for name, synset in SYNSETS.items()]
    for kind in listing:
        for offset, (split, count) in enumerate(COUNTS.items()):
            shapes = [generate(kind["taxonomy_name"], 3 * number + offset, 16384) for number in range(count)]
            kind[split] = [shape.id for shape in shapes]
            for shape in shapes:
                write_shape(root, split, kind["taxonomy_id"], shape)
    (root / "PCN.json").write_text(json.dumps(listing))
