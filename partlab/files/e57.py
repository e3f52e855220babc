"""E57, through libE57Format: all of a file's scans, each moved by its pose."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, Columns, check_count, stated_position, truncated
from partlab.files.columns import COLOURS, NORMALS, XYZ, from_columns

SIGNATURE = b"ASTM-E57"
_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_COLOUR_FIELDS = ("colorRed", "colorGreen", "colorBlue")
_NORMAL_FIELDS = ("nor:normalX", "nor:normalY", "nor:normalZ")


def _fields(file: Any, scan: Any) -> Columns:
    """pye57's own readers know only some fields, and only 8-bit colours."""
    from pye57 import libe57

    fields = {name: np.empty(scan.point_count) for name in scan.point_fields}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in fields.items():
        buffers.append(libe57.SourceDestBuffer(file.image_file, name, values, len(values), True, True))
    reader = scan.points.reader(buffers)
    try:
        if (found := reader.read()) < scan.point_count:
            raise truncated(scan.point_count, found)
    finally:
        reader.close()
    return fields


def _pose(scan: Any, part: str, defaults: dict[str, float]) -> list[float]:
    """By name, since writers differ in the order."""
    defined = scan.has_pose() and scan["pose"].isDefined(part)
    return [scan["pose"][part][name].value() if defined else default for name, default in defaults.items()]


def _scan_columns(file: Any, scan: Any) -> Columns:
    from scipy.spatial.transform import Rotation

    fields = _fields(file, scan)

    def take(names: tuple[str, ...]) -> np.ndarray | None:
        return np.stack([fields.pop(name) for name in names], 1) if fields.keys() >= set(names) else None

    spherical = take(_SPHERICAL)
    states = {kind: fields.pop(f"{kind}InvalidState", 0) for kind in ("cartesian", "spherical")}
    invalid = states["cartesian"]
    if (points := take(_CARTESIAN)) is None:
        if spherical is None:
            raise PartlabError("one of its scans has no coordinates")
        distance, azimuth, elevation = spherical.T
        level = distance * np.cos(elevation)
        points = np.stack([level * np.cos(azimuth), level * np.sin(azimuth), distance * np.sin(elevation)], 1)
        invalid = states["spherical"]
    points[np.broadcast_to(invalid != 0, len(points))] = np.nan
    rotation = Rotation.from_quat(_pose(scan, "rotation", {"x": 0, "y": 0, "z": 0, "w": 1})).as_matrix()
    points = points @ rotation.T + _pose(scan, "translation", dict.fromkeys(XYZ, 0))
    columns = dict(zip(XYZ, points.T, strict=True))
    if (normals := take(_NORMAL_FIELDS)) is not None:
        columns |= dict(zip(NORMALS, rotation @ normals.T, strict=True))
    if (colours := take(_COLOUR_FIELDS)) is not None:
        columns |= dict(zip(COLOURS, colours.T, strict=True))
    return columns | fields


def read(path: Path) -> Cloud:
    try:
        import pye57
    except ImportError as error:
        raise PartlabError("E57 needs pye57, which has no wheel for ARM Linux; run `pip install pye57`") from error

    with path.open("rb") as start:
        if start.read(len(SIGNATURE)) != SIGNATURE:
            raise PartlabError("it does not start with 'ASTM-E57'; check its extension")
    with pye57.E57(os.fsencode(path)) as file:
        headers = [file.get_header(index) for index in range(file.scan_count)]
        check_count(sum(scan.point_count for scan in headers))
        scans = [_scan_columns(file, scan) for scan in headers if scan.point_count]
        stations = [_pose(scan, "translation", dict.fromkeys(XYZ, 0)) for scan in headers if scan.point_count]
        placed = file.root.isDefined("coordinateMetadata") and file.root["coordinateMetadata"].value()
    if not scans:
        raise PartlabError("it holds no points")
    names = dict.fromkeys(name for scan in scans for name in scan)
    cloud = from_columns(
        (name, np.concatenate([scan.get(name, np.zeros(len(scan["x"]))) for scan in scans])) for name in names
    )
    cloud.unread += ["its coordinate reference system"] if placed else []
    cloud.camera = stated_position(stations[0]) if len(stations) == 1 else None
    return cloud
