"""Things that a model of one category should refuse: other furniture, and whole rooms."""

import numpy as np

from partlab.shapes.categories import FURNITURE
from partlab.shapes.frames import to_unit_sphere
from partlab.shapes.furniture import DESIGNERS
from partlab.shapes.furniture.surfaces import DesignSampler, Surface, sample
from partlab.shapes.shape import Shape

# Scans of these are too alike to be told apart with any confidence.
LOOK_ALIKES = ({"chair", "sofa"}, {"cabinet", "bookshelf", "bin"}, {"bed", "sofa"})


def _surfaces(category: str, rng: DesignSampler) -> list[Surface]:
    return [surface for piece in DESIGNERS[category](rng).values() for surface in piece.surfaces]


def _room(rng: DesignSampler) -> list[Surface]:
    x = rng.uniform(1.5, 4)
    z = rng.uniform(1.5, 4)
    height = rng.uniform(2, 3)
    corners = np.array([(-x, 0, -z), (x, 0, -z), (x, 0, z), (-x, 0, z), (-x, 0, -z)])
    walls = corners[: rng.integer(1, 5)]
    room = [corners[np.array([[0, 1], [3, 2]])], np.stack([walls, walls + np.array([0, height, 0])])]
    # Cleaning may have taken the floor away, and a crop the walls.
    room = [surface for surface in room if rng.bernoulli(0.6)]
    for _ in range(rng.integer(3, 10)):
        place = np.array([rng.uniform(-x, x), 0, rng.uniform(-z, z)]) * 0.8
        room += [surface + place for surface in _surfaces(str(rng.generator.choice(list(DESIGNERS))), rng)]
    return room


def distractor(category: str, number: int, points: int) -> Shape:
    """An unlabelled shape that is no ``category``; every fourth is a room, and all are if any furniture will do."""
    rng = DesignSampler(np.random.default_rng(number))
    others = [name for name in DESIGNERS if name != category and not any({name, category} <= s for s in LOOK_ALIKES)]
    is_room = number % 4 == 0 or category == FURNITURE.name
    surfaces = _room(rng) if is_room else _surfaces(str(rng.generator.choice(others)), rng)
    return Shape(f"distractor-{number}", to_unit_sphere(sample([surfaces], points, rng.generator)[0]))
