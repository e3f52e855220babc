"""A plain folder of clouds or meshes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from partlab.data.readers.base import Entry, Reader, carved_split, hashed_split
from partlab.errors import PartlabError
from partlab.files import list_clouds, read_cloud, read_points
from partlab.files.labels_record import LabelsRecords
from partlab.files.reading import warn_of_unknown_files
from partlab.shapes.categories import CATEGORIES, KINDS, Category, without_parts
from partlab.shapes.shape import SPLITS, UNLABELLED, Shape

OTHER_NAMES = {"bin": ("trash_bin",), "tv": ("tv_or_monitor", "monitor", "display"), "tub": ("bathtub",)}


def _subfolders(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}


def _folder_names(category: Category) -> tuple[str, ...]:
    return category.name.lower(), *OTHER_NAMES.get(category.name, ())


class Folder(Reader):
    LAYOUT = "clouds or meshes in the folder itself, in train/, val/ and test/, or in <category>/ with either"

    def __init__(self, root: Path, category: Category) -> None:
        super().__init__(root, category)
        self.folders = _subfolders(root)
        records = LabelsRecords({*SPLITS, *_folder_names(category)})
        labellings = {records.find(path) for split in SPLITS for path in self._clouds(split)}
        for labelling in filter(None, labellings):
            if list(labelling.parts) != category.part_names:
                raise PartlabError(
                    f"{labelling.record}: these labels are {list(labelling.parts)}, not a {category.name}'s "
                    f"{category.part_names}; set --data.category or --data.parts to match"
                )
        origins = {labelling.labelled_by if labelling else "the files' own labels" for labelling in labellings}
        self.labelled_by = " and ".join(sorted(origins))
        # Axes hold for a whole source, so they are taken only if every file has the same.
        if len(labellings) == 1 and (shared := labellings.pop()):
            self.up = shared.up
            self.front = shared.front

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        inside = _subfolders(folder)
        reader = cls(next((inside[name] for name in _folder_names(category) if name in inside), folder), category)
        return reader if any(reader._clouds(split) for split in SPLITS) else None

    def _clouds(self, split: str) -> list[Path]:
        if not self.folders.keys() & set(SPLITS):
            return [path for path in list_clouds(self.root) if hashed_split(path.stem) == split]
        if split != "test" and "train" in self.folders and "val" not in self.folders:
            return [path for path in list_clouds(self.folders["train"]) if carved_split(path.stem) == split]
        return list_clouds(self.folders[split]) if split in self.folders else []

    def _pairs(self, split: str) -> list[tuple[Path, Path | None]]:
        clouds = self._clouds(split)
        if not clouds:
            return []
        home = clouds[0].parent
        beside = self.folders.get("complete" if home == self.root else f"{home.name.lower()}_complete")
        complete = {path.stem: path for path in list_clouds(beside)} if beside else {}
        return [(path, complete.get(path.stem)) for path in clouds]

    def files(self, split: str) -> list[Path]:
        return [path for pair in self._pairs(split) for path in pair if path]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(path: Path, complete: Path | None) -> Shape:
            cloud = read_cloud(path)
            return Shape(path.stem, cloud.points, cloud.labels, complete=read_points(complete) if complete else None)

        if clouds := self._clouds(split):
            warn_of_unknown_files(clouds[0].parent)
        return (Entry(str(path), partial(read, path, complete)) for path, complete in self._pairs(split))


class KindFolders(Reader):
    """Furniture of several kinds. A folder's name is the kind of its shapes, and labels are those of that kind."""

    LAYOUT = "a folder of clouds or meshes for each kind, such as chair/ and table/"

    def __init__(self, root: Path, category: Category) -> None:
        super().__init__(root, category)
        kinds = {other: kind for kind, others in OTHER_NAMES.items() for other in others}
        self.readers: dict[str, Folder] = {}
        for name, folder in sorted(_subfolders(root).items()):
            kind = kinds.get(name, name)
            if reader := Folder.find(folder, CATEGORIES.get(kind, without_parts(kind))):
                self.readers[name] = reader
        self.labelled_by = " and ".join(sorted({reader.labelled_by for reader in self.readers.values()}))

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        reader = cls(folder, category)
        return reader if reader.readers else None

    def files(self, split: str) -> list[Path]:
        return [path for reader in self.readers.values() for path in reader.files(split)]

    def entries(self, split: str) -> Iterator[Entry]:
        def read(entry: Entry, kind: Category) -> Shape | None:
            if (shape := entry.read()) is not None:
                shape.id = f"{kind.name}-{shape.id}"
                shape.category = kind.name
                has_parts = kind.name in CATEGORIES and not kind.clustered
                if has_parts and shape.labels is not None:
                    shape.labels = np.where(shape.labels < 0, UNLABELLED, np.array(KINDS[kind.name])[shape.labels])
                else:
                    shape.labels = None
            return shape

        for reader in self.readers.values():
            for entry in reader.entries(split):
                yield Entry(entry.place, partial(read, entry, reader.category))
