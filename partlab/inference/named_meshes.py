"""A completion as named meshes: one surface for a cloud; for a mesh, its own triangles and each new part."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from trimesh import Trimesh

from partlab.errors import PartlabError
from partlab.files import Cloud
from partlab.inference.columns import nearest_surface
from partlab.inference.meshing import closed_surface
from partlab.shapes.frames import axis_name, orientation

if TYPE_CHECKING:
    from partlab.inference.records import Completion

INPUT_NAME = "input"
# A cluster of new points only touches the input up unless this many lie so far from it, in diagonals.
MIN_FAR_POINTS = 8
FAR = 0.03
CLUSTER_CELL = 0.015
VOTERS = 5


def _surface(answer: Completion, given: Cloud, new: np.ndarray, only_new: bool) -> Trimesh:
    """Around the rows marked ``new``. The grid is turned with the object, so that flat sides come out flat."""
    rotation = orientation(answer.up, axis_name(answer.front))
    rest = (answer.labels >= 0) & ~new
    mesh = closed_surface(answer.points[rest] @ rotation.T, answer.points[new] @ rotation.T, only_new)
    vertices = mesh.vertices @ rotation
    colours = None if given.colours is None else given.colours[nearest_surface(answer, given, vertices)]
    return Trimesh(vertices, mesh.faces, vertex_colors=colours, process=False)


def _own_triangles(answer: Completion, given: Cloud) -> Trimesh:
    """The input mesh, without the triangles that mostly lie in a replaced part."""
    own = given.mesh
    assert own is not None and own.triangles is not None
    triangles = own.triangles[np.isfinite(own.points).all(1)[own.triangles].all(1)]
    if not answer.kept.all():
        _, rows = KDTree(given.points).query(own.points[triangles].mean(1), VOTERS)
        triangles = triangles[answer.kept[rows].mean(1) > 0.5]
    mesh = Trimesh(own.points, triangles, vertex_colors=own.colours, process=False)
    mesh.remove_unreferenced_vertices()
    return mesh


def _new_part(answer: Completion, label: int) -> np.ndarray:
    """A mask of a part's new points, without the touch-ups that would blemish a clean surface."""
    part = answer.generated & (answer.labels == label)
    if not part.any():
        return part
    points = answer.points[part]
    diagonal = np.linalg.norm(np.ptp(answer.points[answer.labels >= 0], axis=0))
    cells = ((points - points.min(0)) / (CLUSTER_CELL * diagonal)).astype(int)
    grid = np.zeros(cells.max(0) + 1, bool)
    grid[*cells.T] = True
    clusters = ndimage.label(grid, np.ones((3, 3, 3)))[0][*cells.T]
    distances, _ = KDTree(answer.points[~answer.generated]).query(points, distance_upper_bound=FAR * diagonal)
    part[part] = np.bincount(clusters, np.isinf(distances))[clusters] >= MIN_FAR_POINTS
    return part


def named_meshes(answer: Completion, given: Cloud) -> dict[str, Trimesh]:
    if not (answer.labels >= 0).any():
        raise PartlabError("nothing of the object is left to make a mesh of")
    if given.mesh is None:
        return {answer.category: _surface(answer, given, answer.generated, only_new=False)}
    meshes = {INPUT_NAME: _own_triangles(answer, given)}
    for label, name in enumerate(answer.part_names):
        if (part := _new_part(answer, label)).any():
            meshes[f"new_{'_'.join(name.split())}"] = _surface(answer, given, part, only_new=True)
    return {name: mesh for name, mesh in meshes.items() if len(mesh.faces)}
