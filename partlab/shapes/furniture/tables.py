"""Dining tables, coffee tables and desks."""

from partlab.shapes.furniture.bases import base
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, paired, slab


def _drawers(rng: DesignSampler, x: float, z: float, height: float) -> Piece:
    width = min(rng.uniform(0.3, 0.45), 0.7 * x)
    lift = height * rng.uniform(0, 0.15)
    chest = slab((x - width / 2, (height + lift) / 2, 0), (width, height - lift, 2 * z))
    other = slab((0.015 - x, height / 2, 0), (0.03, height, 2 * z))
    return Piece("drawer", paired(chest) if rng.bernoulli(0.5) else [chest, other])


def table(rng: DesignSampler) -> Design:
    style = rng.style(square=4, round=2, rounded=1.5, framed=2, slatted=0.6)
    depth = rng.uniform(0.5, 1.05)
    height = rng.uniform(0.35, 0.95)
    thickness = rng.uniform(0.015, 0.08)
    width = depth * (1 if style == "round" and rng.bernoulli(0.7) else rng.uniform(1, 2.3))
    squareness = {"round": 2, "rounded": rng.uniform(3.5, 6)}.get(style, 40)
    top = [slab((0, height + thickness / 2, 0), (width, thickness, depth), squareness, 0.2)]
    within = rng.uniform(0.6, 0.7) if style == "round" else rng.uniform(0.72, 0.97)
    x = width / 2 * within
    z = depth / 2 * within
    if style == "slatted":
        top = [slab((0, height + thickness / 2, depth * at / 7), (width, thickness, depth / 9)) for at in range(-3, 4)]
    if style == "framed":
        apron = rng.uniform(0.06, 0.14)
        top += paired(slab((x - 0.02, height - apron / 2, 0), (0.02, apron, 2 * z)))
        top += [slab((0, height - apron / 2, side * (z - 0.02)), (2 * x, apron, 0.02)) for side in (1, -1)]
    if style == "round":
        legs = rng.style(four_leg=2, splayed=1.5, pedestal=4, three_leg=2)
    else:
        legs = rng.style(four_leg=6, splayed=1.5, pedestal=1, sled=1.5, crossed=1, panel=2, drawer=1.5)
    support = _drawers(rng, x, z, height) if legs == "drawer" else base(rng, legs, x, z, height)
    if legs in ("four-leg", "panel") and rng.bernoulli(0.2):
        support.surfaces.append(slab((0, height * rng.uniform(0.2, 0.5), 0), (1.9 * x, 0.02, 1.8 * z)))
    return {"top": Piece(style, top), "leg": support}
