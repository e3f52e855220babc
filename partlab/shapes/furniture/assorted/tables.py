"""Tables and desks."""

from typing import NamedTuple

import numpy as np

from partlab.shapes.categories import Y, Z
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.solids import (
    SQUARE,
    Stock,
    about,
    box,
    either_side,
    fourfold,
    metal,
    moved,
    one_of,
    padded,
    plank,
    rounded_rectangle,
    sometimes,
    stack,
    timber,
    turned,
)
from partlab.shapes.furniture.assorted.storage import carcass, fronts
from partlab.shapes.furniture.assorted.table_bases import end_frames
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, lathe, outline, paired

# Ranges of half width, half depth and height.
SIZES = {
    "dining": ((0.55, 1.15), (0.36, 0.52), (0.69, 0.75)),
    "square": ((0.3, 0.55), (0.3, 0.55), (0.68, 0.75)),
    "desk": ((0.4, 0.9), (0.24, 0.4), (0.68, 0.76)),
    "coffee": ((0.4, 0.68), (0.23, 0.42), (0.28, 0.48)),
    "side": ((0.18, 0.4), (0.17, 0.35), (0.36, 0.66)),
    "console": ((0.4, 0.8), (0.14, 0.22), (0.7, 0.85)),
    "bar": ((0.3, 0.7), (0.28, 0.38), (0.88, 1.08)),
}


class Size(NamedTuple):
    """Half the width and half the depth of a top, and the height of its underside."""

    x: float
    z: float
    height: float


def _size(rng: DesignSampler) -> Size:
    use = rng.style(dining=4, square=1.3, desk=2, coffee=3, side=2.3, console=0.8, bar=0.6)
    size = Size(*(rng.uniform(*span) for span in SIZES[use]))
    square = use == "square" or (use == "side" and rng.bernoulli(0.6))
    return size._replace(z=size.x if square else min(size.x, size.z))


def _top(rng: DesignSampler, x: float, z: float, height: float) -> Piece:
    style = rng.style(square=8, rounded=1.5, slatted=0.8, tray=0.4)
    y = (height, height + rng.uniform(0.012, 0.04) + sometimes(rng, 0.25, 0, 0.045))
    if style == "rounded":
        return Piece(style, [padded(rounded_rectangle(x, z, rng.uniform(0.03, 0.12)), y, 0.006)])
    if style == "slatted":
        count = rng.integer(4, 10)
        half = z / count * rng.uniform(0.8, 0.96)
        slats = [box(about(x), y, about(half, at)) for at in np.linspace(half - z, z - half, count)]
        return Piece(style, slats + paired(box(about(0.025, x * 0.8), about(0.012, height), about(z))))
    surfaces = [box(about(x), y, about(z))]
    if style == "tray":
        surfaces += bases.apron(x, z, y[1] + 0.03, 0.04, 0.012)
    return Piece("square", surfaces)


def _shelf(rng: DesignSampler, x: float, z: float, level: float) -> list[Surface]:
    y = about(rng.uniform(0.006, 0.016), level)
    if rng.bernoulli(0.8):
        return [box(about(x), y, about(z))]
    count = rng.integer(4, 8)
    slats = [box(about(x), y, about(z / count * 0.6, at)) for at in np.linspace(-z, z, count) * 0.88]
    return slats + paired(box(about(0.012, x), y, about(z)))


def _legged(rng: DesignSampler) -> Design:
    x, z, height = _size(rng)
    top = _top(rng, x, z, height)
    inset = sometimes(rng, 0.62, 0.03, 0.22) * z
    z -= inset
    x -= inset + sometimes(rng, 0.25 * bool(inset), 0, 0.2) * x
    stock = timber(rng, min(1.05 + z * rng.uniform(0.3, 1.4), 1.6)) if rng.bernoulli(0.8) else metal(rng, 1.3)
    splay = sometimes(rng, 0.4, 0.04, 0.22) if inset > 0.08 * z else 0
    shelved = rng.bernoulli(0.4 if height < 0.66 or z < 0.22 else 0.06)
    legs = bases.four_legs(rng, x, z, height, stock, splay, 0 if shelved else 0.22)
    x -= stock.radius
    z -= stock.radius
    if shelved:
        for share in [rng.uniform(0.15, 0.6)] if rng.bernoulli(0.85) else [0.2, 0.6]:
            spread = splay * height * (1 - share)
            legs.surfaces.extend(_shelf(rng, x + spread, z + spread, height * share))
    if x > 0.8 and rng.bernoulli(0.12):
        legs = Piece("", legs.surfaces + [stock.rod([(0, 0, side * z), (0, height, side * z)]) for side in (1, -1)])
    if rng.bernoulli(0.65):
        out = max(stock.radius - 0.01, 0) * rng.integer(0, 1)
        drop = min(rng.uniform(0.03, 0.11), height * 0.25)
        top = Piece("framed", top.surfaces + bases.apron(x + out, z + out, height, drop))
        if rng.bernoulli(0.2):
            drawer = (height - drop * rng.uniform(1, 1.8), height)
            top.surfaces.extend(
                [box(about(x), drawer, about(z)), *fronts(rng, about(x), drawer, z, 1 + int(x / 0.4), 1)]
            )
    return {"top": top, "leg": legs}


def _end_supported(rng: DesignSampler) -> Design:
    x, z, height = _size(rng)
    top = _top(rng, x, z, height)
    inset = sometimes(rng, 0.6, 0.03, 0.25)
    inner = x * (1 - inset)
    if x > 1.5 * z and rng.bernoulli(0.1):
        return {
            "top": top,
            "leg": Piece("", paired(*moved(bases.pedestal(rng, z * 0.65, height, 1.5).surfaces, x * 0.55))),
        }
    return {"top": top, "leg": end_frames(rng, inner, z * (1 - inset * rng.uniform(0, 1)), height)}


def _central(rng: DesignSampler) -> Design:
    """Round, oval and polygonal tops, and square ones on a column."""
    _, z, height = _size(rng)
    z *= rng.uniform(1, 1.25)
    style = rng.style(round=7, square=2, polygon=0.6)
    x = z * (1 + sometimes(rng, 0.25, 0.2, 0.9))
    plan = {"round": outline(2, 32), "square": SQUARE, "polygon": outline(2, 2 * rng.integer(3, 4))}[style]
    top = [stack(plan * (x, z), (height, height + rng.uniform(0.012, 0.05)))]
    if style == "round" and rng.bernoulli(0.35):
        rim = rng.bernoulli(0.3)
        levels = [height, height + 0.06] if rim else [height - rng.uniform(0.04, 0.09), height]
        top.append(lathe([x if rim else x * 0.86] * 2, levels, depth=z / x))
    form = "column" if style == "square" else rng.style(column=4, radial=4 * (x == z), four=2.5, drum=0.6)
    if form == "column":
        legs = bases.pedestal(rng, z * rng.uniform(0.5, 0.8), height, 1 + sometimes(rng, 0.55, 0.1, 1.4))
    elif form == "radial":
        legs = bases.radial_legs(rng, z, height)
    elif form == "four":
        legs = bases.four_legs(
            rng, x * 0.64, z * 0.64, height, timber(rng, 1.15), sometimes(rng, 0.5, 0.04, 0.22), 0.35
        )
    else:
        radii = np.array([rng.uniform(0.4, 0.95), rng.uniform(0.25, 0.9), rng.uniform(0.4, 0.9)])
        legs = Piece("pedestal", [stack(plan * (x, z) * radii[:, None, None], [0, height / 2, height])])
    return {"top": Piece("" if style == "polygon" else style, top), "leg": legs}


def _drawer_unit(rng: DesignSampler, x: float, z: float, height: float) -> list[Surface]:
    low = sometimes(rng, 0.4, 0.04, 0.5)
    y = (low, height)
    if rng.bernoulli(0.25):
        surfaces = carcass(about(x), y, z, 0.018, rng.integer(1, 3), 1, True)
    else:
        surfaces = [box(about(x), y, about(z)), *fronts(rng, about(x), y, z, 1, rng.integer(1, 4))]
    if low:
        surfaces += fourfold(box((x - 0.035, x), (0, low), (z - 0.035, z)))
    return surfaces


def _desk(rng: DesignSampler) -> Design:
    x = rng.uniform(0.5, 0.9)
    z = rng.uniform(0.24, 0.4)
    height = rng.uniform(0.69, 0.76)
    overhang = sometimes(rng, 0.5, 0.01, 0.04)
    y = (height, height + rng.uniform(0.018, 0.05))
    top = [box(about(x + overhang), y, about(z + overhang))]
    half = min(rng.uniform(0.16, 0.24), 0.33 * x)
    cornered = rng.bernoulli(0.2)
    drawers = not cornered or rng.bernoulli(0.5)
    panelled = rng.bernoulli(0.6)

    def end_support(at: float) -> list[Surface]:
        if panelled:
            return [box(about(0.011, at), (0, height), about(z))]
        return [box(about(0.02, at), (0, height), about(0.02, side * (z - 0.02))) for side in (1, -1)]

    unit = moved(_drawer_unit(rng, half, z, height), x - half) if drawers else end_support(x - 0.02)
    legs = paired(*unit) if not cornered and rng.bernoulli(0.3) else unit + end_support(0.02 - x)
    if panelled and rng.bernoulli(0.8):
        legs.append(box(about(x), (height * rng.uniform(0, 0.7), height), (0.02 - z, 0.038 - z)))
    if cornered:
        end = z + rng.uniform(0.35, 1)
        wing = 2 * z * rng.uniform(0.7, 1)
        top.append(box((-x - overhang, wing - x), y, (z, end)))
        legs += moved(
            turned([part * [1, 1, wing / (2 * z)] for part in end_support(0)], Y, np.pi / 2),
            wing / 2 - x,
            0,
            end - 0.02,
        )
    elif rng.bernoulli(0.4):
        top.append(box((-x, x - 2 * half), (height - rng.uniform(0.06, 0.13), height), (-z * 0.6, z)))
    if rng.bernoulli(0.18):
        depth = rng.uniform(0.08, 0.14)
        hutch = carcass(
            about(x),
            (height, height + rng.uniform(0.15, 0.75)),
            depth,
            0.018,
            rng.integer(1, 2),
            rng.integer(1, 3),
            rng.bernoulli(0.7),
        )
        top += moved(hutch, z=depth - z)
    flip = [either_side(rng), 1, 1]
    return {
        "top": Piece("" if cornered else "square", [surface * flip for surface in top]),
        "leg": Piece("drawer" if drawers else "", [surface * flip for surface in legs]),
    }


def _picnic(rng: DesignSampler) -> Design:
    x = rng.uniform(0.6, 1.1)
    z = rng.uniform(0.3, 0.42)
    height = rng.uniform(0.68, 0.76)
    level = rng.uniform(0.38, 0.45)
    inner = x * rng.uniform(0.6, 0.85)
    reach = z + rng.uniform(0.3, 0.45)
    legs = fourfold(
        plank([(inner, 0, reach * rng.uniform(0.7, 0.95)), (inner, height, z * rng.uniform(0.4, 0.7))], 0.04, 0.09)
    )
    legs += paired(
        *(box(about(0.02, inner - 0.03), (y - 0.08, y), about(end)) for y, end in ((level, reach), (height, z)))
    )
    legs += paired(plank([(inner - 0.03, level - 0.04, 0), (inner * 0.3, height, 0)], 0.06, 0.035, Z))
    bench = box(about(x), (level, level + 0.04), (reach - rng.uniform(0.2, 0.3), reach))
    return {"top": _top(rng, x, z, height), "leg": Piece("", [*legs, bench, bench * [1, 1, -1]])}


def _trolley(rng: DesignSampler) -> Design:
    x = rng.uniform(0.2, 0.45)
    z = rng.uniform(0.15, 0.25)
    height = rng.uniform(0.55, 0.88)
    stock = metal(rng) if rng.bernoulli(0.6) else timber(rng)
    wheel = rng.uniform(0.05, 0.09)
    rim = sometimes(rng, 0.5, 0.02, 0.09)

    def tray(level: float) -> list[Surface]:
        return [box(about(x), about(0.008, level), about(z)), *bases.apron(x, z, level + rim, rim + 0.008, 0.008)]

    legs = fourfold(stock.rod([(x, wheel, z), (x, height + rim, z)])) + bases.casters(x, z, wheel)
    for level in np.linspace(wheel + 0.06, height, rng.integer(2, 3))[:-1]:
        legs += tray(level)
    return {"top": Piece("square", tray(height)), "leg": Piece("", legs)}


def _nest(rng: DesignSampler) -> Design:
    x = rng.uniform(0.22, 0.34)
    z = rng.uniform(0.17, 0.25)
    height = rng.uniform(0.42, 0.58)
    stock = Stock(rng.uniform(0.008, 0.018), True)
    pulled = rng.uniform(0.03, 0.2)
    tops = []
    legs = []
    for index in range(rng.integer(2, 3)):
        half = x - index * (2 * stock.radius + 0.01)
        level = height - index * 0.06
        tops.append(box(about(half), (level, level + 0.025), about(z, index * pulled)))
        legs += moved(
            fourfold(stock.rod([(half - stock.radius, y, z - stock.radius) for y in (0, level)])), z=index * pulled
        )
    return {"top": Piece("square", tops), "leg": Piece("", legs)}


def _block(rng: DesignSampler) -> Design:
    """A coffee table that is a box, closed or with open niches."""
    x = rng.uniform(0.25, 0.65)
    z = min(x, rng.uniform(0.22, 0.42))
    height = rng.uniform(0.3, 0.48)
    low = sometimes(rng, 0.7, 0.03, 0.22)
    top = _top(rng, x, z, height)
    share = 1 - sometimes(rng, 0.4, 0.03, 0.3)
    x *= share
    z *= share
    hollow = carcass(about(x), (low, height), z, rng.uniform(0.018, 0.04), 1, rng.integer(1, 3), rng.bernoulli(0.3))
    body = hollow if rng.bernoulli(0.65) else [box(about(x), (low, height), about(z))]
    return {"top": top, "leg": Piece("", body + (bases.feet(rng, x, z, low) if low else []))}


def _workstation(rng: DesignSampler, x: float, z: float, height: float) -> list[Surface]:
    """The supports of a run of desks along x."""
    bays = max(1, round(2 * x / rng.uniform(1.1, 2)))
    half = x / bays
    form = rng.style(legs=3, frames=5, panels=2)
    if form == "legs":
        bay = bases.four_legs(rng, half - 0.03, z - 0.04, height, metal(rng, 1.8), 0, 0).surfaces
    elif form == "frames":
        bay = end_frames(rng, half * rng.uniform(0.7, 1), z * rng.uniform(0.6, 1), height).surfaces
    else:
        bay = paired(box((half - 0.025, half), (0, height), about(z * rng.uniform(0.7, 1))))
    supports = [surface for at in np.linspace(half - x, x - half, bays) for surface in moved(bay, at)]
    if rng.bernoulli(0.25):
        supports += moved(_drawer_unit(rng, 0.21, min(z, 0.3), height), rng.uniform(-1, 1) * (x - 0.21))
    return supports


def _office(rng: DesignSampler) -> Design:
    """Conference tables, and desks pushed together in a row, an L or a U."""
    height = rng.uniform(0.69, 0.74)
    y = (height, height + rng.uniform(0.02, 0.04))
    wings = {"row": [], "corner": [either_side(rng)], "bay": [-1, 1]}[rng.style(row=5, corner=4, bay=1)]
    x = rng.uniform(0.9, 2.8)
    z = rng.uniform(0.3, 0.42 if wings else 0.8)
    top = [box(about(x), y, about(z))]
    legs = _workstation(rng, x, z, height)
    for side in wings:
        reach = rng.uniform(0.4, 1.2)
        place = (side * (x - z), 0, z + reach)
        top += moved([box(about(z), y, about(reach))], *place)
        legs += moved(turned(_workstation(rng, reach, z, height), Y, np.pi / 2), *place)
    return {"top": Piece("" if wings else "square", top), "leg": Piece("", legs)}


def table(rng: DesignSampler) -> Design:
    return one_of(
        rng,
        (40, _legged),
        (20, _end_supported),
        (18, _central),
        (12, _desk),
        (14, _office),
        (2.5, _picnic),
        (2, _trolley),
        (1.2, _nest),
        (4, _block),
    )
