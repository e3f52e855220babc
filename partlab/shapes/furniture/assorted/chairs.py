"""Chairs of wood, tube and plastic, and office chairs."""

import numpy as np

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.seat_parts import (
    BackFrame,
    back_frame,
    frame_arms,
    framed_back,
    infill,
    mounted_arms,
    seat,
    seat_rails,
)
from partlab.shapes.furniture.assorted.solids import (
    MIRROR,
    Stock,
    about,
    at_height,
    bent,
    box,
    curve,
    cushion,
    metal,
    one_of,
    padded,
    plank,
    sheet,
    sometimes,
    timber,
    turned,
)
from partlab.shapes.furniture.assorted.upholstery import armchair, tub_chair
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, hoop, outline, paired


def _seat_level(rng: DesignSampler) -> float:
    spans = {"dining": (0.39, 0.46), "bar": (0.58, 0.78), "low": (0.28, 0.39)}
    return rng.uniform(*spans[rng.style(dining=7.5, bar=1.3, low=1.2)])


def _back_height(rng: DesignSampler, level: float) -> float:
    return rng.uniform(0.18, 0.42) if level > 0.55 else rng.uniform(0.3, 0.5) + sometimes(rng, 0.45, 0, 0.2)


def framed_chair(rng: DesignSampler, stock: Stock, x: float, level: float) -> Design:
    """A chair or bench whose rear legs continue into the back posts."""
    z = rng.uniform(0.18, 0.235) + 0.04 * (x > 0.235)
    narrowing = sometimes(rng, 0.55, 0.01, 0.045) / x
    front_top = np.array([x - stock.radius, level, z - stock.radius])
    rear_top = np.array([x * (1 - narrowing) - stock.radius, level, stock.radius - z])
    spread = level * sometimes(rng, 0.3 if stock.radius > 0.015 else 0.7, 0.02, 0.1)
    rake = sometimes(rng, 0.75, 0.02, 0.12)
    front = np.array([front_top + np.array([spread, -level, spread * rng.uniform(0.3, 1.3)]), front_top])
    knee = rear_top + np.array([spread / 2, -level / 2, -rake / 2 * rng.integer(0, 1)])
    rear = curve([rear_top + np.array([spread, -level, -rake]), knee, rear_top], 5)
    legs = paired(
        stock.rod(front, bases.leg_profile(rng, stock)), stock.rod(rear, [1 - sometimes(rng, 0.4, 0.1, 0.35), 1])
    )
    if level > 0.55 or rng.bernoulli(0.5):
        legs += bases.stretchers(rng, front, rear, stock, level)
    if level > 0.55:
        legs.append(stock.crossbar(at_height(front, rng.uniform(0.2, 0.3)), 0.8))
    rocking = level < 0.45 and rng.bernoulli(0.04)
    if rocking:
        runner = [front[0] + [0, 0.04, 0.12], (front[0] + rear[0]) / 2 - [0, 0.07, 0.05], rear[0] + [0, 0.09, -0.28]]
        legs += paired(plank(curve(runner, 9), 0.03, 0.04))
    overhang = sometimes(rng, 0.6, 0, 0.02)
    pan = seat(rng, x + overhang, z + overhang / 2, level, narrowing)
    drop = rng.uniform(0.03, 0.08) if stock.radius > 0.0135 else 2 * stock.radius
    pan.surfaces.extend(seat_rails(front_top, rear_top, drop, stock.radius * rng.uniform(1, 2)))
    frame = back_frame(rng, rear_top, _back_height(rng, level), sometimes(rng, 0.88, 0.04, 0.27))
    design = {"back": framed_back(rng, frame, stock), "seat": pan, "leg": Piece("" if rocking else "four-leg", legs)}
    if rng.bernoulli(0.65 if x > 0.235 or rocking else 0.12):
        design["armrest"] = frame_arms(rng, front_top, frame, stock)
    return design


def _dining(rng: DesignSampler) -> Design:
    stock = timber(rng) if rng.bernoulli(0.8) else metal(rng)
    return framed_chair(rng, stock, rng.uniform(0.185, 0.235) + sometimes(rng, 0.22, 0.02, 0.08), _seat_level(rng))


def _parsons(rng: DesignSampler) -> Design:
    """Upholstered all over, on four legs or under a loose cover."""
    x = rng.uniform(0.2, 0.27)
    z = rng.uniform(0.21, 0.27)
    top = _seat_level(rng) + 0.04
    low = top - rng.uniform(0.06, 0.16)
    thickness = rng.uniform(0.045, 0.1)
    frame = back_frame(rng, (x, low, thickness / 2 - z), _back_height(rng, top) + top - low, rng.uniform(0.06, 0.22))
    panel = (
        frame.pad((0, 1), thickness, rng.uniform(8, 50), 1)
        if rng.bernoulli(0.6)
        else frame.patch((-1, 1), (0, 1), thickness)
    )
    stock = timber(rng)
    foot = x - stock.radius - 0.005
    taper = [rng.uniform(0.55, 1), 1]
    front = np.array([(foot, 0, z - 0.03), (foot, low + 0.02, z - 0.03)])
    rear = curve(
        [(foot, 0, 0.03 - z - rng.uniform(0, 0.1)), (foot, low / 2, 0.03 - z), (foot, low + 0.02, 0.03 - z)], 4
    )
    legs = paired(stock.rod(front, taper), stock.rod(rear, taper))
    if top > 0.58 or rng.bernoulli(0.15):
        legs += bases.stretchers(rng, front, rear, stock, low)
    support = Piece("four-leg", legs) if rng.bernoulli(0.7) else bases.seat_base(rng, x * 0.92, z * 0.92, low)
    if rng.bernoulli(0.06):
        support.surfaces.extend(bases.apron(x, z, low + 0.02, low * rng.uniform(0.4, 1), 0.006))
    pan = Piece("cushioned", [cushion(about(x), (low, top), about(z), rng.uniform(0.01, 0.04))])
    design = {"back": Piece("cushioned", [panel]), "seat": pan, "leg": support}
    if rng.bernoulli(0.15):
        design["armrest"] = frame_arms(rng, np.array([x, top - 0.04, z - 0.04]), frame, stock)
    return design


def _windsor(rng: DesignSampler) -> Design:
    """Legs and spindles set separately into a solid seat."""
    x = rng.uniform(0.19, 0.25)
    z = rng.uniform(0.19, 0.23)
    level = _seat_level(rng)
    plate = padded(outline(rng.uniform(2.8, 7)) * (x, z), (level, level + rng.uniform(0.022, 0.045)), 0.01)
    legs = bases.four_legs(rng, x * 0.78, z * 0.78, level, Stock(rng.uniform(0.014, 0.022)), rng.uniform(0.1, 0.2), 0.8)
    angles = np.linspace(-1, 1, rng.integer(5, 10)) * rng.uniform(0.85, 1.7)
    roots = np.stack([x * 0.88 * np.sin(angles), np.full(len(angles), level + 0.01), -z * 0.88 * np.cos(angles)], -1)
    height = _back_height(rng, level) * (0.65 if angles[-1] > 1.35 else 1)
    bowed = rng.bernoulli(0.4)
    rise = height * (1 - (0.4 if bowed else 0.04) * np.abs(angles / angles[-1]) ** 3)
    tips = roots * [rng.uniform(1.05, 1.35), 1, 1] + rise[:, None] * [0, 1, -rng.uniform(0.1, 0.27)]
    spindle = Stock(rng.uniform(0.005, 0.009))
    back = [spindle.rod(ends) for ends in np.stack([roots, tips], 1)] + paired(Stock(0.012).rod([roots[0], tips[0]]))
    if bowed:
        back.append(Stock(0.012).rod(bent([roots[0], *tips, roots[-1]], 0.03)))
    else:
        back.append(plank(tips, rng.uniform(0.03, 0.1), 0.02, Y))
    design = {"back": Piece("slatted", back), "seat": Piece("", [plate]), "leg": legs}
    if angles[-1] < 1.2 and rng.bernoulli(0.3):
        root = np.array([x * 0.85, level + 0.01, z * 0.55])
        design["armrest"] = frame_arms(rng, root, BackFrame(np.array([roots[-1], tips[-1]])), Stock(0.012))
    return design


def _shell(rng: DesignSampler) -> Design:
    """One curved sheet for seat and back, blended from a middle profile to an edge profile."""
    x = rng.uniform(0.2, 0.26)
    z = rng.uniform(0.19, 0.24)
    level = _seat_level(rng)
    height = _back_height(rng, level) * 0.9
    rear = -z - height * rng.uniform(0.12, 0.32)
    bend = rng.uniform(0.06, 0.15)
    pan = np.array([(0, -rng.uniform(0, 0.03), z), (0, 0.006, z - 0.05), (0, 0.003, z / 3), (0, 0, -z / 6)])
    corner = curve([(0, 0, bend - z), (0, 0, -z), (0, bend, -z - 0.015)], 5)
    upright = curve(
        [corner[-1], (0, (height + bend) / 2, (rear - z) / 2 + rng.uniform(-0.01, 0.02)), (0, height, rear)], 7
    )
    middle = np.concatenate([pan, corner, upright[[2, 4, 5, 6]]])
    rows = np.arange(len(middle))
    bucket = sometimes(rng, 0.45, 0.03, 0.17)
    dish = rng.uniform(0.005, 0.04)
    edge = middle.copy()
    edge[:, Y] += np.interp(
        rows, [0, 2, 6, 9, 12], [0, dish + bucket * 0.8, dish + bucket, bucket * 0.3, -rng.uniform(0, 0.05)]
    )
    edge[:, Z] += np.interp(rows, [0, 3, 7, 12], [-rng.uniform(0, 0.05), 0, dish + bucket * 0.8, dish + bucket * 0.3])
    waist = 1 + bucket if bucket else rng.uniform(0.68, 1)
    shoulder = rng.uniform(0.8, 1.02)
    widths = x * np.interp(
        rows,
        [0, 1, 3, 7, 10, 11, 12],
        [0.88, 0.98, 1 + bucket, waist, shoulder, shoulder * 0.96, shoulder * rng.uniform(0.7, 0.95)],
    )
    u = np.sin(np.linspace(-1, 1, 11) * 1.3) / np.sin(1.3)
    grid = middle[:, None] + (edge - middle)[:, None] * np.abs(u)[:, None] ** (2 + 14 * bucket)
    grid[..., X] = widths[:, None] * u
    thickness = rng.uniform(0.007, 0.016) if rng.bernoulli(0.65) else rng.uniform(0.025, 0.055)
    grid[..., Y] += level + thickness / 2
    # The top of the base follows the dish, so that its corners touch the shell.
    support = bases.seat_base(rng, x * 0.88, z * 0.9, level + 0.004)
    for surface in support.surfaces:
        outward = np.clip(np.abs(surface[..., X]) / widths[3], 0, 1) ** (2 + 14 * bucket)
        surface[..., Y] += outward * (dish + bucket * 0.7) * np.clip(surface[..., Y] / level, 0, 1) ** 2
    return {
        "back": Piece("solid" if thickness < 0.04 else "cushioned", [sheet(grid[6:], thickness)]),
        "seat": Piece("scooped", [sheet(grid[:7], thickness)]),
        "leg": support,
    }


def _mixed(rng: DesignSampler) -> Design:
    """Any seat on any base, with the back on its own posts."""
    x = rng.uniform(0.19, 0.26)
    z = rng.uniform(0.19, 0.25)
    level = _seat_level(rng)
    stock = metal(rng) if rng.bernoulli(0.7) else timber(rng)
    frame = back_frame(
        rng, (x * rng.uniform(0.75, 0.93), level, 0.015 - z), _back_height(rng, level), rng.uniform(0.05, 0.3), 0.08
    )
    design = {
        "back": framed_back(rng, frame, stock),
        "seat": seat(rng, x, z, level),
        "leg": bases.seat_base(rng, x * 0.93, z * 0.93, level + 0.004),
    }
    if rng.bernoulli(0.3):
        design["armrest"] = frame_arms(rng, np.array([x - 0.01, level, z * 0.7]), frame, stock)
    return design


def _office(rng: DesignSampler) -> Design:
    x = rng.uniform(0.21, 0.27)
    z = rng.uniform(0.21, 0.26)
    level = rng.uniform(0.36, 0.48) + sometimes(rng, 0.06, 0.1, 0.22)
    top = level + rng.uniform(0.04, 0.11)
    pan = padded(outline(rng.uniform(2.6, 8)) * (x, z), (level, top), rng.uniform(0.02, 0.045))
    pan[..., Y] += sometimes(rng, 0.5, 0.005, 0.025) * (pan[..., X] / x) ** 2
    gap = sometimes(rng, 0.6, 0.03, 0.18)
    height = rng.uniform(0.26, 0.52) if gap > 0.08 else rng.uniform(0.42, 0.78)
    foot = (x * rng.uniform(0.78, 1.02), top + gap - 0.03, (0.01 if gap else 0.05) - z)
    frame = back_frame(rng, foot, height, rng.uniform(0.04, 0.28), 0.07)
    thickness = rng.uniform(0.04, 0.1) if rng.bernoulli(0.7) else rng.uniform(0.015, 0.03)
    squareness = rng.uniform(2.3, 4) if rng.bernoulli(0.35) else rng.uniform(4, 14)
    back = [frame.pad((0, 1), thickness, squareness, 1)]
    apart = sometimes(rng, 0.25, 0.3, 0.8)
    if gap or rng.bernoulli(0.5):
        anchor = frame.at(apart, rng.uniform(0.3, 0.6)) - [0, 0, thickness / 2]
        spine = bent(
            [(anchor[X], level - 0.005, -0.05), (anchor[X], level - 0.005, min(anchor[Z], -z - 0.03)), anchor], 0.07
        )
        back += (
            paired(Stock(0.012).rod(spine))
            if apart
            else [plank(spine, rng.uniform(0.04, 0.1), rng.uniform(0.012, 0.035))]
        )
    if height > 0.48 and rng.bernoulli(0.3):
        crown = frame.at(0, 1)
        rise = crown[Y] + rng.uniform(0.08, 0.14)
        back.append(plank([frame.at(0, 0.85), (0, rise, crown[Z])], 0.05, 0.02))
        back.append(
            cushion(
                about(rng.uniform(0.11, 0.17)),
                about(rng.uniform(0.05, 0.09), rise),
                about(0.028, crown[Z] + 0.01),
                0.04,
            )
        )
    style = "round" if squareness < 3.5 else "cushioned" if thickness > 0.04 else "solid"
    design = {
        "back": Piece(style, back),
        "seat": Piece("cushioned", [pan]),
        "leg": bases.swivel(rng, rng.uniform(0.27, 0.36), level),
    }
    if rng.bernoulli(0.7):
        design["armrest"] = mounted_arms(rng, x, z, level + 0.01)
    return design


def _folding(rng: DesignSampler) -> Design:
    """The front legs run up into the back, and the rear legs cross them or prop them."""
    x = rng.uniform(0.19, 0.24)
    z = rng.uniform(0.16, 0.2)
    level = rng.uniform(0.41, 0.46) + sometimes(rng, 0.1, 0.15, 0.28)
    stock = metal(rng) if rng.bernoulli(0.55) else Stock(rng.uniform(0.009, 0.013), True, rng.uniform(1.4, 2))
    joint = np.array([x, level, -z * rng.uniform(0.45, 0.9)])
    front = np.array([(x, 0, z * rng.uniform(1, 1.4)), joint])
    slope = (front[0, Z] - joint[Z]) / level * rng.uniform(0.3, 0.8)
    frame = BackFrame(
        np.array([joint, joint + rng.uniform(0.32, 0.44) * np.array([0, 1, -slope])]), rng.uniform(0, 0.04)
    )
    crossing = rng.bernoulli(0.6)
    head = (x - stock.radius, level, z * 0.7) if crossing else at_height(frame.post, level + rng.uniform(0.05, 0.18))
    rear = np.array([(head[X], 0, -z * rng.uniform(1.3, 1.8)), head])
    legs = paired(stock.rod(front), stock.rod(rear))
    legs += [
        stock.crossbar(at_height(leg, rng.uniform(0.02, 0.2)), 0.8) for leg in (front, rear) if rng.bernoulli(0.85)
    ]
    back = infill(rng, frame, stock, rng.style(banded=5, ladder=2, slatted=0.7))
    back.surfaces.extend(paired(stock.rod(frame.post)))
    return {"back": back, "seat": seat(rng, x, z, level - 0.01), "leg": Piece("crossed" if crossing else "", legs)}


def _bentwood(rng: DesignSampler) -> Design:
    radius = rng.uniform(0.18, 0.225)
    level = _seat_level(rng)
    stock = Stock(rng.uniform(0.009, 0.016))
    corner = radius * 0.68
    flare = rng.uniform(0.02, 0.07)
    leg = curve([(corner + flare, 0, corner + flare), (corner, level * 0.4, corner), (corner, level, corner)], 5)
    legs = paired(stock.rod(leg), stock.rod(leg * [1, 1, -1]))
    if rng.bernoulli(0.7):
        brace = at_height(leg, level * rng.uniform(0.45, 0.75))
        legs.append(hoop(brace[X] * 1.36, brace[Y], 0.008))
    height = _back_height(rng, level)
    crown = np.array([0, level + height, -radius - height * rng.uniform(0.1, 0.25)])
    root = np.array([corner, level, -corner])
    bow = curve([root, (radius * 1.15, crown[Y] - 0.1, crown[Z] + 0.06), (radius, crown[Y], crown[Z]), crown], 9)
    back = paired(stock.rod(bow))
    heel = np.array([radius * 0.3, level + 0.01, -radius * 0.92])
    match rng.style(loop=3, band=2, cross=1, spindles=1.5):
        case "loop":
            peak = heel * [0, 1, 1] + (crown - heel * [0, 1, 1]) * rng.uniform(0.7, 1)
            back += paired(stock.rod(curve([heel, peak + np.array([corner * 1.2, 0, 0]), peak]), 0.8))
        case "band":
            back.append(BackFrame(bow[:6], 0.03).patch((-1, 1), (rng.uniform(0.5, 0.8), 1), 0.012))
        case "cross":
            back += paired(stock.rod([root * MIRROR, bow[5]], 0.8))
        case _:
            back += paired(*(stock.rod([heel * [share, 1, 1], bow[i]], 0.6) for share, i in ((0.5, 7), (1.5, 6))))
    pan = padded(outline(2) * radius, (level - 0.02, level + rng.uniform(0.012, 0.04)), 0.012)
    design = {"back": Piece("", back), "seat": Piece("round", [pan]), "leg": Piece("four-leg", legs)}
    if rng.bernoulli(0.25):
        arm = curve([leg[-1], (radius * 1.5, level + 0.3, radius), (radius * 1.3, level + 0.22, -corner), bow[2]], 9)
        design["armrest"] = Piece("sloping", paired(stock.rod(arm)))
    return design


def _cantilever(rng: DesignSampler) -> Design:
    """A bent tube or laminated side that runs from the floor into the seat or the arms."""
    lounge = rng.bernoulli(0.4)
    x = rng.uniform(0.27, 0.33) if lounge else rng.uniform(0.21, 0.27)
    z = rng.uniform(0.22, 0.27)
    level = rng.uniform(0.3, 0.37) if lounge else rng.uniform(0.4, 0.46)
    stock = (
        Stock(rng.uniform(0.022, 0.032), True, 0.4)
        if lounge and rng.bernoulli(0.7)
        else Stock(rng.uniform(0.01, 0.014))
    )
    height = rng.uniform(0.5, 0.78) if lounge else rng.uniform(0.34, 0.56)
    frame = back_frame(
        rng, (x - 0.02, level, -z), height, rng.uniform(0.3, 0.55) if lounge else rng.uniform(0.08, 0.25)
    )
    bend = rng.uniform(0.05, 0.11)
    floor = stock.radius * stock.aspect
    heel = (x, floor, -z * rng.uniform(1, 1.6))
    knee = (x, level, z * 0.95)
    armed = lounge or rng.bernoulli(0.5)
    side = [heel, (x, floor, z * rng.uniform(0.95, 1.15)), knee]
    legs = paired(stock.rod(bent(side if armed else [*side, frame.post[0]], bend)))
    legs.append(Stock(floor, stock.square).crossbar(heel))
    pan = seat(rng, x - 0.01, z, level, style="cushioned" if lounge else "")
    pan.surfaces.append(Stock(0.012).crossbar((x, level, z * (0.95 if armed else 0.5))))
    back = infill(rng, frame, stock, "cushioned" if lounge else rng.style(banded=3, cushioned=2, solid=2))
    back.surfaces.extend(paired(Stock(0.012).rod(frame.post)))
    design = {"back": back, "seat": pan, "leg": Piece("cantilever", legs)}
    if armed:
        rest = level + rng.uniform(0.19, 0.26)
        arm = bent([knee, (x, rest, z * 0.92), at_height(frame.post, rest - rng.uniform(0, 0.05))], bend)
        design["armrest"] = Piece("sloping", paired(stock.rod(arm)))
    return design


def _monobloc(rng: DesignSampler) -> Design:
    """Moulded in one piece, with channel legs and arms that sweep round from the back."""
    x = rng.uniform(0.2, 0.26)
    z = rng.uniform(0.2, 0.23)
    level = rng.uniform(0.38, 0.44)
    stock = Stock(rng.uniform(0.018, 0.028), rng.bernoulli(0.7))
    leg = stock.rod([(x + 0.02, 0, z + rng.uniform(0.01, 0.06)), (x - 0.02, level, z - 0.025)], [0.55, 1.1])
    post = back_frame(rng, (x - 0.02, level, 0.02 - z), rng.uniform(0.3, 0.42), rng.uniform(0.1, 0.25)).post
    frame = BackFrame(post, rng.uniform(0.04, 0.1), rng.uniform(0.02, 0.08))
    back = infill(rng, frame, Stock(0.01), rng.style(slatted=3, solid=2, banded=1, grid=1))
    back.surfaces.extend(paired(stock.rod(post, [0.9, 0.5])))
    pan = Piece("square", [cushion(about(x), (level - 0.02, level + 0.015), about(z), 0.04)])
    design = {"back": back, "seat": pan, "leg": Piece("four-leg", paired(leg, leg * [0.93, 1, -1]))}
    if rng.bernoulli(0.65):
        arm = bent(
            [(x - 0.02, level, z - 0.025), (x + 0.02, level + 0.22, z - 0.04), at_height(post, level + 0.26)], 0.09
        )
        design["armrest"] = Piece("sloping", paired(plank(arm, 0.05, 0.016)))
    return design


def _reclined(rng: DesignSampler) -> Design:
    """Garden chairs, easy chairs and loungers."""
    x = rng.uniform(0.25, 0.33)
    z = rng.uniform(0.23, 0.3) + sometimes(rng, 0.25, 0.2, 0.4)
    level = rng.uniform(0.24, 0.38)
    stock = timber(rng) if rng.bernoulli(0.6) else metal(rng)
    tilt = rng.uniform(0, 0.09) / (2 * z)
    heel = np.array([x - 0.015, level, 0.02 - z])
    pan = seat(rng, x, z, level, style=rng.style(slatted=3, cushioned=3, square=1))
    frame = back_frame(rng, heel, rng.uniform(0.4, 0.7), rng.uniform(0.3, 1.1 if z > 0.4 else 0.6))
    knee = np.array([heel[X], level + tilt * 1.8 * z, z * 0.8])
    front = np.array([(x, 0, z * rng.uniform(0.8, 1)), knee])
    rear = np.array([(x, 0, -z - rng.uniform(0.03, 0.22)), heel])
    legs = paired(stock.rod(front), stock.rod(rear), stock.rod([knee, heel]))
    if rng.bernoulli(0.5):
        legs += bases.stretchers(rng, front, rear, stock, level)
    design = {
        "back": framed_back(rng, frame, stock),
        "seat": Piece(pan.style, turned(pan.surfaces, X, -tilt, heel)),
        "leg": Piece("four-leg", legs),
    }
    if rng.bernoulli(0.75):
        design["armrest"] = frame_arms(rng, heel + (knee - heel) * min(1, 0.28 / z), frame, stock)
    return design


def _deck(rng: DesignSampler) -> Design:
    x = rng.uniform(0.26, 0.31)
    stock = Stock(0.011, True, rng.uniform(1, 2))
    head = np.array([x, rng.uniform(0.7, 0.95), -rng.uniform(0.4, 0.55)])
    knee = np.array([x - 0.02, rng.uniform(0.3, 0.42), rng.uniform(0.35, 0.45)])
    long = np.array([(x, 0, rng.uniform(0.3, 0.45)), head])
    short = np.array([(x - 0.02, 0, -0.58), knee])
    prop = stock.rod([at_height(long, head[Y] * 0.7), at_height(short, 0.04)])
    legs = [*paired(stock.rod(long), stock.rod(short), prop), stock.crossbar(long[0]), stock.crossbar(short[0])]
    sling = curve([knee, (x, rng.uniform(0, 0.15), -0.05), head], 11)
    back = Piece("solid", [plank(sling[4:], 1.7 * x, 0.006), stock.crossbar(head)])
    return {
        "back": back,
        "seat": Piece("", [plank(sling[:5], 1.7 * x, 0.006), stock.crossbar(knee)]),
        "leg": Piece("crossed", legs),
    }


def _high_chair(rng: DesignSampler) -> Design:
    x = rng.uniform(0.15, 0.19)
    level = rng.uniform(0.5, 0.6)
    stock = timber(rng, 0.75)
    frame = back_frame(rng, (x - 0.01, level, 0.01 - x), rng.uniform(0.24, 0.42), rng.uniform(0.05, 0.2))
    rest = level + 0.18
    guard = paired(stock.rod(bent([(x - 0.01, level, x - 0.02), (x, rest, x), at_height(frame.post, rest)], 0.03)))
    guard.append(box(about(x + 0.02), about(0.012, rest), (x - 0.03, x + sometimes(rng, 0.6, 0.1, 0.22))))
    legs = bases.four_legs(rng, x, x, level, stock, rng.uniform(0.12, 0.25), 0.7)
    return {
        "back": framed_back(rng, frame, stock),
        "seat": seat(rng, x, x, level),
        "leg": legs,
        "armrest": Piece("", guard),
    }


def chair(rng: DesignSampler) -> Design:
    return one_of(
        rng,
        (30, _dining),
        (7, _parsons),
        (4, _windsor),
        (12, _shell),
        (6, _mixed),
        (13, _office),
        (4.5, _folding),
        (2.5, _bentwood),
        (4.5, _cantilever),
        (2, _monobloc),
        (3.5, _reclined),
        (1, _deck),
        (1.2, _high_chair),
        (9, armchair),
        (5, tub_chair),
    )
