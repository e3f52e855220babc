"""Meshes as trimesh loads them, and sampling any mesh's surface."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud

SURFACE_POINTS = 16384
MAX_MESH_BYTES = 2 * 2**30


def mesh_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_MESH_BYTES:
        raise PartlabError(f"a mesh may have {MAX_MESH_BYTES // 2**30} GiB at most; simplify it, or export it as PLY")
    return path.read_bytes()


def load_pieces(data: bytes, kind: str) -> list[Any]:
    import trimesh

    # Given bytes, not a path, trimesh cannot follow the file's references to other files.
    return trimesh.load_scene(io.BytesIO(data), kind, process=False, skip_materials=True, maintain_order=True).dump()


def _join(pieces: Sequence[Any]) -> Cloud:
    cloud = Cloud(np.concatenate([piece.vertices for piece in pieces]))
    colours = [piece.visual.vertex_colors for piece in pieces if piece.visual and piece.visual.kind == "vertex"]
    if sum(map(len, colours)) == len(cloud.points):
        cloud.colours = np.concatenate(colours)[:, :3]
    return cloud


def from_pieces(pieces: Sequence[Any]) -> Cloud:
    """A scene's meshes as one, or its clouds as one if they have more points, as beside markers for the cameras."""
    import trimesh

    meshes = [piece for piece in pieces if isinstance(piece, trimesh.Trimesh)]
    clouds = [piece for piece in pieces if isinstance(piece, trimesh.PointCloud)]
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    loose_points = sum(len(cloud.vertices) for cloud in clouds)
    if not loose_points and not starts[-1]:
        raise PartlabError("it holds no points")
    if loose_points > starts[-1]:
        cloud = _join(clouds)
        cloud.unread += ["the meshes beside its point cloud"] if meshes else []
        return cloud
    cloud = _join(meshes)
    cloud.unread += ["the points beside its mesh"] if clouds else []
    cloud.triangles = np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)])
    return cloud


def read_stl(path: Path) -> Cloud:
    data = mesh_bytes(path)
    # trimesh takes what it can from a cut-off file.
    if b"endsolid" not in data[-1024:].lower():
        faces = int.from_bytes(data[80:84], "little")
        if len(data) < 84 + 50 * faces or not faces:
            raise PartlabError("it ends before its last triangle, so it is cut off; export it again")
    return from_pieces(load_pieces(data, "stl"))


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
    cloud.mesh = Cloud(mesh.points, mesh.colours, triangles=mesh.triangles)
    return cloud
