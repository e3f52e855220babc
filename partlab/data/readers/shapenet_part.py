"""ShapeNetPart, in its original, normal and HDF5 releases."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import h5py
import numpy as np

from partlab.data.readers.base import Entry, Reader
from partlab.errors import PartlabError
from partlab.shapes.categories import Category
from partlab.shapes.shape import Shape


class _Class(NamedTuple):
    synset: str
    number: int
    first_label: int
    parts: tuple[str, ...]


SHAPENET_PART_CLASSES = {
    "chair": _Class("03001627", 4, 12, ("back", "seat", "leg", "armrest")),
    "lamp": _Class("03636649", 8, 24, ("base", "head", "base", "post")),
    "table": _Class("04379243", 15, 47, ("top", "leg", "leg")),
}


class _ShapeNetPart(Reader):
    up = "y"
    front = "+x"

    def __init__(self, root: Path, category: Category) -> None:
        super().__init__(root, category)
        if category.name not in SHAPENET_PART_CLASSES:
            raise PartlabError(
                f"{root}: ShapeNetPart is read for {', '.join(SHAPENET_PART_CLASSES)}, not for {category.name}"
            )
        self.kind = SHAPENET_PART_CLASSES[category.name]

    def _shape(self, name: str, points: np.ndarray, labels: np.ndarray, first: int, origin: str = "") -> Shape:
        own = labels.astype(int) - first
        if own.min() < 0 or own.max() >= len(self.kind.parts):
            raise ValueError(f"its labels are not those of a {self.category.name}")
        parts = np.array([self.category.find_part(part) for part in self.kind.parts])
        return Shape(name, points, parts[own], origin=origin)


class ShapeNetPart(_ShapeNetPart):
    LAYOUT = "ShapeNetPart's synsetoffset2category.txt"

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        return cls(folder, category) if (folder / "synsetoffset2category.txt").exists() else None

    def _shapes(self, split: str) -> list[list[Path]]:
        listing = json.loads((self.root / f"train_test_split/shuffled_{split}_file_list.json").read_bytes())
        names = [line.split("/")[-1] for line in listing if line.split("/")[-2] == self.kind.synset]
        home = self.root / self.kind.synset
        if (home / "points").is_dir():
            return [[home / f"points/{name}.pts", home / f"points_label/{name}.seg"] for name in names]
        return [[home / f"{name}.txt"] for name in names]

    def files(self, split: str) -> list[Path]:
        return [path for paths in self._shapes(split) for path in paths]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(cloud: Path, labels: Path | None = None) -> Shape:
            table = np.loadtxt(cloud)
            if labels:
                return self._shape(cloud.stem, table, np.loadtxt(labels), 1, f"shapenet/{cloud.stem}")
            return self._shape(cloud.stem, table[:, :3], table[:, -1], self.kind.first_label, f"shapenet/{cloud.stem}")

        return (Entry(str(paths[0]), partial(read, *paths)) for paths in self._shapes(split))


class ShapeNetPartH5(_ShapeNetPart):
    LAYOUT = "ShapeNetPart's HDF5 files, with the key pid"

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        first = next(folder.glob("*.h5"), None)
        if first is None or not h5py.is_hdf5(first):
            return None
        with h5py.File(first) as file:
            return cls(folder, category) if "pid" in file else None

    def files(self, split: str) -> list[Path]:
        return sorted(self.root.glob(f"*{split}*.h5"))

    def entries(self, split: str) -> Iterator[Entry]:
        def read(file: h5py.File, row: int, name: str) -> Shape:
            return self._shape(name, file["data"][row], file["pid"][row], self.kind.first_label)

        for path in self.files(split):
            with h5py.File(path) as file:
                for row in np.flatnonzero(file["label"][:].ravel() == self.kind.number).tolist():
                    yield Entry(f"{path}, row {row}", partial(read, file, row, f"{path.stem}-{row}"))
