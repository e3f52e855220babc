"""USSPA's LMDB files: real scans with look-alike CAD models, and its ShapeNet shapes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

import lmdb
import msgpack
import numpy as np

from partlab.data.readers.base import Entry, Reader, carved_split, hashed_split
from partlab.shapes.categories import Category
from partlab.shapes.shape import Shape

USSPA_NAMES = {"bin": "trash_bin", "tv": "tv_or_monitor"}


def _as_array(record: dict[Any, Any]) -> Any:
    """Decode msgpack-numpy's arrays. Its own decoder would unpickle arrays of objects."""
    if b"nd" not in record:
        return record
    return np.frombuffer(record[b"data"], np.dtype(record[b"type"])).reshape(record.get(b"shape", -1))


def _text(name: str | bytes) -> str:
    return name.decode() if isinstance(name, bytes) else name


class Usspa(Reader):
    LAYOUT = "USSPA's RealComData/realcom_data_train.lmdb"
    FOLDER = "RealComData"
    PATTERN = "realcom_data_*.lmdb"
    up = "y"

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        roots = (root for root in (folder / cls.FOLDER, folder) if any(root.glob(cls.PATTERN)))
        return next((cls(root, category) for root in roots), None)

    def files(self, split: str) -> list[Path]:
        return list(self.root.glob(self.PATTERN.replace("*", "test" if split == "test" else "train")))

    def _belongs(self, name: str, kind: str, split: str) -> bool:
        return name.split("-")[1] == kind and split in ("test", carved_split(name.split("-")[0]))

    def entries(self, split: str) -> Iterator[Entry]:
        def read(records: lmdb.Transaction, index: int, name: str) -> Shape:
            _, points, *rest = msgpack.unpackb(records.get(str(index).encode()), object_hook=_as_array)
            return Shape(name, points, complete=rest[0] if rest else None)

        kind = USSPA_NAMES.get(self.category.name, self.category.name)
        for path in self.files(split):
            with lmdb.open(str(path), subdir=False, readonly=True, lock=False) as file, file.begin() as records:
                for key, index in msgpack.unpackb(records.get(b"__id_dict__")).items():
                    if self._belongs(name := _text(key), kind, split):
                        yield Entry(f"{path}, record {name}", partial(read, records, index, name))


class UsspaShapeNet(Usspa):
    LAYOUT = "USSPA's RealComShapeNetData/shapenet_data.lmdb"
    FOLDER = "RealComShapeNetData"
    PATTERN = "shapenet_data.lmdb"

    def _belongs(self, name: str, kind: str, split: str) -> bool:
        return name.rpartition("_")[0] == kind and hashed_split(name) == split
