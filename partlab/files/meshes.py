"""OBJ, OFF, STL and GLB through trimesh, and sampling any mesh's surface."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count, truncated

SURFACE_POINTS = 16384
MAX_BYTES = 2 * 2**30


def _check_whole(data: bytes, kind: str) -> None:
    """trimesh takes what it can from a cut-off OFF or STL."""
    if kind == "off":
        lines = [line for line in re.sub(rb"#.*", b"", data).partition(b"OFF")[2].splitlines() if line.strip()]
        vertices, faces = map(int, lines[0].split()[:2])
        check_count(vertices)
        if len(lines) - 1 < vertices + faces:
            raise truncated(vertices + faces, len(lines) - 1, "vertices and faces")
    elif kind == "stl" and b"endsolid" not in data[-1024:].lower():
        faces = int.from_bytes(data[80:84], "little")
        if len(data) < 84 + 50 * faces or not faces:
            raise PartlabError("it ends before its last triangle, so it is cut off; export it again")


def read(path: Path) -> Cloud:
    import trimesh

    if path.stat().st_size > MAX_BYTES:
        raise PartlabError(f"a mesh may have {MAX_BYTES // 2**30} GiB at most; simplify it, or export it as PLY")
    data = path.read_bytes()
    kind = path.suffix[1:].lower()
    _check_whole(data, kind)
    # Given bytes, not a path, trimesh cannot follow the file's references to other files.
    scene = trimesh.load_scene(io.BytesIO(data), kind, process=False, skip_materials=True, maintain_order=True)
    pieces = [piece for piece in scene.dump() if isinstance(piece, trimesh.Trimesh | trimesh.PointCloud)]
    if not pieces:
        raise PartlabError("it holds no points")
    starts = np.cumsum([0, *(len(piece.vertices) for piece in pieces)])
    faces = [
        piece.faces + start for piece, start in zip(pieces, starts, strict=False) if isinstance(piece, trimesh.Trimesh)
    ]
    cloud = Cloud(
        np.concatenate([piece.vertices for piece in pieces]), triangles=np.concatenate(faces) if faces else None
    )
    visuals: list[Any] = [piece.visual for piece in pieces]
    colours = [visual.vertex_colors for visual in visuals if visual is not None and visual.kind == "vertex"]
    if sum(map(len, colours)) == len(cloud.points):
        cloud.colours = np.concatenate(colours)[:, :3]
    return cloud


def sample_triangles(corners: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """``count`` random (triangle, barycentric weights) on (F, 3, 3) ``corners``, uniform by area."""
    areas = np.nan_to_num(
        np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1), posinf=0
    )
    if not areas.any():
        raise PartlabError("its faces have no area")
    chosen = rng.permutation(np.repeat(np.arange(len(areas)), rng.multinomial(count, areas / areas.sum())))
    return chosen, rng.dirichlet(np.ones(3), count)


def sample_surface(mesh: Cloud) -> Cloud:
    assert mesh.triangles is not None
    if mesh.triangles.min() < 0 or mesh.triangles.max() >= len(mesh.points):
        raise PartlabError("a face names a vertex that it does not have; export it again")
    chosen, weights = sample_triangles(mesh.points[mesh.triangles], SURFACE_POINTS, np.random.default_rng(0))
    corners = mesh.triangles[chosen]
    cloud = mesh[corners[np.arange(len(corners)), weights.argmax(1)]]
    cloud.points = np.einsum("nc,ncd->nd", weights, mesh.points[corners])
    return cloud
