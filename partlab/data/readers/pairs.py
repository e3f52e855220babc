"""The published layouts of supervised completion: PCN, ShapeNet-55 and MVP."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import ClassVar, Self

import h5py
import numpy as np

from partlab.data.readers.base import Entry, Reader, carved_split
from partlab.errors import PartlabError
from partlab.files import read_points
from partlab.shapes.categories import ALL_CATEGORIES, Category
from partlab.shapes.shape import Shape

SYNSET_NAMES = {
    "02691156": "airplane",
    "02818832": "bed",
    "02933112": "cabinet",
    "02958343": "car",
    "03001627": "chair",
    "03636649": "lamp",
    "04256520": "sofa",
    "04379243": "table",
    "04530566": "watercraft",
}
MVP_CLASSES = (
    *("airplane", "cabinet", "car", "chair", "lamp", "sofa", "table", "watercraft"),
    *("bed", "bench", "bookshelf", "bus", "guitar", "motorbike", "pistol", "skateboard"),
)
MVP_VIEWS = 26


def _with_views(name: str, views: Sequence[np.ndarray], complete: np.ndarray, category: str, origin: str = "") -> Shape:
    numbers = np.repeat(np.arange(len(views)), [len(view) for view in views])
    return Shape(name, np.concatenate(views), complete=complete, views=numbers, category=category, origin=origin)


class _Benchmark(Reader):
    """Scores are taken in the stored frame, so shapes keep their position and scale."""

    MARKER: ClassVar[str]
    up = "y"
    normalised = True

    @classmethod
    def holds(cls, folder: Path) -> bool:
        return any(folder.glob(cls.MARKER))

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        return cls(folder, category) if cls.holds(folder) else None

    def _wants(self, *names: str) -> bool:
        return self.category.name.lower() in (ALL_CATEGORIES, *names)

    def _check_category(self, known: Iterable[str]) -> None:
        if not self._wants(*(names := sorted(set(known)))):
            raise PartlabError(f"{self.root} has no {self.category.name}; choose all, or one of {', '.join(names)}")


class PCNLayout(_Benchmark):
    LAYOUT = "PCN's PCN.json, beside <split>/partial/ and <split>/complete/"
    MARKER = "PCN.json"
    BENCHMARK = "pcn"
    COMPLETE_POINTS = 16384
    front = "+x"

    def _shapes(self, split: str) -> Iterator[tuple[str, str, Path, list[Path]]]:
        """Each shape's id, category, complete file and views. Only the first view is scored."""
        try:
            listing = json.loads((self.root / self.MARKER).read_bytes())
            kinds = [(kind["taxonomy_id"], kind["taxonomy_name"].lower(), kind[split]) for kind in listing]
        except (ValueError, KeyError, TypeError) as error:
            raise PartlabError(f"{self.root / self.MARKER}: damaged ({error}); restore it") from error
        self._check_category(name for kind in kinds for name in kind[:2])
        for synset, category, names in kinds:
            for name in names if self._wants(synset, category) else ():
                folder = self.root / split / "partial" / synset / name
                views = sorted(folder.glob("*.pcd")) if split == "train" else []
                yield (
                    name,
                    category,
                    self.root / split / "complete" / synset / f"{name}.pcd",
                    views or [folder / "00.pcd"],
                )

    def files(self, split: str) -> list[Path]:
        return [path for *_, complete, views in self._shapes(split) for path in (complete, *views)]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(name: str, category: str, complete: Path, views: list[Path]) -> Shape:
            scans = [read_points(view) for view in views]
            return _with_views(f"{category}-{name}", scans, read_points(complete), category, f"shapenet/{name}")

        return (Entry(str(shape[2]), partial(read, *shape)) for shape in self._shapes(split))


class ShapeNet55Layout(_Benchmark):
    LAYOUT = "ShapeNet-55's shapenet_pc/, beside ShapeNet-55/train.txt"
    MARKER = "shapenet_pc"
    BENCHMARK = "shapenet55"
    COMPLETE_POINTS = 8192
    CROPPED = True
    front = "-z"

    def files(self, split: str) -> list[Path]:
        listing = self.root / "ShapeNet-55" / ("test.txt" if split == "test" else "train.txt")
        if not listing.is_file():
            raise PartlabError(f"{listing}: no such file; put the benchmark's lists of shapes there")
        synsets = {name: name.partition("-")[0] for name in listing.read_text(encoding="utf-8-sig").split()}
        self._check_category(name for synset in synsets.values() for name in (synset, SYNSET_NAMES.get(synset, synset)))
        return [
            self.root / self.MARKER / name
            for name, synset in synsets.items()
            if self._wants(synset, SYNSET_NAMES.get(synset, synset))
            and split in ("test", carved_split(name.partition("-")[2]))
        ]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(path: Path) -> Shape:
            synset, _, name = path.stem.partition("-")
            points = read_points(path)
            points = points - points.mean(0)
            points /= np.linalg.norm(points, axis=1).max()
            return Shape(path.stem, points, category=SYNSET_NAMES.get(synset, synset), origin=f"shapenet/{name}")

        return (Entry(str(path), partial(read, path)) for path in self.files(split))


class MVPLayout(_Benchmark):
    LAYOUT = "MVP's MVP_Train_CP.h5 and MVP_Test_CP.h5, or mvp_<split>_input.h5 and mvp_<split>_gt_2048pts.h5"
    MARKER = "[Mm][Vv][Pp]_*.h5"
    BENCHMARK = "mvp"
    COMPLETE_POINTS = 2048
    front = "+z"

    @cached_property
    def _in_one_file(self) -> bool:
        return any(self.root.glob("MVP_T*_CP.h5"))

    def files(self, split: str) -> list[Path]:
        """The file of the scans, and that of the complete shapes."""
        stored = "test" if split == "test" else "train"
        if self._in_one_file:
            return [self.root / f"MVP_{stored.capitalize()}_CP.h5"] * 2
        return [self.root / f"mvp_{stored}_input.h5", self.root / f"mvp_{stored}_gt_{self.COMPLETE_POINTS}pts.h5"]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(scans: h5py.Dataset, completes: h5py.Dataset, row: int, name: str, category: str) -> Shape:
            return _with_views(name, scans[row * MVP_VIEWS : (row + 1) * MVP_VIEWS], completes[row], category)

        self._check_category(MVP_CLASSES)
        scan_path, complete_path = self.files(split)
        with h5py.File(scan_path) as scan_file, h5py.File(complete_path) as complete_file:
            # The older layout keeps its last eight categories apart.
            for prefix in ("", "novel_") if "novel_labels" in scan_file else ("",):
                scans = scan_file[f"{prefix}incomplete_pcds"]
                completes = complete_file[f"{prefix}complete_pcds"]
                if len(scans) != MVP_VIEWS * len(completes):
                    raise PartlabError(f"{scan_path}: it must hold {MVP_VIEWS} scans of each complete shape")
                for row, label in enumerate(scan_file[f"{prefix}labels"][:].ravel()[::MVP_VIEWS].astype(int)):
                    category = MVP_CLASSES[label]
                    name = f"{category}-{'test' if split == 'test' else 'train'}-{prefix}{row}"
                    if self._wants(category) and split in ("test", carved_split(name)):
                        yield Entry(f"{scan_path}, shape {row}", partial(read, scans, completes, row, name, category))
