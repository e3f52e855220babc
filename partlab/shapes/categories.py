"""Object categories, their parts, and which measurements describe each part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from partlab.errors import PartlabError

CLUSTERS = 4
ALL_CATEGORIES = "all"
X, Y, Z = range(3)
# An object without one of these is whole, so an input that lacks one gives no reason to add it.
OPTIONAL_PARTS = ("back", "armrest", "ladder")


@dataclass(frozen=True)
class Part:
    """A semantic part.

    Attributes:
        name: What results and files call it.
        nouns: What prompts call it; the first is the usual one.
        attributes: The measurements that describe it.
        normal: The axis that it is seen along when judged thick, curved, inclined or solid.
    """

    name: str
    nouns: tuple[str, ...]
    attributes: tuple[str, ...] = ("height", "width", "depth", "solidity")
    normal: int = Z


@dataclass(frozen=True)
class Category:
    """A kind of object.

    Attributes:
        clustered: Whether the parts come from co-segmentation, for want of labels.
        symmetry: How many headings look alike; 0 when all of them may.
    """

    name: str
    parts: tuple[Part, ...]
    clustered: bool = False
    symmetry: int = 1

    @classmethod
    def restore(cls, plain: dict[str, Any]) -> Category:
        """The category that ``asdict`` gave ``plain`` for, also after a trip through JSON."""
        parts = [Part(p["name"], tuple(p["nouns"]), tuple(p["attributes"]), p["normal"]) for p in plain["parts"]]
        return cls(**{**plain, "parts": tuple(parts)})

    @property
    def part_names(self) -> list[str]:
        return [part.name for part in self.parts]

    def find_part(self, name: str) -> int:
        """The index of the part with this name or synonym."""
        for index, part in enumerate(self.parts):
            if name.strip().lower() in (part.name.lower(), *part.nouns):
                return index
        raise PartlabError(f"a {self.name} has no part {name!r}; choose from {', '.join(self.part_names)}")


def _plain_parts(names: Sequence[str]) -> tuple[Part, ...]:
    return tuple(Part(name, (name.lower().replace("_", " "),)) for name in names)


def _clustered(name: str, count: int = CLUSTERS, symmetry: int = 1) -> Category:
    return Category(name, _plain_parts([f"part_{i + 1}" for i in range(count)]), True, symmetry)


_LEGS = Part(
    "leg", ("legs", "base", "leg", "feet", "foot", "stand"), ("length", "width", "depth", "girth", "splay", "solidity")
)
_CHAIR = (
    Part(
        "back",
        ("back", "backrest", "back rest", "back support", "seat back", "seatback", "backing"),
        ("height", "width", "thickness", "incline", "curvature", "solidity"),
    ),
    Part("seat", ("seat", "seating", "seat pan"), ("width", "depth", "thickness", "curvature"), Y),
    _LEGS,
    Part(
        "armrest",
        ("armrests", "arms", "arm rests", "armrest", "arm", "arm rest", "hand rests", "hand rest", "handles"),
        ("height", "depth", "girth", "solidity"),
        X,
    ),
)
_TABLE = (Part("top", ("top", "tabletop", "table top", "desktop"), ("width", "depth", "thickness"), Y), _LEGS)
_LAMP = (
    Part("head", ("head", "shade", "lampshade", "lamp shade", "unit"), ("height", "width", "solidity")),
    Part("post", ("post", "body", "pole", "stem"), ("height", "width", "girth")),
    Part("base", ("base", "foot", "stand"), ("height", "width", "solidity"), Y),
)
_BED = (
    Part("sleep_area", ("mattress", "sleep area", "sleeping area", "bedding"), ("height", "width", "depth"), Y),
    Part("frame", ("frame", "bed frame", "bedstead", "headboard"), ("height", "depth", "girth", "solidity")),
    Part("ladder", ("ladder", "steps"), ("height", "width", "depth"), X),
)

CATEGORIES = {
    category.name: category
    for category in (
        Category("chair", _CHAIR),
        Category("table", _TABLE, symmetry=2),
        Category("lamp", _LAMP, symmetry=0),
        Category("bed", _BED),
        _clustered("bin", symmetry=0),
        _clustered("tv", symmetry=2),
        _clustered("cabinet", symmetry=2),
        _clustered("bookshelf", symmetry=2),
        _clustered("sofa"),
        _clustered("tub", symmetry=2),
    )
}


_BODY = Part("body", ("body",))
# Every kind of furniture at once. Chairs keep their labels, and tables share their legs.
FURNITURE = Category("furniture", (*_CHAIR, _TABLE[0], *_LAMP, *_BED, _BODY))
# The parts of FURNITURE that each kind has, in the order of that kind's own labels.
KINDS: dict[str, list[int]] = {
    kind: [FURNITURE.parts.index(part) for part in parts]
    for kind, parts in {
        **{name: (_BODY,) if category.clustered else category.parts for name, category in CATEGORIES.items()},
        "stool": _CHAIR[1:3],
        "other": (_BODY,),
    }.items()
}


def without_parts(name: str) -> Category:
    """A category whose objects are one piece, for data that has no part labels."""
    return Category(name, _plain_parts(["object"]))


def find_category(name: str, parts: Sequence[str] | int | None = None) -> Category:
    """A built-in category, or the user's own with named parts or a number of clusters."""
    known = (CATEGORIES | {FURNITURE.name: FURNITURE}).get(name.lower())
    symmetry = known.symmetry if known else 1
    if parts is None:
        return known or _clustered(name)
    count = parts if isinstance(parts, int) else len(set(parts))
    if not 2 <= count <= 32 or (not isinstance(parts, int) and count != len(parts)):
        raise PartlabError(f"--data.parts must be 2 to 32 distinct names, or such a number, not {parts}")
    if isinstance(parts, int):
        return _clustered(name, parts, symmetry)
    if known and list(parts) == known.part_names:
        return known
    return Category(name, _plain_parts(parts), symmetry=symmetry)
