"""Scan a mesh from one side, without its lowest third, as examples/scan.ply was made: example_scan.py MESH OUT"""

import sys

import numpy as np
import torch

from partlab.data.depth_camera import look, point_spacing
from partlab.files import Cloud, read_points, write_cloud
from partlab.shapes.frames import to_unit_sphere

HEIGHT = 0.9
NOISE = 0.002
COUNT = 3000

if __name__ == "__main__":
    shape = torch.from_numpy(to_unit_sphere(read_points(sys.argv[1]))).float()[None]
    spacing = point_spacing(shape, torch.tensor([shape.shape[1]]))
    seen = look(shape, spacing, torch.tensor([0.9]), torch.tensor([0.45]), torch.tensor([4.0]), 1.5).seen[0]
    points = shape[0].numpy()
    points = (points - [0, points[:, 1].min(), 0]) * HEIGHT / np.ptp(points[:, 1])
    scan = points[seen.numpy() & (points[:, 1] > HEIGHT / 3)][:COUNT]
    write_cloud(sys.argv[2], Cloud(scan + np.random.default_rng(0).normal(0, NOISE, scan.shape)))
