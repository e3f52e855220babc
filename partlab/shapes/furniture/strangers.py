"""Things that a model of one category should refuse: other furniture, and whole rooms."""

import numpy as np

from partlab.shapes.frames import to_unit_sphere
from partlab.shapes.furniture import DESIGNERS
from partlab.shapes.furniture.surfaces import Dice, Surface, sample
from partlab.shapes.shape import Shape

# Scans of these are too alike to be told apart with any confidence.
LOOK_ALIKES = ({"chair", "sofa"}, {"cabinet", "bookshelf", "bin"}, {"bed", "sofa"})


def _surfaces(category: str, dice: Dice) -> list[Surface]:
    return [surface for piece in DESIGNERS[category](dice).values() for surface in piece.surfaces]


def _room(dice: Dice) -> list[Surface]:
    x, z, height = dice(1.5, 4), dice(1.5, 4), dice(2, 3)
    corners = np.array([(-x, 0, -z), (x, 0, -z), (x, 0, z), (-x, 0, z), (-x, 0, -z)])
    walls = corners[: dice.count(1, 5)]
    room = [corners[np.array([[0, 1], [3, 2]])], np.stack([walls, walls + np.array([0, height, 0])])]
    # Cleaning may have taken the floor away, and a crop the walls.
    room = [surface for surface in room if dice.chance(0.6)]
    for _ in range(dice.count(3, 10)):
        place = np.array([dice(-x, x), 0, dice(-z, z)]) * 0.8
        room += [surface + place for surface in _surfaces(str(dice.rng.choice(list(DESIGNERS))), dice)]
    return room


def stranger(category: str, number: int, points: int) -> Shape:
    """An unlabelled shape that is no ``category``; every fourth is a room."""
    dice = Dice(np.random.default_rng(number))
    others = [name for name in DESIGNERS if name != category and not any({name, category} <= s for s in LOOK_ALIKES)]
    surfaces = _surfaces(str(dice.rng.choice(others)), dice) if number % 4 else _room(dice)
    return Shape(f"stranger-{number}", to_unit_sphere(sample([surfaces], points, dice.rng)[0]))
