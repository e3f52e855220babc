"""A completion as named meshes: one surface for a cloud; for a mesh, its own triangles and each new part."""

from typing import TYPE_CHECKING

import numpy as np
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
# Fewer new points than this only touch a part up.
MIN_PART_POINTS = 16
VOTERS = 5


def _surface(answer: "Completion", given: Cloud, new: np.ndarray, only_new: bool) -> Trimesh:
    """Around the rows marked ``new``. The grid is turned with the object, so that flat sides come out flat."""
    rotation = orientation(answer.up, axis_name(answer.front))
    rest = (answer.labels >= 0) & ~new
    mesh = closed_surface(answer.points[rest] @ rotation.T, answer.points[new] @ rotation.T, only_new)
    vertices = mesh.vertices @ rotation
    colours = None if given.colours is None else given.colours[nearest_surface(answer, given, vertices)]
    return Trimesh(vertices, mesh.faces, vertex_colors=colours, process=False)


def _own_triangles(answer: "Completion", given: Cloud) -> Trimesh:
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


def named_meshes(answer: "Completion", given: Cloud) -> dict[str, Trimesh]:
    if not (answer.labels >= 0).any():
        raise PartlabError("nothing of the object is left to make a mesh of")
    if given.mesh is None:
        return {answer.category: _surface(answer, given, answer.generated, only_new=False)}
    meshes = {INPUT_NAME: _own_triangles(answer, given)}
    for label, name in enumerate(answer.part_names):
        part = answer.generated & (answer.labels == label)
        if part.sum() >= MIN_PART_POINTS:
            meshes[f"new_{'_'.join(name.split())}"] = _surface(answer, given, part, only_new=True)
    return {name: mesh for name, mesh in meshes.items() if len(mesh.faces)}
