"""LAS and LAZ, through laspy."""

from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, Columns, check_count, truncated, unused_name
from partlab.files.columns import COLOURS, DEEP_COLOURS, XYZ, are_whole, from_columns, spread

if TYPE_CHECKING:
    from laspy import LasHeader

LAS_POINTS_AT_ONCE = 1_000_000
MAX_DIMENSION_NAME_BYTES = 32
# The extra-bytes record holds 65,535 bytes, and 192 describe one dimension.
MAX_EXTRA_DIMENSIONS = 341
# Coordinates are stored as 32-bit multiples of a scale.
MAX_STEPS = 2**30


def read(path: Path) -> Cloud:
    import laspy

    with laspy.open(path) as file:
        header = file.header
        check_count(header.point_count)
        if not header.point_count:
            raise PartlabError("it holds no points")
        rows = np.empty(header.point_count, header.point_format.dtype())
        found = 0
        for chunk in file.chunk_iterator(LAS_POINTS_AT_ONCE):
            # As bytes, since NumPy copies records one field at a time.
            rows[found : found + len(chunk)].view(np.uint8)[:] = chunk.array.view(np.uint8)
            found += len(chunk)
    if found < len(rows):
        raise truncated(len(rows), found)
    record = laspy.PackedPointRecord(rows, header.point_format)
    cloud = from_columns(
        column for name in header.point_format.dimension_names for column in spread(name, np.asarray(record[name]))
    )
    for coordinates, scale, offset in zip(cloud.points.T, header.scales, header.offsets, strict=True):
        coordinates *= scale
        coordinates += offset
    cloud.las_header = header
    return cloud


def has_crs(header: LasHeader) -> bool:
    return any(record.user_id == "LASF_Projection" for record in [*header.vlrs, *(header.evlrs or ())])


def _new_header(columns: Columns) -> LasHeader:
    import laspy

    header = laspy.LasHeader(version="1.4", point_format=7 if "red" in columns else 6)
    # LAS 1.4 demands this flag of its own point formats.
    header.global_encoding.wkt = True
    low = np.array([columns[axis].min() for axis in XYZ])
    extent = max(np.ptp(columns[axis]) for axis in XYZ) or 1
    header.offsets = low
    header.scales = np.full(3, 10 ** np.ceil(np.log10(extent / MAX_STEPS)))
    return header


def _inherited_header(source: LasHeader) -> LasHeader:
    from laspy.vlrs.vlrlist import VLRList

    # A COPC index describes where the input's points lay in their file, and laspy cannot write one.
    header = deepcopy(source)
    header.vlrs = VLRList(record for record in header.vlrs if record.user_id != "copc")
    if header.evlrs:
        header.evlrs = VLRList(record for record in header.evlrs if record.user_id != "copc")
    header.remove_extra_dims(list(header.point_format.extra_dimension_names))
    return header


def _dimensions(header: LasHeader, columns: Columns) -> Columns:
    """The columns by dimension. Those that fit no standard one are added to ``header`` as extra bytes."""
    import laspy

    # PDAL calls gps_time GpsTime.
    standard = {dimension.name.replace("_", ""): dimension for dimension in header.point_format.dimensions}
    dimensions = {}
    extra: Columns = {}
    for name, column in columns.items():
        known = standard.get(name.lower().replace("_", ""))
        floating = known is not None and known.kind == laspy.DimensionKind.FloatingPoint
        if known and known.name not in dimensions and (floating or _fits(column, known.min, known.max)):
            dimensions[known.name] = column if floating else column.astype(known.dtype or np.uint8, copy=False)
        else:
            # Room is left for the number that tells two shortened names apart.
            short = (f"input_{name}" if known else name).encode()
            if len(short) > MAX_DIMENSION_NAME_BYTES:
                short = short[: MAX_DIMENSION_NAME_BYTES - 4]
            extra[unused_name(short.decode(errors="ignore"), extra)] = column
    if len(extra) > MAX_EXTRA_DIMENSIONS:
        raise PartlabError(f"LAS holds {MAX_EXTRA_DIMENSIONS} further columns, not {len(extra)}; write PLY")
    header.add_extra_dims([laspy.ExtraBytesParams(name, column.dtype) for name, column in extra.items()])
    return dimensions | extra


def _fits(column: np.ndarray, low: float, high: float) -> bool:
    return bool(np.isfinite(column).all()) and are_whole(column, low, high)


def write(file: BinaryIO, columns: Columns, source: LasHeader | None, compress: bool) -> None:
    """With a ``source``, its version, point format, scales and records are kept, so its points stay exact."""
    import laspy

    header = _new_header(columns) if source is None else _inherited_header(source)
    coordinates = {axis: columns.pop(axis) for axis in XYZ}
    if columns.keys() >= set(COLOURS):
        for name, deep in zip(COLOURS, DEEP_COLOURS, strict=True):
            columns[name] = columns.pop(deep) if deep in columns else columns[name] * np.uint16(257)
    dimensions = _dimensions(header, columns)
    count = len(coordinates["x"])
    new = dimensions["generated"] == 1 if "generated" in dimensions else np.zeros(count, bool)
    dimensions["synthetic"] = dimensions.get("synthetic", np.uint8(0)) | new
    # Returns count from 1, and some programs drop a point that has none.
    for name in ("return_number", "number_of_returns"):
        dimensions[name] = np.where(new, np.uint8(1), dimensions.get(name, np.uint8(1)))
    with laspy.open(file, "w", header=header, do_compress=compress, closefd=False) as writer:
        for start in range(0, count, LAS_POINTS_AT_ONCE):
            rows = slice(start, start + LAS_POINTS_AT_ONCE)
            chunk = laspy.ScaleAwarePointRecord.zeros(len(new[rows]), header=header)
            try:
                for name, column in (coordinates | dimensions).items():
                    chunk[name] = column[rows]
            except OverflowError as error:
                raise PartlabError("its points lie beyond what the input's LAS scales reach; write PLY") from error
            writer.write_points(chunk)
        if header.evlrs:
            writer.write_evlrs(header.evlrs)
