"""Writing clouds as PLY, PCD, XYZ or NPY, and meshes through Open3D."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from partlab.errors import PartlabError
from partlab.files.atomic import atomic_write
from partlab.files.cloud import Cloud
from partlab.files.ply import TYPES

ROWS_AT_ONCE = 2**18
MESHED_POINTS = 20_000
ALPHA_SPACINGS = 1.5
Columns = dict[str, np.ndarray]


def _chunks(columns: Columns) -> Iterator[list[np.ndarray]]:
    for start in range(0, len(columns["x"]), ROWS_AT_ONCE):
        yield [column[start : start + ROWS_AT_ONCE] for column in columns.values()]


def _write_records(file: BinaryIO, header: list[str], columns: Columns) -> None:
    file.write("".join(f"{line}\n" for line in header).encode())
    dtype = [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()]
    for chunk in _chunks(columns):
        file.write(np.rec.fromarrays(chunk, dtype=dtype).tobytes())


def _write_ply(file: BinaryIO, columns: Columns) -> None:
    names = {code: name for name, code in TYPES.items()}
    properties = [f"property {names[column.dtype.char]} {name}" for name, column in columns.items()]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(columns['x'])}",
        *properties,
        "end_header",
    ]
    _write_records(file, header, columns)


def _write_pcd(file: BinaryIO, columns: Columns) -> None:
    # PCL's own point types are float32, so that is used unless it would move the input's points.
    given = columns["generated"] == 0 if "generated" in columns else slice(None)
    if all((columns[axis][given].astype(np.float32) == columns[axis][given]).all() for axis in "xyz"):
        columns |= {axis: columns[axis].astype(np.float32) for axis in "xyz"}
    if "red" in columns:
        red, green, blue = (columns.pop(name).astype(np.uint32) for name in ("red", "green", "blue"))
        columns["rgb"] = (red << 16 | green << 8 | blue).view(np.float32)
    count = len(columns["x"])
    kinds = [column.dtype for column in columns.values()]
    header = [
        "VERSION 0.7",
        f"FIELDS {' '.join(columns)}",
        f"SIZE {' '.join(str(kind.itemsize) for kind in kinds)}",
        f"TYPE {' '.join(kind.kind.upper() for kind in kinds)}",
        f"COUNT {' '.join('1' * len(kinds))}",
        *(f"WIDTH {count}", "HEIGHT 1", "VIEWPOINT 0 0 0 1 0 0 0", f"POINTS {count}", "DATA binary"),
    ]
    _write_records(file, header, columns)


def _write_xyz(file: BinaryIO, columns: Columns) -> None:
    file.write(f"# {' '.join(columns)}\n".encode())
    row = " ".join("%r" if column.dtype.kind == "f" else "%d" for column in columns.values()) + "\n"
    for chunk in _chunks(columns):
        file.write((row * len(chunk[0]) % tuple(np.stack(chunk, 1).ravel().tolist())).encode())


def _write_npy(file: BinaryIO, columns: Columns) -> None:
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f8", "fortran_order": False, "shape": (len(columns["x"]), len(columns))}
    )
    for chunk in _chunks(columns):
        file.write(np.stack(chunk, 1, dtype="<f8").tobytes())


WRITABLE = {".ply": _write_ply, ".pcd": _write_pcd, ".xyz": _write_xyz, ".npy": _write_npy}


def write_cloud(path: str | Path, cloud: Cloud, generated: np.ndarray | None = None) -> None:
    """Write x, y, z and, where there are any, red, green, blue, label and generated, in that order."""
    path = Path(path)
    if path.suffix.lower() not in WRITABLE:
        raise PartlabError(f"{path}: cannot write {path.suffix!r}; end the name in {', '.join(WRITABLE)}")
    columns = dict(zip("xyz", np.asarray(cloud.points, np.float64).T, strict=True))
    if cloud.colours is not None:
        columns |= dict(zip(("red", "green", "blue"), cloud.colours.T, strict=True))
    if cloud.labels is not None:
        columns["label"] = cloud.labels.astype(np.int32)
    if generated is not None:
        columns["generated"] = generated.astype(np.uint8)
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        WRITABLE[path.suffix.lower()](file, columns)


def require_open3d() -> None:
    try:
        import open3d  # noqa: F401
    except (ImportError, OSError) as error:
        raise PartlabError(f"a mesh needs Open3D ({error}); install partlab's `mesh` extra, and libGL") from error


def write_mesh(path: Path, points: np.ndarray) -> None:
    """Write the alpha shape of a cloud as OBJ. Unlike Poisson reconstruction, it keeps thin legs."""
    require_open3d()
    import open3d

    centre = points.mean(0)
    size = np.ptp(points, axis=0).max()
    # The jitter keeps flat regions from giving degenerate tetrahedra.
    unit = (points - centre) / size + np.random.default_rng(0).normal(0, 1e-4, points.shape)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(unit)).voxel_down_sample(MESHED_POINTS**-0.5)
    alpha = ALPHA_SPACINGS * np.quantile(np.asarray(cloud.compute_nearest_neighbor_distance()), 0.95)
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        mesh = open3d.geometry.TriangleMesh.create_from_point_cloud_alpha_shape(cloud, alpha)
    with atomic_write(path) as temporary, temporary.open("w") as file:
        np.savetxt(file, np.asarray(mesh.vertices) * size + centre, "v %.17g %.17g %.17g")
        np.savetxt(file, np.asarray(mesh.triangles) + 1, "f %d %d %d")
