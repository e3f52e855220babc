"""PCL's PCD, as text, binary or compressed."""

import struct
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from partlab.errors import PartlabError
from partlab.files.cloud import Cloud, check_count, stated_position, truncated
from partlab.files.columns import are_whole, from_columns, spread
from partlab.files.headers import as_declared, binary_rows, bytes_left, header_lines, text_rows

# LZF writes at least 3 bytes for every 264.
MAX_COMPRESSION = 88
MAX_FIELD_VALUES = 4096
PADDING_FIELD = "_"
PACKED_COLOURS = ("rgb", "rgba")


def _decompress(file: BinaryIO, dtype: np.dtype, count: int) -> list[np.ndarray]:
    packed, unpacked = struct.unpack("<II", file.read(8))
    if packed > bytes_left(file):
        raise truncated(packed, bytes_left(file), "bytes")
    if unpacked != count * dtype.itemsize or unpacked > MAX_COMPRESSION * packed:
        raise PartlabError("its compressed size does not fit its header; export it again")
    data = lzf.decompress(file.read(packed), unpacked) or b""
    # Compressed files store one field after another.
    return [np.frombuffer(data, kind, count, count * offset) for kind, offset, *_ in (dtype.fields or {}).values()]


def _columns(name: str, field: np.ndarray) -> list[tuple[str, np.ndarray]]:
    if name == PADDING_FIELD:
        return []
    if name.lower() not in PACKED_COLOURS:
        return spread(name, field)
    # Four bytes, blue first, in a float or an integer. Text holds that integer, or a float that is no whole number.
    packed = field[:, 0]
    as_float = packed.dtype.kind == "f" and (packed.dtype == np.float32 or not are_whole(packed, 0, 2**32))
    channels = packed.astype("<f4" if as_float else "<u4").view(np.uint8).reshape(-1, 4)
    return list(zip(("blue", "green", "red", "alpha")[: len(name)], channels.T, strict=False))


def read(path: Path) -> Cloud:
    with path.open("rb") as file:
        header = {}
        for key, *values in header_lines(file):
            header[key.upper()] = values
            if key.upper() == "DATA":
                break
        if absent := {"FIELDS", "SIZE", "TYPE"} - header.keys():
            raise PartlabError(f"its header lacks {', '.join(sorted(absent))}")
        count = int(header["POINTS"][0]) if "POINTS" in header else int(header["WIDTH"][0]) * int(header["HEIGHT"][0])
        check_count(count)
        lengths = [int(length) for length in header.get("COUNT", ["1"] * len(header["FIELDS"]))]
        if not all(0 < length <= MAX_FIELD_VALUES for length in lengths):
            raise PartlabError("its header has an impossible COUNT")
        kinds = [np.dtype(f"<{kind.lower()}{size}") for kind, size in zip(header["TYPE"], header["SIZE"], strict=True)]
        dtype = np.dtype([("", kind, (length,)) for kind, length in zip(kinds, lengths, strict=True)])
        match header["DATA"][0].lower():
            case "ascii":
                texts = np.split(text_rows(file, sum(lengths), count), np.cumsum(lengths)[:-1], 1)
                fields = [
                    text if name.lower() in PACKED_COLOURS else as_declared(name, text, kind)
                    for name, text, kind in zip(header["FIELDS"], texts, kinds, strict=True)
                ]
            case "binary":
                rows = binary_rows(file, dtype, count)
                fields = [rows[name] for name in dtype.names or ()]
            case "binary_compressed":
                fields = _decompress(file, dtype, count)
            case other:
                raise PartlabError(f"its encoding {other!r} is not ascii, binary or binary_compressed")
    cloud = from_columns(
        column for name, field in zip(header["FIELDS"], fields, strict=True) for column in _columns(name, field)
    )
    cloud.camera = stated_position(header.get("VIEWPOINT", [])[:3])
    return cloud
