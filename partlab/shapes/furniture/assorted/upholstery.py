"""Armchairs, tub chairs and sofas."""

from itertools import pairwise

import numpy as np

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.solids import (
    Stock,
    about,
    bent,
    cushion,
    either_side,
    padded,
    rounded_rectangle,
    sheet,
    sometimes,
    timber,
    turned,
)
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, outline, paired


def _arms(rng: DesignSampler, x: float, z: float, low: float, top: float, softness: float) -> Piece:
    thickness = rng.uniform(0.06, 0.24)
    form = rng.style(block=5, rolled=2.5, sloped=2, open=1.2)
    if form == "open":
        stock = timber(rng)
        out = x + stock.radius * 0.8
        path = bent([(out, low, z - 0.05), (out, top, z - 0.05), (out, top, 0.05 - z), (out, low, 0.05 - z)], 0.05)
        return Piece("loop", paired(stock.rod(path)))
    arm = cushion((x - 0.01, x + thickness), (low, top), (-z, z - sometimes(rng, 0.3, 0.02, 0.14)), softness)
    rise = (arm[..., Y] - low) / (top - low)
    surfaces = [arm]
    if form == "rolled":
        radius = thickness * rng.uniform(0.55, 0.7)
        surfaces.append(Stock(radius).rod([(x + radius, top - radius * 0.7, end) for end in (-z, arm[..., Z].max())]))
    else:
        arm[..., X] += sometimes(rng, 0.3, 0.02, 0.08) * rise
    if form == "sloped":
        arm[..., Y] += rng.uniform(0.03, 0.12) * rise * (0.3 - arm[..., Z] / z)
    return Piece("cushioned", paired(*surfaces))


def upholstered(rng: DesignSampler, x: float, seats: int) -> Design:
    """A padded frame of inner half width ``x``, with or without loose cushions."""
    z = rng.uniform(0.32, 0.45) + 0.04 * (seats > 1)
    low = rng.uniform(0.015, 0.08) if rng.bernoulli(0.5) else rng.uniform(0.08, 0.25)
    level = rng.uniform(0.38, 0.48)
    top = level + rng.uniform(0.22, 0.48) + sometimes(rng, 0.3 * (seats == 1), 0.1, 0.25)
    softness = rng.uniform(0.015, 0.08)
    thickness = rng.uniform(0.09, 0.23)
    loose = sometimes(rng, 0.75, 0.08, min(0.17, level - low - 0.04))
    edges = np.linspace(-x, x, (seats if rng.bernoulli(0.85) else 1) + 1)
    spans = list(pairwise(edges))
    pan = [cushion(about(x), (low, level - loose), about(z), softness / 2)]
    if loose:
        pan += [
            cushion(span, (level - loose - 0.01, level), (thickness - z - 0.05, z + 0.015), softness) for span in spans
        ]
    design = {"seat": Piece("cushioned", pan)}
    reach = x
    if rng.bernoulli(0.85):
        design["armrest"] = _arms(rng, x, z, low, min(top, level + rng.uniform(0.1, 0.3)), softness)
        reach = float(design["armrest"].surfaces[0][:3, :, X].max())
    back = [cushion(about(reach if rng.bernoulli(0.6) else x), (low, top), (-z, thickness - z), softness)]
    if rng.bernoulli(0.7 if seats > 1 else 0.4):
        depth = (thickness - z - 0.03, thickness - z + rng.uniform(0.08, 0.18))
        crest = top + rng.uniform(-0.03, 0.13)
        back += [cushion(span, (level - 0.02, crest), depth, softness + 0.03) for span in spans]
    if seats == 1 and top > level + 0.45 and rng.bernoulli(0.5):
        back += paired(
            cushion((x - 0.02, x + 0.06), (level + 0.1, top - 0.03), (-z, thickness - z + rng.uniform(0.1, 0.2)), 0.06)
        )
    lean = sometimes(rng, 0.75, 0.04, 0.25)
    for surface in back:
        surface[..., Z] -= lean * (surface[..., Y] - low)
    if rng.bernoulli(0.15):
        pillow = cushion(
            about(0.19, either_side(rng) * (x - 0.2)),
            (level - 0.02, level + 0.36),
            about(0.06, thickness - z + 0.15),
            0.06,
        )
        back += turned([pillow], X, -0.35, (0, level, thickness - z + 0.15))
    design["back"] = Piece("cushioned", back)
    design["leg"] = Piece("four-leg", bases.feet(rng, reach - 0.01, z - 0.02, low))
    if seats == 1 and low > 0.16 and rng.bernoulli(0.35):
        design["leg"] = bases.seat_base(rng, x, z * 0.9, low)
    return design


def armchair(rng: DesignSampler) -> Design:
    return upholstered(rng, rng.uniform(0.23, 0.34), 1)


def tub_chair(rng: DesignSampler) -> Design:
    """One wall wraps round the seat as arms and back."""
    x = rng.uniform(0.24, 0.36)
    z = rng.uniform(0.23, 0.34)
    level = rng.uniform(0.4, 0.48)
    low = rng.uniform(0.02, 0.18) if rng.bernoulli(0.5) else level - rng.uniform(0.06, 0.14)
    thickness = rng.uniform(0.06, 0.13) if low < 0.2 else rng.uniform(0.02, 0.06)
    squareness = rng.uniform(2, 5)
    ring = outline(squareness, 20)[:11] * (x, -z)
    plan = np.concatenate([[(x * 0.97, z * 0.85), (x, z * 0.4)], ring, [(-x, z * 0.4), (-x * 0.97, z * 0.85)]])
    rearward = (z * 0.85 - plan[:, 1]) / (1.85 * z)
    arm = rng.uniform(0.06, 0.25)
    tops = (
        level + arm + (rng.uniform(0.26, 0.45) + sometimes(rng, 0.2, 0.1, 0.25) - arm) * rearward ** rng.uniform(1, 4)
    )
    heights = low + (tops - low)[:, None] * np.array([0, 0.35, 0.7, 0.95, 1])
    flare = 1 + rng.uniform(0, 0.4) * (heights - level)
    wall = np.stack([plan[:, :1] * flare, heights, plan[:, 1:] * flare], -1)
    swell = thickness * np.array([1, 1, 1, 0.95, 0.5])
    floor = rounded_rectangle(x * 0.96, z * 0.96, min(x, z) * 1.9 / squareness)
    pan = [padded(floor, (low, level), 0.03), cushion(about(x * 0.93), (low, level), (0, z), 0.05)]
    legs = (
        Piece("four-leg", bases.feet(rng, x * 0.85, z * 0.82, low))
        if low < 0.2
        else bases.seat_base(rng, x * 0.78, z * 0.78, low + 0.005)
    )
    soft = thickness > 0.04
    return {
        "back": Piece("cushioned" if soft else "solid", [sheet(wall[3:12], swell)]),
        "seat": Piece("cushioned", pan),
        "leg": legs,
        "armrest": Piece("cushioned" if soft else "panel", paired(sheet(wall[:4], swell))),
    }
