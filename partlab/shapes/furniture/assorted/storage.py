"""Cabinets and bookshelves."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.solids import Span, about, box, fourfold, metal, one_of, sometimes, timber, whole
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Surface, paired


class Proportions(NamedTuple):
    """Ranges of half width, half depth and height, and the share of bays that are open."""

    x: Span
    z: Span
    height: Span
    openness: float


CABINETS = {
    "chest": Proportions((0.2, 0.8), (0.19, 0.27), (0.55, 1.25), 0.03),
    "wardrobe": Proportions((0.25, 1), (0.23, 0.32), (1.6, 2.3), 0.07),
    "nightstand": Proportions((0.17, 0.3), (0.15, 0.23), (0.2, 0.6), 0.35),
    "sideboard": Proportions((0.5, 1), (0.18, 0.26), (0.5, 0.9), 0.18),
    "bench": Proportions((0.45, 1), (0.17, 0.25), (0.24, 0.52), 0.5),
    "kitchen": Proportions((0.15, 0.6), (0.16, 0.31), (0.6, 0.9), 0.08),
}


def carcass(x: Span, y: Span, z: float, thickness: float, rows: int, columns: int, backed: bool) -> list[Surface]:
    """A grid of open compartments."""
    half = thickness / 2
    surfaces = [box(x, about(half, at), about(z)) for at in np.linspace(y[0] + half, y[1] - half, rows + 1)]
    surfaces += [box(about(half, at), y, about(z)) for at in np.linspace(x[0] + half, x[1] - half, columns + 1)]
    return surfaces + [box(x, y, (-z, 0.006 - z))] * backed


def fronts(rng: DesignSampler, x: Span, y: Span, z: float, columns: int, rows: int) -> list[Surface]:
    """Doors or drawers with their handles, on the face at ``z``."""
    handle = rng.style(bar=3, knob=3, none=2)
    gap = rng.uniform(0.002, 0.012)
    face = z + rng.uniform(0.004, 0.02)
    reach = face + rng.uniform(0.015, 0.035)
    length = 0.014 if handle == "knob" else rng.uniform(0.04, 0.1)
    surfaces = []
    for column, (left, right) in enumerate(pairwise(np.linspace(*x, columns + 1))):
        for low, high in pairwise(np.linspace(*y, rows + 1)):
            surfaces.append(box((left + gap, right - gap), (low + gap, high - gap), (z - 0.002, face)))
            girth = 0.014 if handle == "knob" else 0.006
            if handle == "none":
                continue
            if high - low > 0.42:
                surfaces.append(
                    box(
                        about(girth, left + 0.05 if column % 2 else right - 0.05),
                        about(length, (low + high) / 2),
                        (face, reach),
                    )
                )
            else:
                surfaces.append(
                    box(about(length, (left + right) / 2), about(girth, 0.4 * low + 0.6 * high), (face, reach))
                )
    return surfaces


def _underframe(rng: DesignSampler, x: float, z: float, tall: bool) -> tuple[list[Surface], float]:
    """What a body stands on, and how high it lifts it."""
    form = rng.style(flat=2, plinth=4, feet=1 if tall else 4, legs=0.1 if tall else 1.5, casters=0 if tall else 0.5)
    lift = {"flat": 0, "legs": rng.uniform(0.15, 0.42)}.get(form, rng.uniform(0.04, 0.13))
    match form:
        case "plinth":
            inset = rng.uniform(-0.015, 0.05)
            return [box(about(x - inset * rng.integer(0, 1)), (0, lift), (-z, z - inset))], lift
        case "feet" | "legs":
            return bases.feet(rng, x, z, lift), lift
        case "casters":
            return bases.casters(x - 0.04, z - 0.04, lift), lift
    return [], lift


def _bay(rng: DesignSampler, x: Span, y: Span, z: float, openness: float) -> list[Surface]:
    height = y[1] - y[0]
    if rng.bernoulli(openness):
        return carcass(x, y, z, 0.018, max(1, round(height / rng.uniform(0.2, 0.4))), 1, rng.bernoulli(0.85))
    drawers = height < 1.3 and rng.bernoulli(0.6)
    rows = max(1, round(height / rng.uniform(0.16, 0.3))) if drawers else 1
    columns = max(1, round((x[1] - x[0]) / (0.8 if drawers else 0.45)))
    return [box(x, y, about(z)), *fronts(rng, x, y, z, columns, rows)]


def cabinet(rng: DesignSampler) -> Design:
    use = CABINETS[rng.style(chest=3, wardrobe=2.5, nightstand=2, sideboard=2, bench=2, kitchen=1.5)]
    x = rng.uniform(*use.x)
    z = rng.uniform(*use.z)
    height = rng.uniform(*use.height)
    surfaces, lift = _underframe(rng, x, z, height > 1.3)
    top = lift + height
    split = [lift + height * rng.uniform(0.3, 0.75)] * rng.bernoulli(0.5)
    for bay in pairwise(np.linspace(-x, x, rng.integer(1, max(1, min(3, int(x / 0.22)))) + 1)):
        for y in pairwise([lift, *split, top]):
            surfaces += _bay(rng, bay, y, z, use.openness)
    overhang = sometimes(rng, 0.5, 0.008, 0.035)
    surfaces.append(box(about(x + overhang), (top, top + rng.uniform(0.012, 0.04)), (-z, z + overhang + 0.01)))
    if 0.6 < height < 1 and rng.bernoulli(0.12):
        dresser = _bay(rng, about(x), (top, top + rng.uniform(0.6, 1.1)), z * 0.6, 0.6)
        surfaces += [surface - [0, 0, z * 0.4] for surface in dresser]
    return whole(surfaces)


def _books(rng: DesignSampler, x: Span, y: Span, z: float) -> list[Surface]:
    """Runs of books, each one block, since a scan cannot tell the volumes apart."""
    edges = np.sort(rng.generator.uniform(*x, rng.integer(3, 7)))
    tallest = min(y[1] - y[0], 0.36)
    return [
        box(run, (y[0], y[0] + tallest * rng.uniform(0.5, 0.9)), (-z * 0.9, z * rng.uniform(0.2, 0.9)))
        for run in pairwise([x[0], *edges])
        if rng.bernoulli(0.8)
    ]


def _bookcase(rng: DesignSampler) -> Design:
    cubes = rng.bernoulli(0.3)
    columns = rng.integer(1, 4) if cubes else 1 + rng.bernoulli(0.3) + rng.bernoulli(0.1)
    rows = rng.integer(2, 5 if cubes else 7)
    pitch = rng.uniform(0.27, 0.39)
    x = columns * (pitch if cubes else rng.uniform(0.38, 0.92)) / 2
    z = rng.uniform(0.12, 0.21)
    surfaces, lift = ([], 0.0) if cubes and rng.bernoulli(0.8) else _underframe(rng, x, z, rows > 3)
    y = (lift, lift + rows * pitch)
    surfaces += carcass(about(x), y, z, rng.uniform(0.016, 0.05), 1, 1, rng.bernoulli(0.2 if cubes else 0.8))
    levels = np.linspace(*y, rows + 1)
    levels[1:-1] += rng.generator.uniform(-1, 1, rows - 1) * sometimes(rng, 0.4 * (not cubes), 0.02, 0.07)
    half = rng.uniform(0.008, 0.014)
    surfaces += [box(about(x), about(half, level), (-z, z - 0.005)) for level in levels[1:-1]]
    irregular = rng.bernoulli(0.15)
    stocked = sometimes(rng, 0.4, 0.3, 1)
    doors = rng.bernoulli(0.15)
    for row, span in enumerate(pairwise(levels)):
        edges = np.linspace(-x, x, columns + 1 + irregular)
        edges[1:-1] += irregular * rng.uniform(-0.6, 0.6) * x / (columns + 1)
        surfaces += [box(about(half, edge), span, about(z)) for edge in edges[1:-1]]
        if doors and row < rows // 2:
            surfaces += fronts(rng, about(x), span, z, columns, 1)
        elif rng.bernoulli(stocked):
            surfaces += _books(rng, about(x), span, z)
    return whole(surfaces)


def _rack(rng: DesignSampler) -> Design:
    """Shelves between posts; the front posts of a ladder shelf lean back."""
    x = rng.uniform(0.25, 0.65)
    z = rng.uniform(0.13, 0.26)
    height = rng.uniform(0.7, 2)
    stock = timber(rng) if rng.bernoulli(0.5) else metal(rng, 1.2)
    lean = sometimes(rng, 0.3, 1, 1.6) * z
    post = stock.rod([(x, 0, z), (x, height, z - lean)])
    surfaces = paired(post, stock.rod([(x, 0, -z), (x, height, -z)])) if lean else fourfold(post)
    half = rng.uniform(0.007, 0.02)
    stocked = sometimes(rng, 0.3, 0.3, 1)
    levels = np.linspace(
        rng.uniform(0.05, 0.2),
        height - sometimes(rng, 0.5, 0.02, 0.15) - half,
        max(2, round(height / rng.uniform(0.28, 0.45)) + 1),
    )
    for level in levels:
        surfaces.append(box(about(x), about(half, level), (-z, z - lean * level / height)))
        if not lean and level < levels[-1] and rng.bernoulli(stocked):
            surfaces += _books(rng, about(x), (level, level + levels[1] - levels[0]), z)
    if rng.bernoulli(0.3):
        surfaces += paired(stock.rod([(x, levels[0], -z), (-x, levels[-1] * 0.8, -z)], 0.35))
    return whole(surfaces)


def bookshelf(rng: DesignSampler) -> Design:
    return one_of(rng, (7, _bookcase), (3, _rack))
