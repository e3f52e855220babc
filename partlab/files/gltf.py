"""glTF, as ``.gltf`` or ``.glb``, through trimesh."""

import io
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count, truncated
from partlab.files.meshes import from_pieces, mesh_bytes

_COMPRESSIONS = {
    "KHR_draco_mesh_compression": "Draco",
    "EXT_meshopt_compression": "meshopt",
    "KHR_meshopt_compression": "meshopt",
}
_COMPONENTS = {5120: np.int8, 5121: np.uint8, 5122: np.int16, 5123: np.uint16}
# A triangle has three indices, and a mesh about two triangles a vertex.
_INDICES_PER_VERTEX = 6


def _binary_tree(data: bytes) -> dict[str, Any]:
    magic, _, length, tree_length = struct.unpack_from("<4sIII", data)
    if magic != b"glTF":
        raise PartlabError("it does not start with 'glTF'; check its extension")
    if len(data) < length:
        raise truncated(length, len(data), "bytes")
    return json.loads(data[20 : 20 + tree_length])


def _buffers(tree: dict[str, Any], folder: Path) -> dict[str, bytes]:
    """The other files that hold its numbers. It may not reach outside its folder."""
    buffers = {}
    for uri in (buffer["uri"] for buffer in tree.get("buffers", ()) if "uri" in buffer):
        if uri.startswith("data:"):
            continue
        name = Path(unquote(uri))
        if name.anchor or ".." in name.parts or not (folder / name).is_file():
            raise PartlabError(f"its buffer {uri} is not in its folder; copy it there, or export one GLB")
        buffers[uri] = mesh_bytes(folder / name)
    return buffers


def _normalised_types(tree: dict[str, Any]) -> set[type]:
    """The integer types in which positions stand for fractions of that type's largest value."""
    primitives = [primitive for mesh in tree.get("meshes", ()) for primitive in mesh["primitives"]]
    positions = [tree["accessors"][primitive["attributes"]["POSITION"]] for primitive in primitives]
    if any("sparse" in accessor for accessor in positions):
        raise PartlabError("its positions are in a sparse accessor; export it without those")
    kinds = {(accessor["componentType"], accessor.get("normalized", False)) for accessor in positions}
    if len({component for component, _ in kinds}) < len(kinds):
        raise PartlabError("its meshes are quantised in different ways; export it without quantisation")
    return {_COMPONENTS[component] for component, normalised in kinds if normalised}


def read(path: Path) -> Cloud:
    import trimesh
    from trimesh.exchange.gltf import load_glb, load_gltf

    data = mesh_bytes(path)
    binary = path.suffix.lower() == ".glb"
    tree = _binary_tree(data) if binary else json.loads(data)
    for extension in tree.get("extensionsRequired", ()):
        if extension in _COMPRESSIONS:
            raise PartlabError(f"it is compressed with {_COMPRESSIONS[extension]}; export it without compression")
    for accessor in tree.get("accessors", ()):
        check_count(accessor["count"] // (_INDICES_PER_VERTEX if accessor["type"] == "SCALAR" else 1))
    normalised = _normalised_types(tree)
    load = load_glb if binary else load_gltf
    scene = load(io.BytesIO(data), _buffers(tree, path.parent), skip_materials=True, process=False)
    # trimesh leaves normalised integers as they are stored.
    for piece in scene["geometry"].values():
        if (stored := piece["vertices"]).dtype.type in normalised:
            piece["vertices"] = np.maximum(stored / np.iinfo(stored.dtype).max, -1)
        if (stored := piece.get("vertex_colors")) is not None and stored.dtype == np.uint16:
            piece["vertex_colors"] = stored / np.iinfo(stored.dtype).max
    return from_pieces(trimesh.load_scene(scene).dump())
