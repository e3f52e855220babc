"""The furniture generator, as a source."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from partlab.data.readers.base import Entry, Reader
from partlab.shapes import furniture
from partlab.shapes.categories import ALL_CATEGORIES, Category
from partlab.shapes.shape import SPLITS


class Builtin(Reader):
    """``count`` training shapes, and an eighth as many for validation and for testing."""

    LAYOUT = "builtin"
    up = "y"
    front = "+z"
    normalised = True
    labelled_by = "rule-labelled by the generator"

    def __init__(self, category: Category, count: int) -> None:
        super().__init__(Path(furniture.__file__).parent, category)
        self.count = count
        if category.name != ALL_CATEGORIES:
            furniture.check_category(category.name)

    def files(self, split: str) -> list[Path]:
        return []

    def entries(self, split: str) -> Iterator[Entry]:
        names = list(furniture.DESIGNERS) if self.category.name == ALL_CATEGORIES else [self.category.name]
        # Interleaved numbers keep each split's shapes the same whatever the count.
        for index in range(self.count if split == "train" else max(self.count // 8, 4)):
            number = index * len(SPLITS) + SPLITS.index(split)
            yield Entry(f"built-in shape {number}", partial(furniture.generate, names[index % len(names)], number))
