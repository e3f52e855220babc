"""What a reader of one data set layout provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple, Self
from zlib import crc32

from partlab.shapes.categories import Category
from partlab.shapes.shape import Shape


class Entry(NamedTuple):
    """One shape: where it lies, for error messages, and how to read it. Reading None leaves it out."""

    place: str
    read: Callable[[], Shape | None]


def bucket(name: str, count: int) -> int:
    """A stable, even assignment of names to ``count`` buckets."""
    return crc32(name.encode(errors="surrogateescape")) % count


def hashed_split(name: str) -> str:
    """An 80/10/10 split for data that brings none."""
    return {8: "val", 9: "test"}.get(bucket(name, 10), "train")


def carved_split(name: str) -> str:
    """For a training set without a validation set: a tenth of it becomes one."""
    return "val" if bucket(name, 10) == 8 else "train"


class Reader(ABC):
    """Reads one category from one folder.

    Attributes:
        LAYOUT: What :meth:`find` looks for, in the words of an error message.
        BENCHMARK, COMPLETE_POINTS: For a layout of pairs: its protocol, and how many points that scores.
        CROPPED: Whether that protocol crops its inputs from complete shapes.
        PARALLEL: Whether its entries can be read in other processes, which open files rule out.
        up, front: The layout's axes, or None where it does not fix them.
        normalised: Whether shapes keep their stored position and scale.
        labelled_by: Where the part labels come from.
    """

    LAYOUT: ClassVar[str] = ""
    BENCHMARK: ClassVar[str] = "pairs"
    COMPLETE_POINTS: ClassVar[int | None] = None
    CROPPED: ClassVar[bool] = False
    PARALLEL: ClassVar[bool] = False
    up: str | None = None
    front: str | None = None
    normalised = False
    labelled_by = "the data set's labels"

    def __init__(self, root: Path, category: Category) -> None:
        self.root = root
        self.category = category

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        """A reader, if ``folder`` has this layout. Only partlab's own readers are asked."""
        return None

    def files(self, split: str) -> list[Path]:
        """The files whose change must invalidate the split's cache; by default all under the root."""
        return sorted(path for path in (self.root, *self.root.rglob("*")) if path.is_file())

    @abstractmethod
    def entries(self, split: str) -> Iterator[Entry]:
        """The shapes of ``train``, ``val`` or ``test``."""
