"""ScanObjectNN's HDF5 files and raw objects, without their background."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Self

import h5py
import numpy as np

from partlab.data.readers.base import Entry, Reader, carved_split, hashed_split
from partlab.errors import PartlabError
from partlab.shapes.categories import Category
from partlab.shapes.shape import Shape

SCANOBJECTNN_CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
SCANOBJECTNN_NAMES = {"tv": "display", "bookshelf": "shelf"}
ROOM_LABELS = (0, 1, 2)


def _their_name(category: Category) -> str:
    return SCANOBJECTNN_NAMES.get(category.name, category.name)


class ScanObjectNNH5(Reader):
    LAYOUT = "ScanObjectNN's training_objectdataset*.h5"
    up = "y"

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        if not any(folder.glob("*_objectdataset*.h5")):
            return None
        if _their_name(category) not in SCANOBJECTNN_CLASSES:
            raise PartlabError(
                f"{folder}: ScanObjectNN has no {category.name}; it has {', '.join(SCANOBJECTNN_CLASSES)}"
            )
        return cls(folder, category)

    def files(self, split: str) -> list[Path]:
        # The variants hold the same objects again, perturbed; the plain one has the shortest name.
        variants = self.root.glob(f"{'test' if split == 'test' else 'training'}_objectdataset*.h5")
        return sorted(variants, key=lambda path: (len(path.name), path.name))[:1]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(file: h5py.File, row: int, name: str) -> Shape:
            points = file["data"][row]
            return Shape(name, points[file["mask"][row] != -1] if "mask" in file else points)

        for path in self.files(split):
            with h5py.File(path) as file:
                number = SCANOBJECTNN_CLASSES.index(_their_name(self.category))
                for row in np.flatnonzero(file["label"][:].ravel() == number).tolist():
                    name = f"{path.stem}-{row}"
                    if split in ("test", carved_split(name)):
                        yield Entry(f"{path}, row {row}", partial(read, file, row, name))


class ScanObjectNNRaw(Reader):
    LAYOUT = "ScanObjectNN's <class>/<scene>_<object>.bin"
    up = "y"

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        root = folder / _their_name(category)
        return cls(root, category) if any(root.glob("*.bin")) else None

    def files(self, split: str) -> list[Path]:
        objects = (path for path in sorted(self.root.glob("*.bin")) if not path.stem.endswith(("_indices", "_part")))
        return [path for path in objects if hashed_split(path.stem.rpartition("_")[0]) == split]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(path: Path) -> Shape:
            values = np.fromfile(path, "<f4")
            table = values[1:].reshape(int(values[0]), 11)
            labels, counts = np.unique(table[~np.isin(table[:, -1], ROOM_LABELS), -1], return_counts=True)
            return Shape(path.stem, table[table[:, -1] == labels[counts.argmax()], :3])

        return (Entry(str(path), partial(read, path)) for path in self.files(split))
