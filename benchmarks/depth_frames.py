"""Make a target for adaptation from meshes: ``depth_frames.py MESHES... -o TARGET/train``.

The frames come from a pinhole camera, which differs from the sensor that the scan stages simulate on their source.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from partlab.data.depth_camera import look, point_spacing
from partlab.files import Cloud, read_points, write_cloud
from partlab.shapes.frames import to_unit_sphere, turn

VIEWS = 8
POINTS = 3000
ELEVATIONS = (0.2, 0.7)
DISTANCE = 4.0
NOISE = 0.004
HIDDEN_HEIGHT = 0.35


def frames(mesh: Path, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Views of a y-up mesh at any heading. Every second one lacks the base."""
    shape = torch.from_numpy(to_unit_sphere(rng.permutation(read_points(mesh)))).float()[None]
    spacing = point_spacing(shape, torch.tensor([shape.shape[1]]))
    heights = shape[0, :, 1]
    above_base = heights > heights.min().lerp(heights.max(), HIDDEN_HEIGHT)
    for view in range(VIEWS):
        azimuth, heading = torch.tensor(rng.uniform(0, 2 * np.pi, (2, 1))).float()
        elevation = torch.tensor([rng.uniform(*ELEVATIONS)]).float()
        seen = look(shape, spacing, azimuth, elevation, torch.tensor([DISTANCE]), 1.5).seen[0]
        points = turn(shape, heading)[0, seen & above_base if view % 2 else seen][:POINTS].numpy()
        yield points + rng.normal(0, NOISE, points.shape)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for mesh in sorted(args.meshes):
        for view, points in enumerate(frames(mesh, rng)):
            write_cloud(args.output / f"{mesh.stem}-{view}.ply", Cloud(points))
