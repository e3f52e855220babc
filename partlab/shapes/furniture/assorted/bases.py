"""What seats and tops stand on. A base fills a half width ``x`` and a half depth ``z``, up to a height."""

import numpy as np

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.assorted.solids import (
    MIRROR,
    SQUARE,
    Stock,
    about,
    at_height,
    bent,
    box,
    curve,
    fourfold,
    metal,
    moved,
    padded,
    plank,
    sometimes,
    stack,
    sweep,
    timber,
)
from partlab.shapes.furniture.bases import base
from partlab.shapes.furniture.surfaces import DesignSampler, Piece, Surface, around, hoop, lathe, outline, paired


def leg_profile(rng: DesignSampler, stock: Stock) -> list[float]:
    """A leg's girth from the floor up: even, tapered or turned."""
    if not stock.square and stock.radius > 0.016 and rng.bernoulli(0.22):
        return [0.6, *(rng.uniform(0.65, 1.35) for _ in range(rng.integer(4, 9))), 1.1, 1.1]
    return [1 - sometimes(rng, 0.4 if stock.radius > 0.014 else 0.1, 0.15, 0.5), 1]


def stretchers(rng: DesignSampler, front: np.ndarray, rear: np.ndarray, stock: Stock, height: float) -> list[Surface]:
    """Bars between the right-hand legs, given as rising paths, and their mirror images."""
    pattern = rng.style(h=3, box=3, staggered=2, sides=2, front=0.8, ends=0.6, open=1.2, x=0.8, double=1, ring=0.3)
    bar = Stock(max(stock.radius * rng.uniform(0.45, 0.9), 0.005), stock.square, rng.uniform(1, 1.7) ** stock.square)
    level = height * rng.uniform(0.15, 0.62)
    bars = []
    for y in [height * rng.uniform(0.2, 0.35), height * rng.uniform(0.5, 0.7)] if pattern == "double" else [level]:
        near = at_height(front, y)
        far = at_height(rear, y)
        if pattern == "x":
            return paired(bar.rod([near, far * MIRROR]))
        if pattern == "ring":
            loop = outline(2, 16) * (near[X] + far[X], near[Z] - far[Z]) * 0.7
            return [bar.rod(np.insert(loop + np.array([0, (near[Z] + far[Z]) / 2]), 1, y, axis=1))]
        if pattern not in ("front", "ends"):
            bars += paired(bar.rod([near, far]))
        shifted = y + height * rng.uniform(-0.1, 0.2)
        ends = {
            "h": [far + (near - far) * (0.5 if rng.bernoulli(0.7) else rng.uniform(0.2, 0.7))],
            "staggered": [at_height(front, shifted), at_height(rear, shifted)],
            "sides": [],
            "front": [near],
            "open": [far if rng.bernoulli(0.6) else near],
        }.get(pattern, [near, far])
        bars += [bar.crossbar(end) for end in ends]
    return bars


def apron(x: float, z: float, top: float, drop: float, thickness: float = 0.02) -> list[Surface]:
    y = (top - drop, top)
    rail = box(about(x), y, about(thickness / 2, z))
    return [rail, rail * [1, 1, -1], *paired(box(about(thickness / 2, x), y, about(z)))]


def casters(x: float, z: float, height: float) -> list[Surface]:
    wheel = Stock(height * 0.42).rod([(x - 0.012, height * 0.42, z), (x + 0.012, height * 0.42, z)])
    return fourfold(wheel, Stock(0.009).rod([(x, height / 2, z), (x, height, z)]))


def feet(rng: DesignSampler, x: float, z: float, height: float) -> list[Surface]:
    """Four short legs under the corners of a body."""
    stock = Stock(rng.uniform(0.012, 0.035), rng.bernoulli(0.5))
    inset = min(stock.radius + sometimes(rng, 0.7, 0, 0.06), 0.5 * min(x, z))
    splay = height * sometimes(rng, 0.25, 0.1, 0.35)
    path = [(x - inset + splay, 0, z - inset + splay), (x - inset, height + 0.01, z - inset)]
    return fourfold(stock.rod(path, leg_profile(rng, stock)))


def four_legs(
    rng: DesignSampler, x: float, z: float, height: float, stock: Stock, splay: float = 0, braced: float = 0.4
) -> Piece:
    top = np.array([x - stock.radius, height, z - stock.radius * stock.aspect])
    spread = splay * height * np.array([1, 0, 1 if rng.bernoulli(0.6) else rng.uniform(0, 1.2)])
    leg = np.array([top * [1, 0, 1] + spread, top])
    if rng.bernoulli(0.08):
        # Cabriole legs bulge at the knee and turn out at the foot.
        out = np.array([1, 0, 1]) * height * rng.uniform(0.04, 0.12)
        leg = curve([leg[0] + out / 2, at_height(leg, height * 0.3) - out, at_height(leg, height * 0.8) + out, top], 8)
    legs = fourfold(stock.rod(leg, leg_profile(rng, stock)))
    if height > 0.25 and rng.bernoulli(braced):
        legs += stretchers(rng, leg, leg * [1, 1, -1], stock, height)
    return Piece("splayed" if splay > 0.12 else "four-leg", legs)


def radial_legs(rng: DesignSampler, reach: float, height: float) -> Piece:
    """Three or four legs about the axis: straight, bent from ply, waisted or crossing."""
    count = rng.integer(3, 4)
    stock = timber(rng) if rng.bernoulli(0.55) else metal(rng)
    form = rng.style(straight=5, ply=2, waisted=1.5, crossing=0.6)
    top = reach * rng.uniform(0.45, 0.9)
    foot = top + height * rng.uniform(0, 0.28)
    path = np.array([(0, 0, foot), (0, height, top)])
    if form == "ply":
        foot = reach * rng.uniform(0.95, 1.3)
        path = bent([(0, 0, foot), (0, height - 0.008, reach * 0.95), (0, height - 0.008, 0)], 0.06)
    elif form == "waisted":
        path = curve([(0, 0, foot), (0, height * 0.2, 0), (0, height * 0.8, 0), (0, height, top)], 9)
    elif form == "crossing":
        path = np.array([(0, 0, foot), (0, height, -top)])
    flat = form == "ply" and stock.square
    leg = plank(path, 0.04, 0.018) if flat else stock.rod(path, leg_profile(rng, stock) if form == "straight" else 1)
    legs = [leg]
    rings = []
    if form != "crossing" and rng.bernoulli(0.85 if height > 0.55 and reach < 0.25 else 0.3):
        joint = at_height(path, height * rng.uniform(0.25, 0.55))
        match rng.style(ring=3, bars=3, spokes=1.5, shelf=1.5 * (reach > 0.22)):
            case "ring":
                rings = [hoop(joint[Z], joint[Y], 0.008)]
            case "bars":
                legs.append(stock.rod([joint, around(count, joint)[1]], 0.65))
            case "spokes":
                legs.append(stock.rod([joint, joint * [0, 1, 0]], 0.65))
            case _:
                rings = [stack(outline(2) * joint[Z], about(0.009, joint[Y]))]
    style = "three-leg" if count == 3 else "splayed" if foot - top > 0.15 * height else "four-leg"
    start = np.pi / 4 if count == 4 else np.pi * rng.integer(0, 1)
    return Piece(style if count == 3 or form == "straight" else "", around(count, *legs, start=start) + rings)


def star(rng: DesignSampler, reach: float, height: float, count: int, wheeled: bool) -> list[Surface]:
    """A column on spokes."""
    wheel = rng.uniform(0.022, 0.033) if wheeled else 0.004
    girth = rng.uniform(0.011, 0.022)
    tip = 2 * wheel + girth * 0.7
    hub = min(tip + sometimes(rng, 0.85, 0.01, 0.09 if wheeled else 0.22), 0.65 * height)
    middle = (0, tip + (hub - tip) * rng.uniform(0.2, 1.3), reach * 0.6)
    spoke = Stock(girth, rng.bernoulli(0.55), rng.uniform(0.7, 1.3))
    arm = [spoke.rod(curve([(0, hub, 0), middle, (0, tip, reach)], 5), [rng.uniform(1, 1.5), 0.8])]
    arm.append(Stock(0.01).rod([(0, wheel * wheeled, reach - 0.008), (0, tip, reach - 0.008)]))
    if wheeled:
        angle = rng.uniform(0, np.pi)
        axle = rng.uniform(0.014, 0.027) * np.array([np.cos(angle), 0, np.sin(angle)])
        centre = np.array([0, wheel, reach - 0.008])
        arm.append(Stock(wheel).rod([centre - axle, centre + axle]))
    column = rng.uniform(0.02, 0.036)
    step = hub + (height - hub) * rng.uniform(0.3, 0.8)
    piston = column * rng.uniform(0.5, 1)
    radii = [0, column, column, piston, piston]
    start = rng.uniform(0, 6.3) if wheeled and rng.bernoulli(0.5) else np.pi / count * rng.integer(0, 1)
    low = max(hub - 0.04, 0.005)
    return [*around(count, *arm, start=start), lathe(radii, [low, low, step, step, height])]


def swivel(rng: DesignSampler, reach: float, height: float) -> Piece:
    count = 5 if rng.bernoulli(0.8) else 4
    surfaces = star(rng, reach, height, count, rng.bernoulli(0.88 if count == 5 else 0.3))
    drop = rng.uniform(0.02, 0.07)
    surfaces.append(
        box(about(rng.uniform(0.05, 0.11)), (height - drop, height + 0.005), about(rng.uniform(0.07, 0.14)))
    )
    if rng.bernoulli(0.35):
        surfaces.append(Stock(0.006).rod([(0, height - drop / 2, 0.03), (-0.24, height - 0.04, 0.05)], [1, 1, 1, 2]))
    if height > 0.56:
        level = height * rng.uniform(0.42, 0.55)
        surfaces += [hoop(0.2, level, 0.01), *around(3, Stock(0.008).rod([(0, level, 0), (0, level, 0.2)]))]
    return Piece("swivel", surfaces)


def pedestal(rng: DesignSampler, reach: float, height: float, stout: float = 1) -> Piece:
    column = Stock(rng.uniform(0.02, 0.04) * stout, rng.bernoulli(0.25))
    form = rng.style(disc=4, tulip=2, spokes=3, scrolled=1.5 * (stout > 1))
    if form == "tulip":
        return base(rng, "pedestal", reach * 1.1, reach * 1.1, height)
    low = 0.0
    if form == "disc":
        plan = (SQUARE * 0.85 if rng.bernoulli(0.7 if column.square else 0.15) else outline(2)) * reach
        surfaces = [padded(plan, (0, rng.uniform(0.01, 0.045)), rng.uniform(0, 0.02))]
    elif form == "spokes":
        low = height * 0.2
        surfaces = star(rng, reach * 1.2, height * 0.4, rng.integer(3, 4), False)
    else:
        low = height * rng.uniform(0.12, 0.3)
        path = curve([(0, low + 0.04, 0), (0, low * 1.4, reach * 0.7), (0, 0.03, reach * 0.7), (0, 0.015, reach * 1.2)])
        surfaces = around(rng.integer(3, 4), sweep(path, SQUARE * (0.018, 0.028), [1.3, 0.7], X))
    scales = [rng.uniform(0.7, 1.5) for _ in range(8)] if stout > 1 and rng.bernoulli(0.3) else [1.0]
    surfaces.append(column.rod([(0, low, 0), (0, height, 0)], scales))
    surfaces.append(box(about(reach * 0.45), (height - 0.012, height), about(reach * 0.45)))
    return Piece("pedestal", surfaces)


def tube_legs(rng: DesignSampler, x: float, z: float, height: float) -> Piece:
    """Tubes that run under the seat and bend down to the floor."""
    stock = metal(rng)
    top = height - stock.radius * 0.6
    splay = rng.uniform(0.03, 0.2)
    start = [(0, top, 0), (0, top, z * 0.8), (x * 0.85, top, 0)][rng.integer(0, 2)]
    foot = (x * 0.85 + splay * height * rng.uniform(0.4, 1), 0, z * 0.8 + splay * height)
    leg = bent([foot, (x * 0.85, top, z * 0.8), start], rng.uniform(0.03, 0.09))
    legs = fourfold(stock.rod(leg))
    if height > 0.55:
        legs += stretchers(rng, leg[:2], leg[:2] * [1, 1, -1], stock, height)
    return Piece("splayed" if splay > 0.14 else "four-leg", legs)


def eiffel(rng: DesignSampler, x: float, z: float, height: float) -> Piece:
    share = rng.uniform(0.4, 0.65)
    leg = np.array([(x * 1.05, 0, z * 1.05), (x * share, height, z * share)])
    low = at_height(leg, height * rng.uniform(0.35, 0.6))
    high = at_height(leg, height * 0.94)
    wires = [Stock(0.004).rod([low, high * flip]) for flip in ([-1, 1, 1], [1, 1, -1])]
    return Piece("splayed", fourfold(Stock(rng.uniform(0.006, 0.016)).rod(leg, [0.7, 1]), *wires))


def sled(rng: DesignSampler, x: float, z: float, height: float) -> Piece:
    stock = metal(rng, 0.9)
    top = height - stock.radius / 2
    out = x + sometimes(rng, 0.6, 0, 0.05)
    front = [(0, top, z * 0.7), (x * 0.9, top, z * 0.7), (out, stock.radius, z * rng.uniform(0.8, 1.15))]
    rear = [(out, stock.radius, -z * rng.uniform(0.9, 1.3)), (x * 0.9, top, -z * 0.6), (0, top, -z * 0.6)]
    surfaces = paired(stock.rod(bent(front + rear, rng.uniform(0.02, 0.07))))
    if height > 0.55 or rng.bernoulli(0.4):
        surfaces.append(stock.crossbar(at_height(np.array(front[:0:-1]), height * rng.uniform(0.3, 0.7))))
    return Piece("sled", surfaces)


def crossed(rng: DesignSampler, x: float, z: float, height: float, stock: Stock) -> Piece:
    surfaces = fourfold(stock.rod([(x, 0, z), (x, height, -z * 0.9)]))
    if rng.bernoulli(0.7):
        surfaces.append(stock.crossbar((x, height * 0.526, 0), 0.8))
    if rng.bernoulli(0.5):
        level = max(stock.radius / height, sometimes(rng, 0.5, 0.1, 0.25))
        surfaces += [stock.crossbar((x, height * level, side * z * (1 - 1.9 * level))) for side in (1, -1)]
    return Piece("crossed", surfaces)


def free_form(rng: DesignSampler, x: float, z: float, height: float, radial: bool = False) -> Piece:
    """Legs of any line, repeated by symmetry, so that a network learns to copy a leg rather than to recall one."""
    stock = timber(rng) if rng.bernoulli(0.45) else metal(rng)
    count = rng.integer(3, 5)
    reach = rng.generator.uniform(0.05, 1.1, (count, 2))
    reach[0] = rng.generator.uniform(0.7, 1.15, 2)
    reach[-1] = rng.generator.uniform(0.4, 0.95, 2)
    match rng.style(diagonal=2, side=1.5, front=1):
        case "diagonal":
            reach[:, 1] = reach[:, 0]
        case "side":
            reach[:, 0] = reach[-1, 0]
        case "front":
            reach[:, 1] = reach[-1, 1]
    levels = np.r_[0, np.sort(rng.generator.uniform(0.05, 0.95, count - 2)), 1] * height
    controls = np.stack([reach[:, 0] * x * (not radial), levels, reach[:, 1] * z], -1)
    path = curve(controls, 10) if rng.bernoulli(0.6) else bent(controls, rng.uniform(0.02, 0.15))
    leg = stock.rod(path, leg_profile(rng, stock))
    joint = at_height(path, height * rng.uniform(0.1, 0.7))
    if radial:
        legs = around(rng.integer(3, 6), leg, start=np.pi / 4)
        return Piece("", legs + [hoop(joint[Z], joint[Y], 0.008)] * rng.bernoulli(0.5))
    legs = fourfold(leg)
    if rng.bernoulli(0.45):
        legs += stretchers(rng, path, path * [1, 1, -1], stock, height)
    elif rng.bernoulli(0.25):
        legs.append(box(about(joint[X]), about(0.006, joint[Y]), about(joint[Z])))
    return Piece("", legs)


def seat_base(rng: DesignSampler, x: float, z: float, height: float) -> Piece:
    """Any base that is complete without the back."""
    match rng.style(tube=4, splayed=3, straight=2, eiffel=1, sled=2, swivel=2, pedestal=2, free=2, cantilever=0.6):
        case "free":
            return free_form(rng, x, z, height)
        case "tube":
            return tube_legs(rng, x, z, height)
        case "splayed":
            share = rng.uniform(0.6, 0.85)
            return four_legs(rng, x * share, z * share, height, timber(rng, 0.85), rng.uniform(0.13, 0.26), 0.3)
        case "straight":
            return four_legs(rng, x, z, height, timber(rng), sometimes(rng, 0.6, 0, 0.1), 0.9 if height > 0.55 else 0.3)
        case "eiffel":
            return eiffel(rng, x, z, height)
        case "sled":
            return sled(rng, x, z, height)
        case "swivel":
            return swivel(rng, rng.uniform(0.26, 0.35), height)
        case "cantilever":
            return base(rng, "cantilever", x, z * 0.9, height)
    support = pedestal(rng, max(x, 0.19) * rng.uniform(0.85, 1.2), height)
    if height > 0.52:
        rest = bent([(0, 0, 0), (0.13, 0, 0.08), (0.13, 0, 0.2), (0, 0, 0.2)], 0.06)
        support.surfaces.extend(moved(paired(Stock(0.01).rod(rest)), y=height * rng.uniform(0.35, 0.5)))
    return support
