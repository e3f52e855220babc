"""How closed and how close the shipped model's meshes of scans are, once written and read back."""

import json
import tempfile
import time
import warnings
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial import KDTree

import partlab
from partlab.files.mesh_writing import write_meshes

NEAR = 0.015


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("scans", nargs="+", type=Path)
    parser.add_argument("--up", default="auto")
    parser.add_argument("--ups", type=Path, help="JSON with an up vector for some of the files' stems")
    args = parser.parse_args()
    ups = json.loads(args.ups.read_text()) if args.ups else {}
    warnings.simplefilter("ignore", partlab.InputWarning)
    model = partlab.load("furniture")
    for path in args.scans:
        scan = partlab.read_points(path)
        [done] = model.complete(scan, up=ups.get(path.stem, args.up))
        start = time.process_time()
        meshes = done.meshes()
        seconds = time.process_time() - start
        with tempfile.TemporaryDirectory() as folder:
            write_meshes(written := Path(folder) / "mesh.obj", meshes)
            mesh = trimesh.load_mesh(written)
        # These points lie on the mesh, so the share is a lower bound.
        distances, _ = KDTree(np.concatenate([mesh.vertices, mesh.triangles_center])).query(scan)
        near = (distances < NEAR * np.linalg.norm(np.ptp(scan, axis=0))).mean()
        print(
            f"{path.stem:28} closed {mesh.is_volume}  pieces {mesh.body_count}  near {near:.1%}  "
            f"triangles {len(mesh.faces):,}  {seconds:.2f} s"
        )


if __name__ == "__main__":
    main()
