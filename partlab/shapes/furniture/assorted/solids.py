"""Closed solids with exact edges, each one grid of points, and ways to place them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, outline

Designer = Callable[[DesignSampler], Design]
Span = tuple[float, float]
# Paths are written as lists that mix tuples and arrays.
Points = np.ndarray | Sequence[Any]

SQUARE = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)], float)
CIRCLE = outline(2, 10)
MIRROR = np.array([-1, 1, 1])


def loft(rings: np.ndarray) -> Surface:
    """The solid through (K, N, 3) closed convex rings, capped at both ends."""
    caps = np.repeat(rings[[0, -1], :-1].mean(1, keepdims=True), rings.shape[1], 1)
    return np.concatenate([caps[:1], rings, caps[1:]])


def stack(plans: ArrayLike, heights: ArrayLike) -> Surface:
    """The solid through closed (x, z) outlines: one for each height, or one for all."""
    levels = np.asarray(heights, float)
    flat = np.asarray(plans, float)
    rings = np.empty((len(levels), flat.shape[-2], 3))
    rings[..., ::2] = flat
    rings[..., Y] = levels[:, None]
    return loft(rings)


def about(half: float, centre: float = 0) -> Span:
    return centre - half, centre + half


def box(x: Span, y: Span, z: Span) -> Surface:
    return stack([(x[0], z[0]), (x[1], z[0]), (x[1], z[1]), (x[0], z[1]), (x[0], z[0])], y)


def rounded_rectangle(x: float, z: float, radius: float) -> np.ndarray:
    """A closed outline of half sizes ``x`` and ``z``, with straight sides."""
    radius = min(radius, x, z)
    angles = (np.arange(4)[:, None] + np.linspace(0, 1, 4)).ravel() * np.pi / 2
    centres = np.repeat(SQUARE[:4], 4, 0) * (x - radius, z - radius)
    plan = centres + radius * np.stack([np.cos(angles), np.sin(angles)], -1)
    return np.concatenate([plan, plan[:1]])


def padded(plan: np.ndarray, y: Span, radius: float) -> Surface:
    """A plate over an outline about the origin, with its upper and lower edges rounded."""
    half = np.abs(plan).max(0)
    radius = min(radius, (y[1] - y[0]) / 2, half.min())
    steps = radius * np.array([0, 0.3, 1])
    insets = np.r_[steps[::-1], steps]
    return stack(plan * (1 - insets[:, None, None] / half), np.r_[y[0] + steps, y[1] - steps[::-1]])


def cushion(x: Span, y: Span, z: Span, radius: float) -> Surface:
    plan = rounded_rectangle(abs(x[1] - x[0]) / 2, abs(z[1] - z[0]) / 2, radius)
    return padded(plan, y, radius) + np.array([sum(x) / 2, 0, sum(z) / 2])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)


def sweep(path: Points, section: np.ndarray, scales: ArrayLike = 1, across: int | None = None) -> Surface:
    """A closed section drawn along a path. Its first coordinate stays along the axis ``across``."""
    spine = np.asarray(path, float)
    sizes = np.atleast_1d(np.asarray(scales, float))
    if len(spine) == 2 and len(sizes) > 2:
        spine = np.linspace(spine[0], spine[1], len(sizes))
    sizes = np.interp(np.linspace(0, 1, len(spine)), np.linspace(0, 1, len(sizes)), sizes)
    steps = _unit(spine[1:] - spine[:-1])
    along = _unit(np.concatenate([steps[:1], steps[1:] + steps[:-1], steps[-1:]]))
    axis = int(np.abs(along).max(0).argmin()) if across is None else across
    side = _unit(np.eye(3)[axis] - along * along[:, axis, None])
    normal = along[:, [1, 2, 0]] * side[:, [2, 0, 1]] - along[:, [2, 0, 1]] * side[:, [1, 2, 0]]
    return loft(spine[:, None] + sizes[:, None, None] * (section @ np.stack([side, normal], 1)))


def plank(path: Points, width: float, thickness: float, across: int = X) -> Surface:
    return sweep(path, SQUARE * (width / 2, thickness / 2), across=across)


class Stock(NamedTuple):
    """The bar that a frame is cut from, so that its members match."""

    radius: float
    square: bool = False
    aspect: float = 1

    def rod(self, path: Points, scales: ArrayLike = 1) -> Surface:
        return sweep(path, (SQUARE if self.square else CIRCLE) * (self.radius, self.radius * self.aspect), scales)

    def crossbar(self, end: ArrayLike, scale: float = 1) -> Surface:
        """A rod from a point to its mirror image."""
        return self.rod([np.asarray(end), np.asarray(end) * MIRROR], scale)


def timber(rng: DesignSampler, scale: float = 1) -> Stock:
    radius = rng.uniform(0.013, 0.024) if rng.bernoulli(0.88) else rng.uniform(0.024, 0.042)
    square = rng.bernoulli(0.68)
    return Stock(radius * scale, square, rng.uniform(0.75, 1.4) if square and rng.bernoulli(0.35) else 1)


def metal(rng: DesignSampler, scale: float = 1) -> Stock:
    return Stock(rng.uniform(0.007, 0.015) * scale, rng.bernoulli(0.2))


def sheet(grid: np.ndarray, thickness: ArrayLike) -> Surface:
    """A curved (U, V, 3) grid given a thickness, with its edges closed."""
    normals = _unit(np.cross(np.gradient(grid, axis=0), np.gradient(grid, axis=1)))
    offset = normals * np.asarray(thickness)[..., None] / 2
    front = grid + offset
    rings = np.concatenate([front, (grid - offset)[:, ::-1], front[:, :1]], 1)
    seams = np.concatenate([grid, grid[:, ::-1], grid[:, :1]], 1)
    return np.concatenate([seams[:1], rings, seams[-1:]])


def curve(controls: Points, count: int = 7) -> np.ndarray:
    """Points on the Bézier curve of the controls."""
    points = np.asarray(controls, float)[:, None]
    share = np.linspace(0, 1, count)[:, None]
    while len(points) > 1:
        points = points[:-1] * (1 - share) + points[1:] * share
    return points[0]


def bent(corners: Points, radius: float) -> np.ndarray:
    """A path with straight runs, and bends of about the same radius whatever the runs' lengths."""
    points = np.asarray(corners, float)
    path = [points[:1]]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        ends = [end - corner for end in (before, after)]
        ends = [corner + end * min(0.48, radius / (float(np.linalg.norm(end)) + 1e-9)) for end in ends]
        path.append(curve([ends[0], corner, ends[1]], 4))
    return np.concatenate([*path, points[-1:]])


def at_height(path: np.ndarray, y: ArrayLike) -> np.ndarray:
    """Where a rising path passes the height or heights ``y``."""
    return np.stack([np.interp(np.asarray(y), path[:, Y], path[:, axis]) for axis in (X, Y, Z)], -1)


def moved(surfaces: Iterable[Surface], x: float = 0, y: float = 0, z: float = 0) -> list[Surface]:
    return [surface + np.array([x, y, z]) for surface in surfaces]


def turned(surfaces: Iterable[Surface], axis: int, angle: float, pivot: ArrayLike = (0, 0, 0)) -> list[Surface]:
    """The surfaces rotated about an axis. About x, a negative angle leans them backwards."""
    plane = [(axis + 1) % 3, (axis + 2) % 3]
    matrix = np.eye(3)
    matrix[np.ix_(plane, plane)] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return [(surface - np.asarray(pivot)) @ matrix + np.asarray(pivot) for surface in surfaces]


def fourfold(*surfaces: Surface) -> list[Surface]:
    """The surfaces and their mirror images across x = 0 and z = 0."""
    return [surface * [x, 1, z] for surface in surfaces for x in (1, -1) for z in (1, -1)]


def sometimes(rng: DesignSampler, probability: float, low: float, high: float) -> float:
    """A measure that many designs lack altogether."""
    return rng.uniform(low, high) if rng.bernoulli(probability) else 0.0


def either_side(rng: DesignSampler) -> int:
    return 1 if rng.bernoulli(0.5) else -1


def one_of(rng: DesignSampler, *weighted: tuple[float, Designer]) -> Design:
    odds = np.array([weight for weight, _ in weighted], float)
    return weighted[rng.generator.choice(len(odds), p=odds / odds.sum())][1](rng)


def all_surfaces(design: Design) -> list[Surface]:
    return [surface for piece in design.values() for surface in piece.surfaces]


def whole(surfaces: Sequence[Surface]) -> Design:
    return {"whole": Piece("", list(surfaces))}
