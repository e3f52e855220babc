"""Writing named meshes as OBJ or GLB."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from trimesh import Scene, Trimesh
from trimesh.exchange.obj import export_obj
from trimesh.transformations import translation_matrix

from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write

SIGNIFICANT_DIGITS = 9


def _obj(meshes: Mapping[str, Trimesh]) -> bytes:
    scene = Scene()
    for name, mesh in meshes.items():
        scene.add_geometry(mesh, node_name=name, geom_name=name)
    decimals = max(SIGNIFICANT_DIGITS - int(np.log10(scene.scale)), 3)
    return export_obj(scene, include_normals=False, digits=decimals, header=None).encode()


def _glb(meshes: Mapping[str, Trimesh]) -> bytes:
    """Its vertices are float32, so an object far from the origin keeps its position in its node."""
    scene = Scene()
    for name, mesh in meshes.items():
        centre = mesh.bounds.mean(0)
        offset = centre * (np.linalg.norm(centre) > 10 * mesh.scale)
        moved = mesh.copy().apply_translation(-offset)
        scene.add_geometry(moved, node_name=name, geom_name=name, transform=translation_matrix(offset))
    return scene.export(file_type="glb")


_ENCODERS = {".obj": _obj, ".glb": _glb}


def write_meshes(path: str | Path, meshes: Mapping[str, Trimesh]) -> None:
    """Write each mesh as an object of that name, with its vertex colours."""
    path = Path(path)
    if path.suffix.lower() not in _ENCODERS:
        raise PartlabError(f"{path}: cannot write a mesh as {path.suffix!r}; end the name in {', '.join(_ENCODERS)}")
    with atomic_write(path) as temporary:
        temporary.write_bytes(_ENCODERS[path.suffix.lower()](meshes))
