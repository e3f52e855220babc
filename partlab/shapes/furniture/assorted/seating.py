"""Stools, benches and sofas."""

import numpy as np

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.chairs import framed_chair
from partlab.shapes.furniture.assorted.seat_parts import seat
from partlab.shapes.furniture.assorted.solids import (
    about,
    all_surfaces,
    bent,
    box,
    cushion,
    either_side,
    metal,
    one_of,
    padded,
    plank,
    rounded_rectangle,
    sometimes,
    timber,
    whole,
)
from partlab.shapes.furniture.assorted.table_bases import end_frames
from partlab.shapes.furniture.assorted.upholstery import upholstered
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, outline, paired


def _stool_level(rng: DesignSampler) -> float:
    return rng.uniform(0.26, 0.48) if rng.bernoulli(0.55) else rng.uniform(0.56, 0.78)


def _round_stool(rng: DesignSampler) -> Design:
    radius = rng.uniform(0.14, 0.21)
    level = _stool_level(rng)
    pan = padded(
        outline(2) * radius,
        (level, level + rng.uniform(0.018, 0.04) + sometimes(rng, 0.35, 0, 0.06)),
        rng.uniform(0.003, 0.035),
    )
    legs = (
        bases.radial_legs(rng, radius, level)
        if rng.bernoulli(0.7)
        else bases.seat_base(rng, radius * 0.75, radius * 0.75, level)
    )
    return {"seat": Piece("round", [pan]), "leg": legs}


def _square_stool(rng: DesignSampler) -> Design:
    x = rng.uniform(0.15, 0.23)
    z = x * rng.uniform(0.65, 1)
    level = _stool_level(rng)
    pan = seat(rng, x, z, level)
    share = rng.uniform(0.8, 1)
    stock = timber(rng) if rng.bernoulli(0.7) else metal(rng)
    match rng.style(four=6, crossed=1.3, bent=0.8, other=2.5):
        case "four":
            legs = bases.four_legs(
                rng,
                x * share,
                z * share,
                level + 0.005,
                stock,
                sometimes(rng, 0.6, 0.03, 0.16),
                0.95 if level > 0.5 else 0.5,
            )
            pan.surfaces.extend(
                bases.apron(x * share - stock.radius, z * share - stock.radius, level + 0.005, rng.uniform(0.02, 0.07))
            )
        case "crossed":
            legs = bases.crossed(rng, x * 0.9, z, level, stock)
        case "bent":
            side = bent([(x * rng.uniform(1, 1.3), 0, 0), (x * 0.9, level, 0), (0, level, 0)], 0.06)
            legs = Piece("panel", paired(plank(side, 2 * z * share, 0.018, Z)))
        case _:
            legs = bases.seat_base(rng, x * 0.92, z * 0.92, level + 0.005)
    return {"seat": pan, "leg": legs}


def _step_stool(rng: DesignSampler) -> Design:
    x = rng.uniform(0.17, 0.23)
    count = rng.integer(2, 3)
    rise = rng.uniform(0.18, 0.25)
    run = rng.uniform(0.1, 0.18)
    height = count * rise
    stock = timber(rng, 0.8)
    front = [(x - 0.02, 0, 0.1 + run * (count - 1)), (x - 0.02, height, 0.06)]
    legs = paired(stock.rod(front), stock.rod([(x - 0.02, 0, -0.16), (x - 0.02, height, -0.09)]))
    for step in range(1, count):
        legs.append(box(about(x), about(0.01, step * rise), about(0.1, 0.05 + run * (count - step) * 0.7)))
        legs += paired(
            stock.rod([(x - 0.02, step * rise - 0.02, end) for end in (-0.13, 0.06 + run * (count - step) * 0.6)], 0.8)
        )
    return {"seat": Piece("square", [box(about(x), about(0.012, height), about(0.12))]), "leg": Piece("", legs)}


def _pouf(rng: DesignSampler) -> Design:
    x = rng.uniform(0.18, 0.45)
    low = rng.uniform(0.01, 0.04) + sometimes(rng, 0.4, 0.04, 0.16)
    circular = rng.bernoulli(0.45)
    z = x if circular else x * rng.uniform(0.6, 1)
    plan = outline(2) * x if circular else rounded_rectangle(x, z, rng.uniform(0.02, 0.08))
    body = padded(plan, (low, rng.uniform(0.3, 0.48)), rng.uniform(0.015, 0.14 if circular else 0.05))
    within = 0.68 if circular else 0.92
    return {
        "seat": Piece("cushioned", [body]),
        "leg": Piece("four-leg", bases.feet(rng, x * within, z * within, low + 0.02)),
    }


def _bench(rng: DesignSampler) -> Design:
    x = rng.uniform(0.4, 0.95)
    z = rng.uniform(0.14, 0.23)
    level = rng.uniform(0.38, 0.46)
    pan = seat(rng, x, z, level)
    inner = x * rng.uniform(0.75, 1)
    if rng.bernoulli(0.45):
        return {"seat": pan, "leg": end_frames(rng, inner, z, level + 0.005)}
    stock = timber(rng, 1.2)
    pan.surfaces.extend(bases.apron(inner - stock.radius, z - stock.radius, level + 0.005, rng.uniform(0.03, 0.08)))
    return {"seat": pan, "leg": bases.four_legs(rng, inner, z, level + 0.005, stock, sometimes(rng, 0.3, 0.04, 0.2))}


def stool(rng: DesignSampler) -> Design:
    return one_of(rng, (4, _round_stool), (4, _square_stool), (0.8, _step_stool), (1.2, _pouf), (2, _bench))


def _couch(rng: DesignSampler) -> Design:
    seats = rng.integer(2, 3) + rng.bernoulli(0.1)
    x = seats * rng.uniform(0.27, 0.38)
    design = upholstered(rng, x, seats)
    surfaces = all_surfaces(design)
    if rng.bernoulli(0.25):
        pan = np.concatenate([surface.reshape(-1, 3) for surface in design["seat"].surfaces])
        low = pan[:, Y].min()
        level = pan[:, Y].max()
        rear = pan[:, Z].min()
        front = pan[:, Z].max()
        inner = x - 2 * x / seats
        end = front + rng.uniform(0.5, 1.3)
        wing = [cushion((inner, x), (low, level), (front - 0.1, end), 0.04)]
        wing += [box(about(0.02, at), (0, low + 0.01), about(0.02, end - 0.08)) for at in (inner + 0.06, x - 0.06)]
        if rng.bernoulli(0.45):
            top = design["back"].surfaces[0][..., Y].max()
            wing.append(cushion((x - 0.05, x + 0.18), (low, top), (rear, end), 0.05))
        side = either_side(rng)
        for surface in wing:
            surface[..., X] *= side
        surfaces += wing
    return whole(surfaces)


def _settee(rng: DesignSampler) -> Design:
    x = rng.uniform(0.5, 0.95)
    level = rng.uniform(0.3, 0.44)
    surfaces = all_surfaces(framed_chair(rng, timber(rng, 1.25), x, level))
    if rng.bernoulli(0.4):
        surfaces += paired(
            cushion((0, x - 0.04), (level + 0.01, level + 0.13), about(0.24), 0.04),
            cushion((0, x - 0.04), (level + 0.1, level + 0.48), (-0.28, -0.14), 0.05),
        )
    return whole(surfaces)


def sofa(rng: DesignSampler) -> Design:
    return one_of(rng, (4, _couch), (1, _settee))
