"""Desks, counters and the runs of desks in offices."""

import numpy as np

from partlab.shapes.categories import X, Y
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.solids import (
    about,
    box,
    either_side,
    fourfold,
    metal,
    moved,
    sometimes,
    stack,
    timber,
    turned,
)
from partlab.shapes.furniture.assorted.storage import carcass, fronts
from partlab.shapes.furniture.assorted.table_bases import end_frames
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, board, outline, paired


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


def desk(rng: DesignSampler) -> Design:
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


def _built_in(rng: DesignSampler, x: float, z: float, height: float) -> list[Surface]:
    """Unlike supports at uneven steps, as under a worktop along a wall."""
    supports = []
    count = 2 + int(x / rng.uniform(0.6, 1.4))
    inner = x - sometimes(rng, 0.5, 0, 0.3) * min(x, 1) - 0.03
    places = np.linspace(-inner, inner, count)
    places[1:-1] += rng.generator.uniform(-0.25, 0.25, count - 2)
    depth = z * rng.uniform(0.5, 1)
    for at in places:
        match rng.style(panel=5, posts=2, column=1, unit=1.5):
            case "panel":
                supports.append(box(about(0.014, at), (0, height), (-z, 2 * depth - z)))
            case "posts":
                supports += [box(about(0.025, at), (0, height), about(0.025, side * z * 0.85)) for side in (1, -1)]
            case "column":
                supports += [
                    box(about(0.03, at), (0, height), about(0.05)),
                    box(about(0.03, at), (0, 0.04), about(depth)),
                ]
            case _:
                supports += moved(_drawer_unit(rng, 0.2, min(z, 0.3), height), float(np.clip(at, 0.2 - x, x - 0.2)))
    return supports


def _workstation(rng: DesignSampler, x: float, z: float, height: float) -> list[Surface]:
    """The supports of a run of desks along x."""
    if rng.bernoulli(0.4):
        return _built_in(rng, x, z, height)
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


def office(rng: DesignSampler) -> Design:
    """Conference tables, and desks pushed together in a row, an L or a U."""
    height = rng.uniform(0.69, 0.74)
    y = (height, height + rng.uniform(0.02, 0.04))
    wings = {"row": [], "corner": [either_side(rng)], "bay": [-1, 1]}[rng.style(row=5, corner=4, bay=1)]
    x = rng.uniform(0.7, 3)
    z = rng.uniform(0.3, 0.42 if wings else 0.8)
    top = [box(about(x), y, about(z))]
    legs = _workstation(rng, x, z, height)
    for side in wings:
        reach = rng.uniform(0.4, 1.2)
        place = (side * (x - z), 0, z + reach)
        top += moved([box(about(z), y, about(reach))], *place)
        legs += moved(turned(_workstation(rng, reach, z, height), Y, np.pi / 2), *place)
    return {"top": Piece("" if wings else "square", top), "leg": Piece("", legs)}


def conference(rng: DesignSampler) -> Design:
    """A wide top on piers that stand well inside its edge."""
    x = rng.uniform(0.7, 2.2)
    z = rng.uniform(0.45, min(x, 0.85))
    height = rng.uniform(0.69, 0.74)
    top = stack(outline(rng.uniform(2, 3) if rng.bernoulli(0.3) else 30, 48) * (x, z), (height, height + 0.04))
    half = (0.025 + sometimes(rng, 0.5, 0.05, 0.25), z * rng.uniform(0.3, 0.7))
    pier = stack(outline(2 if half[0] > 0.15 and rng.bernoulli(0.4) else 30) * half, (0, height))
    places = np.linspace(-1, 1, rng.integer(2, 2 + (x > 1.5))) * x * rng.uniform(0.45, 0.75)
    if half[0] > 0.15 and x < 1:
        places = np.zeros(1)
    legs = [surface for at in places for surface in moved([pier], at)]
    if places[-1] and rng.bernoulli(0.3):
        legs.append(box(about(places[-1]), (height * rng.uniform(0.3, 0.7), height), about(0.012)))
    return {"top": Piece("", [top]), "leg": Piece("", legs)}


def computer_stand(rng: DesignSampler) -> Design:
    """A narrow desk with a keyboard tray, and shelves below and above."""
    x = rng.uniform(0.3, 0.6)
    z = rng.uniform(0.22, 0.3)
    height = rng.uniform(0.7, 0.78)
    tall = height + sometimes(rng, 0.6, 0.15, 0.8)
    low = sometimes(rng, 0.4, 0.05, 0.08)
    rear = (-z, z * rng.uniform(-0.2, 0.5))
    if rng.bernoulli(0.55):
        legs = paired(box((x - 0.018, x), (low, height), about(z)), box((x - 0.018, x), (height, tall), rear))
    else:
        stock = metal(rng, 1.2)
        legs = paired(*(stock.rod([(x, low, at), (x, end, at)]) for at, end in ((-z, tall), (z, height))))
    legs += bases.casters(x - 0.02, z - 0.03, low) if low else []
    legs.append(box(about(x), about(0.009, low + rng.uniform(0.03, 0.25)), (-z, z * rng.uniform(-0.1, 1))))
    if rng.bernoulli(0.4):
        legs.append(box(about(0.009, x * rng.uniform(-0.5, 0.5)), (low, height), about(z)))
    top = [box(about(x), (height, height + 0.02), about(z))]
    if rng.bernoulli(0.8):
        top.append(box(about(x - 0.03), about(0.008, height - 0.09), about(z * 0.7, z * rng.uniform(0.3, 0.9))))
    if tall > height:
        shelves = np.linspace(tall, height, 1 + int(tall / 0.7), endpoint=False)
        top += [box(about(x), about(0.009, level), rear) for level in shelves]
    return {"top": Piece("square", top), "leg": Piece("", legs)}


def counter(rng: DesignSampler) -> Design:
    """A bar, a kitchen island or a reception desk."""
    x = rng.uniform(0.4, 1.1)
    z = rng.uniform(0.2, 0.36)
    height = rng.uniform(0.72, 0.95)
    y = (sometimes(rng, 0.5, 0.05, 0.15), height)
    legs = carcass(about(x), y, z, 0.02, rng.integer(1, 3), rng.integer(1, 3), rng.bernoulli(0.75))
    legs += bases.feet(rng, x, z, y[0]) if y[0] else []
    top = [box(about(x + 0.02), (height, height + 0.035), (-z - sometimes(rng, 0.5, 0.02, 0.3), z + 0.02))]
    if rng.bernoulli(0.45):
        ledge = height + rng.uniform(0.15, 0.3)
        top.append(box(about(x), (ledge, ledge + 0.03), about(rng.uniform(0.12, 0.2), -z * 0.8)))
        riser = (x * 0.8, x * 0.8 + 0.04) if rng.bernoulli(0.5) else (0, x)
        top += paired(box(riser, (height, ledge), (-z, 0.03 - z)))
    return {"top": Piece("square", top), "leg": Piece("", legs)}


def writing_desk(rng: DesignSampler) -> Design:
    """On slim legs: with shallow drawers, a mirror or a gallery, or tilted as a drawing board."""
    x = rng.uniform(0.35, 0.75)
    z = rng.uniform(0.2, 0.35)
    height = rng.uniform(0.72, 0.8)
    drop = rng.uniform(0.07, 0.17)
    stock = timber(rng) if rng.bernoulli(0.5) else metal(rng, 1.3)
    legs = end_frames(rng, x, z, height) if rng.bernoulli(0.45) else bases.four_legs(rng, x, z, height, stock)
    top = [box(about(x + 0.01), (height, height + 0.02), about(z + 0.01))]
    form = rng.style(plain=4, mirror=2, gallery=2.5, tilted=1.2)
    if form == "tilted":
        return {"top": Piece("square", turned(top, X, rng.uniform(0.15, 0.6), (0, height, z))), "leg": legs}
    y = (height - drop, height)
    if rng.bernoulli(0.25):
        top += carcass(about(x), y, z, 0.012, 1, rng.integer(1, 3), True)
    else:
        top += [
            box(about(x - 0.02), y, about(z - 0.02)),
            *fronts(rng, about(x - 0.03), y, z - 0.02, 1 + int(x / 0.4), 1),
        ]
    if form == "mirror":
        size = (2 * x * rng.uniform(0.5, 0.95), rng.uniform(0.45, 0.8), 0.025)
        top.append(board((0, height + size[1] / 2, 0.03 - z), size, 2 if rng.bernoulli(0.5) else 30))
    elif form == "gallery":
        gallery = carcass(about(x), (height, height + rng.uniform(0.1, 0.3)), 0.09, 0.014, 1, rng.integer(1, 4), True)
        top += moved(gallery, z=0.09 - z)
    return {"top": Piece("square", top), "leg": legs}
