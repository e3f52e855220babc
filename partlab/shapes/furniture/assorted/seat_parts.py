"""Seats, backs and arms, which the chairs combine freely."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.assorted.solids import (
    SQUARE,
    Span,
    Stock,
    about,
    at_height,
    bent,
    box,
    curve,
    cushion,
    padded,
    plank,
    rounded_rectangle,
    sheet,
    sometimes,
)
from partlab.shapes.furniture.surfaces import DesignSampler, Piece, Surface, outline, paired


def seat(rng: DesignSampler, x: float, z: float, level: float, narrowing: float = 0, style: str = "") -> Piece:
    """A seat whose underside is at ``level``, narrower at the rear by the share ``narrowing``."""
    style = style or rng.style(square=5, cushioned=4, scooped=1, slatted=1)
    y = (level, level + (rng.uniform(0.04, 0.1) if style == "cushioned" else rng.uniform(0.012, 0.04)))
    match style:
        case "slatted":
            count = rng.integer(4, 9)
            half = rng.uniform(0.65, 0.92) / count
            slats = [box(about(1), y, about(half, at)) for at in np.linspace(half - 1, 1 - half, count)]
            slats += paired(box((0.82, 0.96), (level - 0.015, level), about(1)))
            order = [X, Y, Z] if rng.bernoulli(0.6) else [Z, Y, X]
            surfaces = [slat[..., order] * [x, 1, z] for slat in slats]
        case "round":
            surfaces = [padded(outline(rng.uniform(2, 2.5)) * (x, z), y, 0.012)]
        case "scooped":
            across = np.linspace(-1, 1, 7)
            along = np.linspace(-1, 1, 6)[:, None]
            dish = rng.uniform(0.008, 0.03) * (across**2 - 0.7) - 0.015 * np.maximum(along, 0) ** 3
            grid = np.stack(np.broadcast_arrays(x * across * (1 - 0.06 * along**4), level + 0.01 + dish, z * along), -1)
            surfaces = [sheet(grid, y[1] - y[0] + 0.004)]
        case "cushioned":
            surfaces = [padded(rounded_rectangle(x, z, rng.uniform(0.015, 0.1)), y, rng.uniform(0.01, 0.04))]
        case _:
            surfaces = [padded(rounded_rectangle(x, z, 0.002 + sometimes(rng, 0.5, 0.01, 0.07)), y, 0.003)]
    for surface in surfaces:
        surface[..., X] *= 1 - narrowing * (1 - surface[..., Z] / z) / 2
    return Piece(style, surfaces)


class BackFrame(NamedTuple):
    """The curved face between two back posts. On it, u runs from -1 to 1 across and v from 0 to 1 upwards.

    Attributes:
        post: The right-hand post's rising path.
        wrap: How far the middle lies behind the posts.
        arch: How far the middle of the top rises above the posts.
    """

    post: np.ndarray
    wrap: float = 0
    arch: float = 0

    @property
    def height(self) -> float:
        return float(self.post[-1, Y] - self.post[0, Y])

    def at(self, u: ArrayLike, v: ArrayLike) -> np.ndarray:
        across = np.asarray(u, float)
        up = np.asarray(v, float) + 0 * across
        points = at_height(self.post, self.post[0, Y] + up * self.height)
        points[..., X] *= across
        points[..., Y] += self.arch * (1 - across**2) * up
        points[..., Z] -= self.wrap * (1 - across**2) * np.minimum(1, 0.2 + 2 * up)
        return points

    def patch(self, u: Span, v: Span, thickness: float) -> Surface:
        columns = np.linspace(*u, 7 if u[1] - u[0] > 0.8 else 2)
        rows = np.linspace(*v, 6 if v[1] - v[0] > 0.35 else 2)
        return sheet(self.at(columns, rows[:, None]), thickness)

    def pad(self, v: Span, thickness: float, squareness: float = 12, width: float = 1.08) -> Surface:
        """A panel with rounded corners and soft edges."""
        steps = np.sin(np.linspace(-1, 1, 9) * np.pi / 2)
        rows = steps[:, None]
        widths = width * (1 - np.abs(0.97 * rows) ** squareness) ** (1 / squareness)
        swell = (1 - 0.55 * rows**8) * (1 - 0.55 * steps**8)
        return sheet(self.at(steps * widths, v[0] + (v[1] - v[0]) * (rows + 1) / 2), thickness * swell)


def back_frame(rng: DesignSampler, foot: ArrayLike, height: float, lean: float, wrap: float = 0.05) -> BackFrame:
    flare = sometimes(rng, 0.35, -0.035, 0.035)
    bow = sometimes(rng, 0.5, -0.015, 0.05) * min(1, height * 2)
    post = np.asarray(foot) + curve(
        [(0, 0, 0), (flare, height / 2, bow - lean * height / 2), (flare, height, -lean * height)], 5
    )
    return BackFrame(post, sometimes(rng, 0.65, 0.2 * wrap, wrap), sometimes(rng, 0.35, 0.01, 0.06))


def infill(rng: DesignSampler, frame: BackFrame, stock: Stock, form: str = "") -> Piece:
    """What spans the posts of a back."""
    form = form or rng.style(
        ladder=3.5,
        slatted=3.5,
        spindles=1.5,
        splat=1.2,
        crossed=1,
        banded=3,
        solid=1.5,
        cushioned=2.5,
        round=0.6,
        grid=0.4,
    )
    thickness = float(np.clip(stock.radius * rng.uniform(0.7, 1.3), 0.008, 0.05))
    crest = min(rng.uniform(0.03, 0.11) / frame.height, 0.45)
    rail = min(rng.uniform(0.02, 0.05) / frame.height, 0.2)
    start = sometimes(rng, 0.7, 0.08, 0.35)
    top = 1 - sometimes(rng, 0.25, 0.02, 0.08)
    full = (-1.0, 1.0)
    surfaces = [frame.patch(full, (top - crest, top), thickness)]
    if start and form in ("slatted", "spindles", "splat", "crossed", "grid"):
        surfaces.append(frame.patch(full, (start, start + rail), thickness))
    rows = np.linspace(start + rail / 2 * bool(start), top - crest / 2, 5)
    match form:
        case "ladder":
            count = rng.integer(2, 5)
            size = min(crest if rng.bernoulli(0.6) else rail, 0.6 / count)
            levels = np.linspace(rng.uniform(0.15, 1.1 / count), top - crest, count)[:-1]
            surfaces += [frame.patch(full, (level, level + size), thickness) for level in levels]
        case "slatted" | "spindles" | "grid":
            count = rng.integer(2, 7) + 2 * (form == "spindles")
            places = np.linspace(-1, 1, count + 2)[1:-1] * rng.uniform(0.75, 1.1)
            fan = np.linspace(1 - sometimes(rng, 0.25, 0.1, 0.4), 1, 5)
            width = frame.post[0, X] * rng.uniform(0.45, 1.2) / (count + 1)
            for u in places:
                path = frame.at(u * fan, rows)
                surfaces.append(
                    Stock(thickness * 0.4).rod(path) if form == "spindles" else plank(path, width, thickness * 0.6)
                )
            if form == "grid":
                surfaces += [frame.patch(full, about(rail / 3, v), thickness * 0.6) for v in rows[1:-1]]
        case "splat":
            widths = rng.uniform(0.2, 0.55) * (1 + sometimes(rng, 0.4, 0.2, 0.5) * rng.generator.uniform(-1, 1, (5, 1)))
            surfaces.append(sheet(frame.at(widths * np.linspace(-1, 1, 3), rows[:, None]), thickness * 0.7))
        case "crossed":
            surfaces += paired(
                plank(frame.at(np.linspace(-1, 1, 5), rows), thickness * 0.8, rng.uniform(0.02, 0.04), Z)
            )
        case "banded":
            span = (rng.uniform(0.4, 0.8), 1.0)
            soft = rng.bernoulli(0.4)
            surfaces = [
                frame.pad(span, rng.uniform(0.025, 0.05), 8, 1.15)
                if soft
                else frame.patch((-1.05, 1.05), span, thickness)
            ]
        case "solid":
            surfaces.append(frame.patch(full, (start, top), thickness * 0.8))
        case "cushioned":
            surfaces = [frame.pad((start * rng.integer(0, 1), 1), rng.uniform(0.045, 0.1), rng.uniform(12, 50), 1.12)]
        case _:
            surfaces = [frame.pad((start, 1), rng.uniform(0.025, 0.06), rng.uniform(2.2, 3.5), 1.1)]
    return Piece({"spindles": "slatted", "splat": "", "grid": ""}.get(form, form), surfaces)


def framed_back(rng: DesignSampler, frame: BackFrame, stock: Stock) -> Piece:
    back = infill(rng, frame, stock)
    # An oval hides its posts, which would otherwise stand out like horns.
    post = frame.post[:4] if back.style == "round" else frame.post
    return Piece(back.style, back.surfaces + paired(stock.rod(post, [1, 1 - sometimes(rng, 0.4, 0.1, 0.3)])))


def frame_arms(rng: DesignSampler, root: np.ndarray, frame: BackFrame, stock: Stock) -> Piece:
    """Arms that rise from ``root``, the top of the front leg, and end on the back posts."""
    level = root[Y] + min(rng.uniform(0.18, 0.28), 0.9 * frame.height)
    rear = at_height(frame.post, level + sometimes(rng, 0.4, -0.02, 0.04))
    root = root - [0, 0, sometimes(rng, 0.3, 0.04, 0.12)]
    elbow = np.array([root[X] + sometimes(rng, 0.5, 0, 0.035), level, root[Z]])
    if rng.bernoulli(0.4):
        return Piece("sloping", paired(stock.rod(bent([root, elbow, rear], rng.uniform(0.04, 0.16)), 0.9)))
    tip = elbow + np.array([0, 0, rng.uniform(0.015, 0.06)])
    middle = (tip + rear) / 2 + [sometimes(rng, 0.4, 0, 0.04), sometimes(rng, 0.3, -0.03, 0.03), 0]
    rest = curve([tip, middle, rear], 5)
    surfaces = [
        stock.rod([root, elbow]),
        plank(rest, max(rng.uniform(0.03, 0.075), 2 * stock.radius), rng.uniform(0.016, 0.035)),
    ]
    if rng.bernoulli(0.2):
        surfaces += [stock.rod([root + (frame.post[0] - root) * i / 4, rest[i]], 0.5) for i in (1, 2, 3)]
    return Piece("post", paired(*surfaces))


def mounted_arms(rng: DesignSampler, x: float, z: float, level: float) -> Piece:
    """Arms that are screwed under a seat, as on office chairs."""
    style = rng.style(t_shaped=4, loop=3, sloping=1, hooked=1.2)
    out = x + rng.uniform(0.01, 0.05)
    top = level + rng.uniform(0.22, 0.32)
    front = z * rng.uniform(0.35, 0.8)
    stock = Stock(rng.uniform(0.01, 0.022), rng.bernoulli(0.5), rng.uniform(0.6, 1))
    rest = cushion(about(rng.uniform(0.025, 0.048), out), about(0.015, top), (-z * rng.uniform(0.4, 0.7), front), 0.015)
    root = [(x * 0.6, level, 0), (out, level, 0)]
    if style == "t-shaped":
        stem = Stock(rng.uniform(0.014, 0.028), True, 0.6).rod(bent([*root, (out, top, 0)], 0.05))
        return Piece(style, paired(stem, rest))
    waist = z * rng.uniform(0.1, 0.6)
    corners = [(out, level, waist), (out, top, front + 0.03), (out, top, -z * 0.75)]
    if style == "loop":
        corners += [(out, level, -waist), (out, level, waist)]
    elif style == "sloping":
        corners[-1] = (x * 0.85, top + 0.02, -z - 0.05)
    else:
        corners = [(out, level, -waist), (out, top, -z * 0.75), (out, top, front)]
    bracket = plank([(x * 0.6, level, corners[0][Z]), corners[0]], 0.05, 0.02, Z)
    surfaces = [stock.rod(bent(corners, rng.uniform(0.04, 0.1))), bracket] + [rest] * rng.bernoulli(0.4)
    return Piece("" if style == "hooked" else style, paired(*surfaces))


def seat_rails(front: np.ndarray, rear: np.ndarray, drop: float, thickness: float) -> list[Surface]:
    """An apron hung between the tops of the legs."""
    corners = np.array([front, front, rear, rear]) - [0, drop / 2, 0]
    corners[:, X] *= SQUARE[:4, 0]
    return [plank([corners[i - 1], corners[i]], drop, thickness, Y) for i in range(4)]
