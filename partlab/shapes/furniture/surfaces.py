"""Surfaces to build furniture from. Each is a (U, V, 3) grid of points; sizes are in metres."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from partlab.files.meshes import sample_triangles

Surface = np.ndarray


class Piece(NamedTuple):
    """One part of a design, and the name of its style."""

    style: str
    surfaces: list[Surface]


Design = dict[str, Piece]


class DesignSampler:
    """The random draws that a design is made from."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.generator = generator

    def uniform(self, low: float, high: float) -> float:
        return float(self.generator.uniform(low, high))

    def bernoulli(self, probability: float) -> bool:
        return self.uniform(0, 1) < probability

    def integer(self, low: int, high: int) -> int:
        return int(self.generator.integers(low, high + 1))

    def style(self, **weights: float) -> str:
        odds = np.array(list(weights.values()), float)
        return list(weights)[self.generator.choice(len(odds), p=odds / odds.sum())].replace("_", "-")


def outline(squareness: float, corners: int = 24) -> np.ndarray:
    """A closed (corners + 1, 2) superellipse in [-1, 1]²: a circle at 2, nearly a square at 20."""
    angles = np.linspace(0, 2 * np.pi, corners + 1)
    circle = np.stack([np.cos(angles), np.sin(angles)], -1)
    return circle / (np.abs(circle) ** squareness).sum(-1, keepdims=True) ** (1 / squareness)


def lathe(radii: ArrayLike, heights: ArrayLike, squareness: float = 2, depth: float = 1) -> Surface:
    """A profile turned about y, and stretched along z by ``depth``."""
    ring = outline(squareness) * np.asarray(radii)[:, None, None]
    levels = np.broadcast_to(np.asarray(heights)[:, None], ring.shape[:2])
    return np.stack([ring[..., 0], levels, ring[..., 1] * depth], -1)


def slab(centre: ArrayLike, size: Sequence[float], squareness: float = 30, softness: float = 0) -> Surface:
    """A box, disc or cushion of (x, y, z) ``size``. ``softness`` rounds its top and bottom edges."""
    width, height, depth = size
    inset = min(softness * height / min(width, depth), 0.35)
    radii = np.array([0, 0.3, 0.6, 1 - inset, 1 - inset / 3, 1])
    levels = np.array([1, 1, 1, 1, 1 - softness / 3, 1 - softness]) * height / 2
    profile = np.r_[radii, radii[::-1]] * width / 2, np.r_[-levels, levels[::-1]]
    return lathe(*profile, squareness, depth / width) + np.asarray(centre)


def board(centre: ArrayLike, size: Sequence[float], squareness: float = 30, softness: float = 0) -> Surface:
    """A slab stood up to face z."""
    return slab((0, 0, 0), (size[0], size[2], size[1]), squareness, softness)[..., [0, 2, 1]] + np.asarray(centre)


def tube(path: ArrayLike, radius: ArrayLike, squareness: float = 2) -> Surface:
    """A capped rod along (K, 3) ``path``. Several radii are spread evenly along it."""
    spine = np.asarray(path, float)
    radii = np.atleast_1d(np.asarray(radius, float))
    if len(spine) == 2:
        spine = np.linspace(spine[0], spine[1], max(len(radii), 2))
    radii = np.interp(np.linspace(0, 1, len(spine)), np.linspace(0, 1, len(radii)), radii)
    along = np.gradient(spine, axis=0)
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-12
    side = np.cross(along, np.eye(3)[np.abs(along).max(0).argmin()])
    side /= np.linalg.norm(side, axis=1, keepdims=True) + 1e-12
    section = outline(squareness, 8) @ np.stack([side, np.cross(along, side)], 1)
    ends = np.broadcast_to(spine[[0, -1], None], (2, 9, 3))
    return np.concatenate([ends[:1], spine[:, None] + radii[:, None, None] * section, ends[1:]])


def rounded(corners: ArrayLike, cut: float = 0.15) -> np.ndarray:
    """A path through ``corners`` with its bends rounded; a cut of 0.25 makes it a smooth curve."""
    path = np.asarray(corners, float)
    for share in (cut, 0.25):
        steps = np.diff(path, axis=0)
        inner = np.stack([path[:-1] + share * steps, path[1:] - share * steps], 1).reshape(-1, 3)
        path = np.concatenate([path[:1], inner, path[-1:]])
    return path


def hoop(radius: float, height: float, thickness: float) -> Surface:
    return tube(lathe([radius], [height])[0], thickness)


def paired(*surfaces: Surface) -> list[Surface]:
    """The surfaces and their mirror images across x = 0."""
    return [surface * [sign, 1, 1] for surface in surfaces for sign in (1, -1)]


def around(count: int, *surfaces: Surface, start: float = 0) -> list[Surface]:
    """``count`` copies of the surfaces, evenly turned about y."""
    angles = start + np.arange(count) * 2 * np.pi / count
    turns = [np.array([[np.cos(a), 0, -np.sin(a)], [0, 1, 0], [np.sin(a), 0, np.cos(a)]]) for a in angles]
    return [surface @ turn for surface in surfaces for turn in turns]


def sample(groups: Sequence[Sequence[Surface]], count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """``count`` points, uniform by area and in random order, and the group of each."""
    triangles = []
    owners = []
    for group, surfaces in enumerate(groups):
        for grid in surfaces:
            a = grid[:-1, :-1]
            b = grid[1:, :-1]
            c = grid[:-1, 1:]
            d = grid[1:, 1:]
            triangles.append(np.stack([a, b, c, d, b, c], -2).reshape(-1, 3, 3))
            owners.append(np.full(len(triangles[-1]), group))
    corners = np.concatenate(triangles)
    chosen, weights = sample_triangles(corners, count, rng)
    return np.einsum("nc,ncd->nd", weights, corners[chosen]), np.concatenate(owners)[chosen]
