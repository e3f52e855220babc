"""Supports at the two ends of a long top."""

import numpy as np

from partlab.shapes.categories import X, Y, Z
from partlab.shapes.furniture.assorted.solids import (
    Stock,
    about,
    at_height,
    bent,
    box,
    fourfold,
    metal,
    plank,
    sometimes,
    timber,
)
from partlab.shapes.furniture.surfaces import DesignSampler, Piece, paired


def end_frames(rng: DesignSampler, x: float, z: float, height: float) -> Piece:
    form = rng.style(loop=3, post=3, panel=3, crossed=1.5, a_frame=1.2, sawhorse=1, hairpin=0.8, cage=1.5, folding=0.7)
    stock = timber(rng, 1.15) if rng.bernoulli(0.55) else metal(rng, 1.3)
    radius = stock.radius
    x -= radius
    z -= radius
    top = height - radius * 0.8
    bearer = stock.rod([(x, top, -z), (x, top, z)])
    style = ""
    ties: list[tuple[float, float, float]] = []
    match form:
        case "loop":
            foot = z * (1 + sometimes(rng, 0.3, -0.35, 0.2))
            loop = [stock.rod([(x, 0, foot), (x, height, z)]), stock.rod([(x, radius, 0), (x, radius, foot)])]
            surfaces = fourfold(*loop) + paired(bearer)
            ties = [(x, top, z), (x, top, -z)] if rng.bernoulli(0.6) else [(x, radius, 0)] * rng.bernoulli(0.4)
            style = "sled"
        case "cage":
            level = radius + sometimes(rng, 0.4, 0.05, 0.3) * height
            surfaces = fourfold(stock.rod([(x, 0, z), (x, height, z)])) + paired(
                bearer, bearer + np.array([0, level - top, 0])
            )
            ties = [(x, y, side * z) for y in (top, level) for side in (1, -1)]
        case "post":
            places = [[0.0], [-z * rng.uniform(0.3, 0.8)], [-z * 0.3, z * 0.3]][rng.integer(0, 2)]
            column = Stock(
                max(radius, 0.016), stock.square, rng.uniform(1, 4 if stock.square and len(places) == 1 else 1.3)
            )
            runner = box(about(rng.uniform(0.02, 0.04), x), (0, rng.uniform(0.02, 0.06)), about(z))
            surfaces = paired(bearer, runner, *(column.rod([(x, 0.01, at), (x, height, at)]) for at in places))
            ties = [(x, height * rng.uniform(0.2, 0.92), places[0])] * rng.bernoulli(0.75)
        case "panel":
            thickness = rng.uniform(0.016, 0.06)
            surfaces = paired(box((x + radius - thickness, x + radius), (0, height), about(z + radius)))
            if rng.bernoulli(0.6):
                at = (0.03 - z) * rng.bernoulli(0.7)
                surfaces.append(box(about(x), (height * rng.uniform(0.2, 0.8), height), about(0.009, at)))
            if rng.bernoulli(0.6 if height < 0.55 else 0.15):
                surfaces.append(box(about(x), about(0.012, height * rng.uniform(0.04, 0.55)), about(z)))
            style = "panel"
        case "crossed":
            leg = Stock(radius, stock.square, rng.uniform(1, 2) ** stock.square).rod([(x, 0, z), (x, top, -z * 0.9)])
            surfaces = fourfold(leg) + paired(bearer)
            ties = [(x, top * 0.526, 0)] * rng.bernoulli(0.8)
            style = "crossed"
        case "a-frame":
            leg = np.array([(x + sometimes(rng, 0.3, 0, 0.1), 0, z), (x, top, z * rng.uniform(0.15, 0.7))])
            joint = at_height(leg, height * rng.uniform(0.2, 0.5))
            surfaces = fourfold(stock.rod(leg)) + paired(bearer, stock.rod([joint, joint * [1, 1, -1]], 0.8))
            ties = [(joint[X], joint[Y], 0)] * rng.bernoulli(0.7)
        case "sawhorse":
            spread = min(rng.uniform(0.12, 0.22), 0.35 * x)
            centre = x - spread * 0.7
            surfaces = paired(bearer + np.array([centre - x, 0, 0]))
            level = height * rng.uniform(0.15, 0.4)
            for side in (1, -1):
                leg = np.array([(centre + side * spread, 0, z * 0.9), (centre, top, z * 0.9)])
                joint = at_height(leg, level)
                surfaces += fourfold(stock.rod(leg, 0.8), stock.rod([joint, joint * [1, 1, 0]], 0.7))
        case "hairpin":
            pin = bent([(x - 0.1, height, z - 0.02), (x + 0.02, 0, z + 0.02), (x - 0.02, height, z - 0.1)], 0.04)
            surfaces = fourfold(Stock(0.006).rod(pin))
        case _:
            waist = z * rng.uniform(0.3, 0.55)
            tube = Stock(0.013)
            leg = bent(
                [(x, 0, z * 0.9), (x, height * 0.3, z * 0.9), (x, height * 0.45, waist), (x, height, waist)], 0.06
            )
            rung = tube.rod([(x, height * 0.6, side * waist) for side in (1, -1)])
            surfaces = fourfold(tube.rod(leg)) + paired(
                rung, plank([(x, height * 0.6, 0), (x * 0.5, height, 0)], 0.015, 0.015, Z)
            )
    return Piece(style, surfaces + [stock.crossbar(end, 0.9) for end in ties])
