"""Tables."""

from typing import NamedTuple

import numpy as np

from partlab.shapes.categories import Y, Z
from partlab.shapes.furniture.assorted import bases, desks
from partlab.shapes.furniture.assorted.solids import (
    SQUARE,
    Stock,
    about,
    bent,
    box,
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
    style = rng.style(square=8, rounded=1.5, slatted=0.8, tray=0.4, inset=1.2, drop_leaf=0.25)
    y = (height, height + rng.uniform(0.008, 0.04) + sometimes(rng, 0.25, 0, 0.045))
    if style == "rounded":
        return Piece(style, [padded(rounded_rectangle(x, z, rng.uniform(0.03, 0.12)), y, 0.006)])
    if style == "slatted":
        count = rng.integer(4, 10)
        half = z / count * rng.uniform(0.8, 0.96)
        slats = [box(about(x), y, about(half, at)) for at in np.linspace(half - z, z - half, count)]
        return Piece(style, slats + paired(box(about(0.025, x * 0.8), about(0.012, height), about(z))))
    if style == "inset":
        rail = rng.uniform(0.03, 0.09)
        frame = bases.apron(x - rail / 2, z - rail / 2, y[1], y[1] - y[0] + 0.02, rail)
        return Piece("square", [*frame, box(about(x - rail), (y[1] - 0.008, y[1] - 0.002), about(z - rail))])
    surfaces = [box(about(x), y, about(z))]
    if style == "drop-leaf":
        leaf = box(about(x), (height * rng.uniform(0.3, 0.7), height), (z, z + 0.02))
        surfaces += [leaf, leaf * [1, 1, -1]][: rng.integer(1, 2)]
    if style == "tray":
        surfaces += bases.apron(x, z, y[1] + 0.03, 0.04, 0.012)
    return Piece("square", surfaces)


def _shelf(rng: DesignSampler, x: float, z: float, level: float) -> list[Surface]:
    y = about(rng.uniform(0.003, 0.014), level)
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


def _free_form(rng: DesignSampler) -> Design:
    x, z, height = _size(rng)
    share = rng.uniform(0.7, 1)
    return {"top": _top(rng, x, z, height), "leg": bases.free_form(rng, x * share, z * share, height)}


def _folded(rng: DesignSampler) -> Design:
    """One slab that bends down at its ends, or into a C or a ring."""
    x, z, height = _size(rng)
    half = rng.uniform(0.005, 0.035)
    path = [(-x, half, 0), (-x, height, 0), (x, height, 0), (x, half, 0)]
    form = rng.style(arch=5, ring=1.5, hook=1.5)
    path = {"arch": path, "ring": [(0, half, 0), *path, (0, half, 0)], "hook": [(x, half, 0), *path[:3]]}[form]
    spine = bent(path, 2.5 * half + sometimes(rng, 0.4, 0.02, 0.12))
    level = np.flatnonzero(spine[:, Y] > height - 1e-6)
    ends = [spine[: level[0] + 1], spine[level[-1] :]]
    legs = [plank(end, 2 * z, 2 * half, Z) for end in ends if len(end) > 1]
    if form == "arch" and rng.bernoulli(0.3):
        legs += _shelf(rng, x, z, height * rng.uniform(0.2, 0.65))
    return {"top": Piece("square", [plank(spine[level], 2 * z, 2 * half, Z)]), "leg": Piece("panel", legs)}


def _draped(rng: DesignSampler) -> Design:
    x, z, height = _size(rng)
    rounded = rng.bernoulli(0.4)
    plan = outline(2 if rounded else 30, 48) * (x, z)
    folds = 1 + rng.uniform(0, 0.05) * np.cos(np.linspace(0, 24 * np.pi, len(plan)))[:, None]
    hem = height * rng.uniform(0.1, 0.8)
    cloth = stack([plan * folds * rng.uniform(1, 1.08), plan], (hem, height + 0.01))[1:]
    share = 0.62 if rounded else 0.9
    return {"top": Piece("", [cloth]), "leg": bases.four_legs(rng, x * share, z * share, height, timber(rng, 1.3))}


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
    form = "column" if style == "square" else rng.style(column=4, radial=4 * (x == z), four=2.5, drum=0.6, free=2.5)
    if form == "column":
        legs = bases.pedestal(rng, z * rng.uniform(0.5, 0.8), height, 1 + sometimes(rng, 0.55, 0.1, 1.4))
    elif form == "radial":
        legs = bases.radial_legs(rng, z, height)
    elif form == "free":
        legs = bases.free_form(rng, x * 0.8, z * 0.8, height, radial=x == z)
    elif form == "four":
        legs = bases.four_legs(
            rng, x * 0.64, z * 0.64, height, timber(rng, 1.15), sometimes(rng, 0.5, 0.04, 0.22), 0.35
        )
    else:
        radii = np.array([rng.uniform(0.4, 0.95), rng.uniform(0.25, 0.9), rng.uniform(0.4, 0.9)])
        legs = Piece("pedestal", [stack(plan * (x, z) * radii[:, None, None], [0, height / 2, height])])
    return {"top": Piece("" if style == "polygon" else style, top), "leg": legs}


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


def table(rng: DesignSampler) -> Design:
    return one_of(
        rng,
        (40, _legged),
        (20, _end_supported),
        (18, _central),
        (7, _free_form),
        (3.5, _folded),
        (1.5, _draped),
        (10, desks.desk),
        (7, desks.writing_desk),
        (3, desks.computer_stand),
        (2.5, desks.counter),
        (15, desks.office),
        (3, desks.conference),
        (2.5, _picnic),
        (2, _trolley),
        (1.2, _nest),
        (4, _block),
    )
