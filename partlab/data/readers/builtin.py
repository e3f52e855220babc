"""The furniture generator, as a source."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from partlab.data.readers.base import Entry, Reader
from partlab.shapes import furniture
from partlab.shapes.categories import ALL_CATEGORIES, FURNITURE, Category
from partlab.shapes.furniture.assortment import generate_assorted
from partlab.shapes.furniture.restyled import generate_restyled
from partlab.shapes.shape import SPLITS, Shape


class Builtin(Reader):
    """``count`` training shapes, and an eighth as many for validation and for testing."""

    LAYOUT = "builtin"
    PARALLEL = True
    up = "y"
    front = "+z"
    normalised = True
    labelled_by = "rule-labelled by the generator"

    def __init__(self, category: Category, count: int) -> None:
        super().__init__(Path(furniture.__file__).parent, category)
        self.count = count
        if category.name not in (ALL_CATEGORIES, FURNITURE.name):
            furniture.check_category(category.name)

    def files(self, split: str) -> list[Path]:
        return []

    def generate(self, index: int, number: int) -> Shape:
        names = list(furniture.DESIGNERS) if self.category.name == ALL_CATEGORIES else [self.category.name]
        return furniture.generate(names[index % len(names)], number)

    def entries(self, split: str) -> Iterator[Entry]:
        # Interleaved numbers keep each split's shapes the same whatever the count.
        for index in range(self.count if split == "train" else max(self.count // 8, 4)):
            number = index * len(SPLITS) + SPLITS.index(split)
            yield Entry(f"built-in shape {number}", partial(self.generate, index, number))


class Assorted(Builtin):
    """The wider generator."""

    LAYOUT = "assorted"

    def generate(self, index: int, number: int) -> Shape:
        return generate_assorted(self.category.name, number)


class Restyled(Builtin):
    """Assorted chairs or tables, with any base or back."""

    LAYOUT = "restyled"

    def generate(self, index: int, number: int) -> Shape:
        return generate_restyled(self.category.name, number)
