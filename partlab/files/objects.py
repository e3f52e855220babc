"""Clouds and meshes that are already in memory: arrays, tensors, and the objects of Open3D and trimesh."""

import sys
from typing import Any

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud
from partlab.files.columns import COLOURS, NORMALS, XYZ, from_columns
from partlab.files.meshes import from_pieces, sample_surface


def _is_a(thing: object, module: str, name: str) -> bool:
    """Without importing the module: nothing can be of its classes until someone has."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def _open3d_class(thing: object) -> str | None:
    return next((kind.__name__ for kind in type(thing).__mro__ if kind.__module__.startswith("open3d.")), None)


def _from_open3d(geometry: Any) -> Cloud:
    kind = _open3d_class(geometry)
    if kind not in ("PointCloud", "TriangleMesh"):
        raise PartlabError(f"cannot take an Open3D {kind}; give a PointCloud or a TriangleMesh")
    if geometry.is_empty():
        raise PartlabError("it holds no points")
    geometry = geometry.to_legacy() if hasattr(geometry, "to_legacy") else geometry
    if kind == "PointCloud":
        fields = {XYZ: geometry.points, COLOURS: geometry.colors, NORMALS: geometry.normals}
    else:
        fields = {XYZ: geometry.vertices, COLOURS: geometry.vertex_colors}
    cloud = from_columns(
        column
        for names, values in fields.items()
        if len(values) == len(fields[XYZ])
        for column in zip(names, np.array(values).T, strict=True)
    )
    cloud.triangles = None if kind == "PointCloud" else np.array(geometry.triangles)
    return cloud


def _with_vertex_colours(piece: Any) -> Any:
    """A copy of a trimesh object, with its faces' colours or its texture moved to the vertices."""
    piece = piece.copy()
    if piece.visual and piece.visual.kind == "texture":
        colours = piece.visual.to_color().vertex_colors
        piece.visual = piece.visual.to_color()
        piece.visual.vertex_colors = np.broadcast_to(colours, (len(piece.vertices), 4))
    elif piece.visual and piece.visual.kind == "face":
        piece.visual.vertex_colors = np.array(piece.visual.vertex_colors)
    return piece


def _from_array(points: Any) -> Cloud:
    try:
        array = np.asarray(points.detach().cpu() if _is_a(points, "torch", "Tensor") else points, np.float64)
    except (TypeError, ValueError) as error:
        raise PartlabError(
            f"points must be (N, 3) numbers, or an Open3D or trimesh cloud or mesh, not this {type(points).__name__}; "
            "partlab.read_cloud reads a file"
        ) from error
    if array.ndim != 2 or array.shape[1] != 3:
        raise PartlabError(f"points must have shape (N, 3), not {array.shape}")
    return Cloud(array)


def as_cloud(thing: Any) -> Cloud:
    """What ``read_cloud`` would give, had the thing been a file. A mesh is sampled on its surface."""
    if isinstance(thing, Cloud):
        cloud = thing
    elif _open3d_class(thing):
        cloud = _from_open3d(thing)
    elif _is_a(thing, "trimesh", "Geometry"):
        pieces = thing.dump() if _is_a(thing, "trimesh", "Scene") else [thing]
        cloud = from_pieces([_with_vertex_colours(piece) for piece in pieces])
    else:
        cloud = _from_array(thing)
    cloud = sample_surface(cloud) if cloud.is_mesh else cloud
    if not np.isfinite(cloud.points).all():
        raise PartlabError("points must be finite; drop the rows that hold NaN or infinity")
    return cloud


def to_open3d(cloud: Cloud) -> Any:
    """An ``open3d.geometry.PointCloud``, with the colours if there are any."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        raise PartlabError(f"this needs Open3D ({error}); install partlab's `mesh` extra, and libGL") from error

    converted = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(cloud.points))
    if cloud.colours is not None:
        converted.colors = open3d.utility.Vector3dVector(cloud.colours / 255)
    return converted
