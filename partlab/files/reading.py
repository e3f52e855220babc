"""Choosing a reader by extension, and turning whatever goes wrong into one line."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from partlab.errors import PartlabError
from partlab.files import meshes, pcd, ply, text
from partlab.files.cloud import Cloud, check_count, from_columns, from_records, name_columns, truncated

# Says which parts a folder's labels mean, and what made them.
LABELS_RECORD = "labels.json"
LAS_POINTS_AT_ONCE = 1_000_000


def _read_npy(path: Path) -> Cloud:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise PartlabError(f"it is cut off, or not a plain NumPy array ({error})") from error
    if array.dtype.names:
        check_count(array.size)
        return from_records(array.reshape(-1))
    if array.ndim == 2 and array.shape[0] == 3 < array.shape[1] // 4:
        array = array.T
    if array.ndim not in (2, 3) or array.shape[-1] < 3 or array.dtype.kind not in "fiu":
        raise PartlabError(f"it holds {array.dtype} of shape {array.shape}, not (N, 3) numbers")
    if array.ndim == 3 and len(array) > 1:
        raise PartlabError(f"its shape is {array.shape}; save one (N, 3) cloud per file")
    check_count(array.shape[-2])
    return from_columns(name_columns(array.reshape(array.shape[-2:])))


def _read_las(path: Path) -> Cloud:
    import laspy

    with laspy.open(path) as file:
        count = file.header.point_count
        check_count(count)
        names = [
            "x",
            "y",
            "z",
            *(["red", "green", "blue"] if "red" in file.header.point_format.dimension_names else []),
        ]
        chunks = [
            [np.array(getattr(chunk, name)) for name in names] for chunk in file.chunk_iterator(LAS_POINTS_AT_ONCE)
        ]
    if (found := sum(len(chunk[0]) for chunk in chunks)) < count or not found:
        raise truncated(count, found) if count else PartlabError("it holds no points")
    return from_columns(
        {name: np.concatenate(parts) for name, parts in zip(names, zip(*chunks, strict=True), strict=True)}
    )


READERS: dict[str, Callable[[Path], Cloud]] = {
    ".ply": ply.read,
    ".pcd": pcd.read,
    ".npy": _read_npy,
    **dict.fromkeys((".xyz", ".pts", ".txt", ".csv", ".tsv", ".asc"), text.read),
    **dict.fromkeys((".las", ".laz"), _read_las),
    **dict.fromkeys((".obj", ".off", ".stl", ".glb"), meshes.read),
}


def list_clouds(folder: Path, recursive: bool = False) -> list[Path]:
    """The files of a folder that partlab can read, without hidden ones."""
    paths = folder.rglob("*") if recursive else folder.iterdir()
    visible = (path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return sorted(path for path in visible if path.suffix.lower() in READERS and path.is_file())


def read_cloud(path: str | Path, surface: bool = True) -> Cloud:
    """Read a file's finite points with their colours and labels.

    A mesh is sampled on its surface, the same way every time; without ``surface`` it gives its vertices.

    Raises:
        PartlabError: One line that names the file and what is wrong with it.
    """
    path = Path(path).expanduser()
    try:
        if not path.is_file():
            raise PartlabError("no such file")
        if path.suffix.lower() not in READERS:
            raise PartlabError(f"unknown format {path.suffix!r}; convert it to one of {' '.join(READERS)}")
        if not path.stat().st_size:
            raise PartlabError("the file is empty")
        with warnings.catch_warnings(action="ignore"):
            cloud = READERS[path.suffix.lower()](path)
            if surface and cloud.triangles is not None and len(cloud.triangles):
                cloud = meshes.sample_surface(cloud)
        if not np.isfinite(cloud.points).all():
            finite = np.isfinite(cloud.points).all(1)
            cloud = cloud[finite]
            cloud.dropped = int((~finite).sum())
        if not len(cloud.points):
            raise PartlabError("it holds no finite points")
    except Exception as error:
        # The libraries behind these formats fail on damaged files with every kind of exception.
        cause = " ".join(str(error).split())[:240]
        known = isinstance(error, PartlabError)
        raise PartlabError(
            f"{path}: {cause if known else f'it is damaged or cut off ({cause}); export it again'}"
        ) from error
    return cloud


def read_points(path: str | Path) -> np.ndarray:
    """The (N, 3) float64 points of :func:`read_cloud`."""
    return read_cloud(path).points
