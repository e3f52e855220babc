"""OFF. trimesh's reader passes over colours and normals, and takes what it can from a cut-off file."""

import re
from pathlib import Path

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count, truncated
from partlab.files.columns import COLOURS, NORMALS, XYZ, from_columns
from partlab.files.meshes import mesh_bytes


def read(path: Path) -> Cloud:
    from trimesh.geometry import triangulate_quads

    prefix, _, body = re.sub(rb"#.*", b"", mesh_bytes(path)).partition(b"OFF")
    lines = [line for line in body.splitlines() if line.strip()]
    if not lines:
        raise PartlabError("it does not start with 'OFF' and its counts; check its extension")
    vertices, faces = map(int, lines[0].split()[:2])
    check_count(vertices)
    if len(lines) - 1 < vertices + faces:
        raise truncated(vertices + faces, len(lines) - 1, "vertices and faces")
    # Letters before the keyword say what follows each vertex's coordinates.
    names = [*XYZ, *NORMALS * (b"N" in prefix), *COLOURS * (b"C" in prefix)]
    names = names[: len(lines[1].split())]
    table = np.loadtxt(lines[1 : vertices + 1], usecols=range(len(names)), ndmin=2, encoding="latin-1")
    cloud = from_columns(zip(names, table.T, strict=True))
    if faces:
        rows = [line.split() for line in lines[vertices + 1 : vertices + faces + 1]]
        if any(len(row) <= int(row[0]) for row in rows):
            raise PartlabError("a face has fewer corners than it announces, so it is cut off; export it again")
        cloud.triangles = triangulate_quads([list(map(int, row[1 : int(row[0]) + 1])) for row in rows])
    return cloud
