"""Things of no known category, which teach plain geometry."""

import numpy as np

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.fixtures import hollow
from partlab.shapes.furniture.assorted.lamps import vessel
from partlab.shapes.furniture.assorted.solids import (
    CIRCLE,
    SQUARE,
    Stock,
    about,
    bent,
    box,
    curve,
    cushion,
    metal,
    moved,
    one_of,
    padded,
    rounded_rectangle,
    sometimes,
    stack,
    sweep,
    timber,
    turned,
    whole,
)
from partlab.shapes.furniture.assorted.storage import carcass, fronts
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Surface, around, hoop, outline, paired


def _container(rng: DesignSampler) -> Design:
    x = rng.uniform(0.1, 0.4)
    z = rng.uniform(0.1, 0.3)
    height = rng.uniform(0.06, 0.5)
    plan = rounded_rectangle(x, z, 0.002 + sometimes(rng, 0.5, 0.01, 0.15))
    if rng.bernoulli(0.45):
        return whole([hollow(plan, height, 1 - sometimes(rng, 0.5, 0.05, 0.35), rng.uniform(0.004, 0.02))])
    lid = [stack(plan * 1.04, (height * 0.85, height * 1.02))] * rng.bernoulli(0.4)
    return whole([padded(plan, (0, height), sometimes(rng, 0.4, 0.01, 0.1)), *lid])


def _vase(rng: DesignSampler) -> Design:
    radius = rng.uniform(0.05, 0.16)
    height = rng.uniform(0.12, 0.5)
    body = vessel(rng, radius, height, rng.bernoulli(0.5))
    surfaces = [body]
    if rng.bernoulli(0.3):
        surfaces.append(Stock(radius * 0.22).rod([(0, height * 0.8, 0), (0, height * rng.uniform(1.1, 1.5), 0)]))
    if rng.bernoulli(0.3):
        out = np.array([radius, 0, 0])
        handle = Stock(0.008).rod(curve([body[3, 0], body[3, 0] + out, body[8, 0] + out, body[8, 0]]))
        surfaces += paired(handle) if rng.bernoulli(0.4) else [handle]
    return whole(surfaces)


def _plant(rng: DesignSampler) -> Design:
    radius = rng.uniform(0.08, 0.2)
    pot = radius * rng.uniform(1.3, 2.6)
    plan = (SQUARE if rng.bernoulli(0.2) else outline(2)) * radius
    surfaces = [stack([plan * rng.uniform(0.55, 1), plan, plan * 0.9, plan * 0.9], [0, pot, pot, pot * 0.9])]
    trunk = sometimes(rng, 0.5, 0.15, 0.8)
    surfaces.append(Stock(0.012).rod([(0, pot * 0.8, 0), (0, pot + trunk, 0)]))
    if trunk and rng.bernoulli(0.25):
        return whole(surfaces + moved([vessel(rng, radius * 2, radius * 4)], y=pot + trunk * 0.6))
    length = radius * rng.uniform(1.5, 4)
    section = SQUARE * (length * rng.uniform(0.04, 0.2), 0.002)
    for _ in range(rng.integer(7, 22)):
        reach = length * rng.uniform(0.2, 1)
        path = curve(
            [(0, 0, 0), (0, length * rng.uniform(0.5, 1), reach * 0.3), (0, length * rng.uniform(0.2, 1.2), reach)], 6
        )
        leaf = sweep(path, section, [0.1, 0.15, 0.8, 1, 0.7, 0.05], X)
        surfaces += moved(turned([leaf], Y, rng.uniform(0, 6.3)), y=pot * 0.9 + trunk * rng.uniform(0.4, 1))
    return whole(surfaces)


def _rack(rng: DesignSampler) -> Design:
    """A coat stand or a clothes rail."""
    height = rng.uniform(1.3, 1.9)
    stock = metal(rng, 1.2)
    if rng.bernoulli(0.35):
        x = rng.uniform(0.3, 0.7)
        side = stock.rod(bent([(x, 0.02, 0), (x, height, 0), (0, height, 0)], 0.08))
        return whole(
            [
                *paired(side, stock.rod([(x, 0.02, -0.25), (x, 0.02, 0.25)])),
                stock.crossbar((x, rng.uniform(0.02, 0.3), 0)),
            ]
        )
    reach = rng.uniform(0.1, 0.22)
    hook = stock.rod(curve([(0, height - 0.2, 0), (0, height - 0.2, reach), (0, height, reach)], 5), 0.7)
    hooks = around(rng.integer(3, 6), hook, hook - [0, sometimes(rng, 0.5, 0.2, 0.4), 0])
    spread = rng.uniform(0.15, 0.25)
    disc = [padded(outline(2) * spread, (0, 0.03), 0.01)]
    foot = disc if rng.bernoulli(0.5) else bases.star(rng, spread, 0.5, rng.integer(3, 4), False)
    return whole([*foot, stock.rod([(0, foot[-1][..., Y].max() - 0.01, 0), (0, height, 0)], 1.3), *hooks])


def _ladder(rng: DesignSampler) -> Design:
    """A ladder, a stepladder or an easel."""
    height = rng.uniform(0.8, 2)
    stock = timber(rng)
    x = rng.uniform(0.18, 0.32)
    rail = np.linspace((x, 0, height * rng.uniform(0.12, 0.3)), (x * rng.uniform(0.5, 1), height, 0), rng.integer(5, 9))
    front = [*paired(stock.rod(rail[[0, -1]])), stock.crossbar(rail[-1])]
    form = rng.style(single=1, double=2, easel=1.5)
    if form == "easel":
        canvas = np.array([rail[2], rail[-2]]) * [0, 1, 1] + [0, 0, stock.radius]
        front += [sweep(canvas, SQUARE * (x * 1.3, 0.01), across=X), stock.crossbar(rail[2], 1.4)]
        return whole([*front, stock.rod([(0, 0, -rail[0, Z] * 1.3), (0, height, 0)])])
    front += [stock.crossbar(step, 0.8) for step in rail[1:-1]]
    return whole(front + [surface * [1, 1, -1] for surface in front] * (form == "double"))


def _appliance(rng: DesignSampler) -> Design:
    x = rng.uniform(0.12, 0.42)
    z = rng.uniform(0.15, 0.34)
    height = rng.uniform(0.25, 0.9) + sometimes(rng, 0.25, 0.4, 1)
    surfaces = [cushion(about(x), (0, height), about(z), rng.uniform(0.003, 0.04))]
    if height > 2 * x and rng.bernoulli(0.35):
        return whole(surfaces + moved(turned([hoop(x * 0.6, 0, 0.025)], X, np.pi / 2), y=height / 2, z=z))
    return whole(surfaces + fronts(rng, about(x * 0.94), (0.04, height - 0.03), z, 1, rng.integer(1, 2)))


def _sanitary(rng: DesignSampler) -> Design:
    """A toilet or a pedestal sink: a bowl on a foot."""
    toilet = rng.bernoulli(0.55)
    x = rng.uniform(0.17, 0.2) if toilet else rng.uniform(0.22, 0.36)
    z = rng.uniform(0.2, 0.27)
    height = rng.uniform(0.38, 0.44) if toilet else rng.uniform(0.78, 0.88)
    foot = rng.uniform(0.55, 0.85) if toilet else rng.uniform(0.25, 0.45)
    scales = np.array([foot * 1.1, foot, 0.95, 1, 0.8, 0.45])
    levels = np.r_[0, height - np.array([0.22, 0.08, 0, 0, 0.14])]
    plan = outline(rng.uniform(2, 5)) * (x, z)
    surfaces = [stack(plan * scales[:, None, None], levels)]
    if not toilet:
        tap = bent([(0, height, -z * 0.9), (0, height + 0.14, -z * 0.9), (0, height + 0.11, -z * 0.35)], 0.04)
        return whole([*surfaces, Stock(0.013).rod(tap)])
    surfaces.append(
        cushion(about(x * 1.1), (height - 0.03, height + rng.uniform(0.3, 0.42)), (-z - 0.17, 0.02 - z), 0.03)
    )
    surfaces.append(cushion(about(x * foot), (0, height), (-z - 0.14, -z * 0.5), 0.04))
    return whole(surfaces + [padded(plan, (height, height + 0.03), 0.01)] * rng.bernoulli(0.6))


def _frame(rng: DesignSampler) -> Design:
    """A mirror, picture, screen or notice board."""
    x = rng.uniform(0.15, 0.7)
    height = rng.uniform(0.3, 1.4)
    low = sometimes(rng, 0.5, 0.1, 0.8)
    surfaces = carcass(
        about(x),
        (low, low + height),
        rng.uniform(0.01, 0.03),
        rng.uniform(0.02, 0.07),
        rng.integer(1, 2),
        rng.integer(1, 2),
        rng.bernoulli(0.75),
    )
    if low:
        surfaces += paired(box((x - 0.03, x), (0, low), about(0.015)), box((x - 0.03, x), (0, 0.03), about(0.22)))
    return whole(surfaces)


def _element(rng: DesignSampler) -> Surface:
    """A plain body that contains the origin."""
    size = np.exp(rng.generator.uniform(np.log(0.05), np.log(0.45), 3))
    match rng.style(board=3, block=2, rod=3, bend=1.5, turned=1.5, disc=1):
        case "board":
            return box(about(size[X] + 0.1), about(rng.uniform(0.005, 0.025)), about(size[Z]))
        case "block":
            return cushion(
                about(size[X] * 0.7), (0, size[Y]), about(size[Z] * 0.7), 0.002 + sometimes(rng, 0.5, 0.01, 0.15)
            )
        case "rod":
            return timber(rng).rod([(0, 0, 0), (0, rng.uniform(0.3, 0.9), 0)])
        case "bend":
            path = [
                (0, 0, 0),
                (0, size[Y] + 0.1, 0),
                (0, size[Y] + 0.1, size[Z] + 0.1),
                (0, rng.uniform(-0.3, 0.6), size[Z] + 0.2),
            ]
            return sweep(bent(path, rng.uniform(0.03, 0.2)), CIRCLE * rng.uniform(0.008, 0.03))
        case "turned":
            return vessel(rng, size[X] * 0.6, size[Y] * 1.5)
    return padded(outline(2) * size[X], about(rng.uniform(0.008, 0.05)), 0.01)


def _assembly(rng: DesignSampler) -> Design:
    """Plain bodies, each fixed to a point of an earlier one."""
    askew = rng.uniform(0, 0.6)
    surfaces = [_element(rng)]
    for _ in range(rng.integer(1, 6)):
        angle = rng.uniform(0, 6.3) if rng.bernoulli(askew) else np.pi / 2 * rng.integer(0, 3)
        host = surfaces[rng.integer(0, len(surfaces) - 1)].reshape(-1, 3)
        surfaces += moved(turned([_element(rng)], rng.integer(0, 2), angle), *host[rng.integer(0, len(host) - 1)])
    match rng.style(none=4, mirrored=5, radial=1):
        case "mirrored":
            surfaces = paired(*surfaces)
        case "radial":
            surfaces = around(rng.integer(3, 5), *surfaces[:3])
    return whole(surfaces)


def other(rng: DesignSampler) -> Design:
    return one_of(
        rng,
        (2, _container),
        (2, _vase),
        (2, _plant),
        (1, _rack),
        (1.2, _ladder),
        (1.5, _appliance),
        (1.3, _sanitary),
        (1, _frame),
        (6, _assembly),
    )
