"""Wavefront OBJ, brought into the one spelling that trimesh reads correctly."""

import io
import re
from pathlib import Path

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud
from partlab.files.columns import COLOURS, NORMALS, XYZ, from_columns
from partlab.files.meshes import from_pieces, load_pieces, mesh_bytes


def _absolute_indices(text: str) -> str:
    """A negative index counts back from the vertices so far, where trimesh counts from the file's last."""
    vertices = 0
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if line.startswith("v "):
            vertices += 1
        elif line.startswith("f "):
            given = [int(corner.partition("/")[0]) for corner in line.split()[1:]]
            if min(given) < -vertices:
                raise PartlabError("a face names a vertex that it does not have; export it again")
            lines[number] = " ".join(["f", *(str(index + vertices + 1 if index < 0 else index) for index in given)])
    return "\n".join(lines)


def _read_points(data: bytes) -> Cloud:
    from trimesh.exchange.obj import load_obj

    loaded = load_obj(io.BytesIO(data), skip_materials=True)
    if "vertices" not in loaded:
        raise PartlabError("it holds no points")
    fields = {"vertices": XYZ, "vertex_colors": COLOURS, "vertex_normals": NORMALS}
    return from_columns(
        column
        for field, names in fields.items()
        if np.shape(loaded.get(field, ())) == loaded["vertices"].shape
        for column in zip(names, loaded[field].T, strict=True)
    )


def read(path: Path) -> Cloud:
    with io.TextIOWrapper(io.BytesIO(mesh_bytes(path)), encoding="utf-8-sig", errors="replace") as file:
        text = "\n" + file.read().replace("\t", " ")
    text = re.sub(r"\n  *", "\n", re.sub(r"#.*", "", text).replace("\\\n", " "))
    if "\nf " not in text:
        return _read_points(text.encode())
    if text.find("-", text.find("\nf ")) > 0 and re.search(r"\nf [^\n-]*-", text):
        text = _absolute_indices(text)
    return from_pieces(load_pieces(text.encode(), "obj"))
