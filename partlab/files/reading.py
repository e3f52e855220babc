"""Choosing a reader by extension, and turning whatever goes wrong into one line."""

import logging
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from partlab.errors import PartlabError, name_some
from partlab.files import arrays, e57, gltf, las, meshes, obj, off, pcd, ply, text
from partlab.files.cloud import Cloud
from partlab.files.columns import parse_names

log = logging.getLogger(__name__)

MAX_CAUSE_LENGTH = 240
# The formats whose columns may lack names, and so take them from the user.
TABLE_READERS: dict[str, Callable[[Path, Sequence[str] | None], Cloud]] = {
    **dict.fromkeys((".xyz", ".xyzn", ".xyzrgb", ".pts", ".txt", ".csv", ".tsv", ".asc"), text.read),
    ".npy": arrays.read_npy,
    ".npz": arrays.read_npz,
}
_OTHER_READERS: dict[str, Callable[[Path], Cloud]] = {
    ".ply": ply.read,
    ".pcd": pcd.read,
    ".las": las.read,
    ".laz": las.read,
    ".e57": e57.read,
    ".obj": obj.read,
    ".off": off.read,
    ".stl": meshes.read_stl,
    ".glb": gltf.read,
    ".gltf": gltf.read,
}
READABLE = (*_OTHER_READERS, *TABLE_READERS)


def list_files(folder: Path, recursive: bool = False) -> list[Path]:
    """The files of a folder, without hidden ones."""
    paths = folder.rglob("*") if recursive else folder.iterdir()
    visible = (path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return sorted(path for path in visible if path.is_file())


def list_clouds(folder: Path, recursive: bool = False) -> list[Path]:
    """Those of :func:`list_files` that partlab can read."""
    return [path for path in list_files(folder, recursive) if path.suffix.lower() in READABLE]


def skipped_warning(folder: Path, unknown: Sequence[Path]) -> str:
    """What to say of the files of ``folder`` that partlab cannot read."""
    kinds = ", ".join(sorted({path.suffix.lower() or "no extension" for path in unknown}))
    names = name_some(path.relative_to(folder) for path in unknown)
    return f"{folder}: warning: skipped {names}, of no known format ({kinds})"


def warn_of_unknown_files(folder: Path, recursive: bool = False) -> None:
    """For readers of folders that pass over them. partlab's own records and pictures go unmentioned."""
    known = (*READABLE, ".json", ".png")
    if unknown := [path for path in list_files(folder, recursive) if path.suffix.lower() not in known]:
        log.warning("%s", skipped_warning(folder, unknown))


def _read(path: Path, columns: Sequence[str] | None) -> Cloud:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise PartlabError("no such file")
    if suffix not in READABLE:
        raise PartlabError(f"unknown format {path.suffix!r}; convert it to one of {' '.join(READABLE)}")
    if not path.stat().st_size:
        raise PartlabError("the file is empty")
    if suffix in TABLE_READERS:
        return TABLE_READERS[suffix](path, columns)
    if columns:
        raise PartlabError("it names its own columns; --columns is for text and NumPy files")
    return _OTHER_READERS[suffix](path)


def _cause(error: Exception) -> str:
    said = " ".join(str(error).split())
    if isinstance(error, PartlabError):
        return said[: 2 * MAX_CAUSE_LENGTH]
    if isinstance(error, PermissionError):
        return f"it cannot be opened ({error.strerror})"
    return f"it is damaged or cut off ({said[:MAX_CAUSE_LENGTH]}); export it again"


def read_cloud(path: str | Path, surface: bool = True, columns: str | Sequence[str] | None = None) -> Cloud:
    """Read a file's finite points with their colours, labels and other columns.

    A mesh is sampled on its surface, the same way every time; without ``surface`` it gives its vertices.

    Args:
        columns: Names for the first columns of a text or NumPy file, as in ``"id,x,y,z"``.

    Raises:
        PartlabError: One line that names the file and what is wrong with it.
    """
    path = Path(path).expanduser()
    names = None if columns is None else parse_names(columns)
    try:
        with warnings.catch_warnings(action="ignore"):
            cloud = _read(path, names)
            if surface and cloud.is_mesh:
                cloud = meshes.sample_surface(cloud)
        if not np.isfinite(cloud.points).all():
            finite = np.isfinite(cloud.points).all(1)
            cloud = cloud[finite]
            cloud.dropped = int((~finite).sum())
        if not len(cloud.points):
            raise PartlabError("it holds no finite points")
    except Exception as error:
        # The libraries behind these formats fail on damaged files with every kind of exception.
        raise PartlabError(f"{path}: {_cause(error)}") from error
    return cloud


def read_points(path: str | Path, columns: str | Sequence[str] | None = None) -> np.ndarray:
    """The (N, 3) float64 points of :func:`read_cloud`."""
    return read_cloud(path, columns=columns).points
