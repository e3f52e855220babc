"""Chairs: dining, office, lounge and stools."""

import numpy as np

from partlab.shapes.furniture.bases import base
from partlab.shapes.furniture.surfaces import Design, Dice, Piece, Surface, board, paired, rounded, slab, tube


def _seat(dice: Dice, width: float, depth: float, top: float, thickness: float) -> Piece:
    style = "cushioned" if thickness > 0.06 else dice.style(square=4, round=2, scooped=2, slatted=0.7)
    centre, size = (0, top - thickness / 2, 0), (width, thickness, depth)
    if style == "slatted":
        count = dice.count(4, 7)
        offsets = np.linspace(-0.45, 0.45, count) * depth
        slats = [slab((0, top - 0.008, z), (width, 0.016, depth / count * 0.6)) for z in offsets]
        return Piece(style, slats + paired(slab((width * 0.46, top - 0.03, 0), (0.03, 0.03, depth))))
    squareness = {"round": dice(2, 2.6), "square": dice(8, 30)}.get(style, dice(3.5, 12))
    surface = slab(centre, size, squareness, dice(0.4, 0.9) if style == "cushioned" else 0.2)
    if style == "scooped":
        surface[..., 1] += dice(0.03, 0.08) * ((2 * surface[..., 0] / width) ** 2 - 0.5)
    return Piece(style, [surface])


def _flat_back(dice: Dice, style: str, width: float, height: float) -> list[Surface]:
    """A back in the plane z = 0, standing on y = 0."""
    post, square = dice(0.01, 0.022), 12 if dice.chance(0.5) else 2
    x = width / 2 - post
    posts = paired(tube(np.linspace((x, 0, 0), (x, height, 0), 6), post, square))

    def rail(level: float, size: float) -> Surface:
        return board((0, level, 0), (2 * x, size, post * 1.3))

    top_size = dice(0.03, 0.09)
    top = rail(height - top_size / 2, top_size)
    match style:
        case "slatted":
            start, count = height * dice(0, 0.25), dice.count(3, 6)
            size = (2 * x / count * dice(0.15, 0.4), height - start, 0.012)
            slats = [board((at, (start + height) / 2, 0), size) for at in np.linspace(-x, x, count + 2)[1:-1]]
            return [*posts, top, rail(start + 0.015, 0.03), *slats]
        case "ladder":
            levels = np.linspace(0, height - top_size / 2, dice.count(3, 4) + 1)[1:]
            return posts + [rail(level, min(top_size, height / 9)) for level in levels]
        case "crossed":
            return [
                *posts,
                top,
                *paired(tube(np.linspace((x, 0.03, 0), (-x, height - 0.03, 0), 7), post * 0.8)),
            ]
        case "banded":
            band = height * dice(0.3, 0.6)
            return [
                *posts,
                board((0, height - band / 2, 0), (width, band, dice(0.015, 0.04)), dice(4, 20), 0.4),
            ]
        case "round":
            gap = height * dice(0.08, 0.3)
            pad = board((0, (height + gap) / 2, 0), (width, height - gap, dice(0.02, 0.07)), dice(2, 3.5), 0.7)
            return [pad, board((0, gap * 0.8, -0.015), (dice(0.04, 0.1), gap * 2.2, 0.02))]
        case "cushioned":
            return [board((0, height / 2, 0), (width, height, dice(0.06, 0.16)), dice(4, 12), dice(0.4, 0.9))]
        case _:
            return [board((0, height / 2, 0), (width, height, dice(0.012, 0.04)), dice(5, 30), 0.3)]


def _back(dice: Dice, style: str, width: float, foot: tuple[float, float, float]) -> Piece:
    height, lean = dice(0.22, 0.8), dice(0, 0.1) if dice.chance(0.4) else dice(0.1, 0.42)
    wrap = dice(0.04, 0.16) if dice.chance(0.45) else 0
    bow, taper = dice(0, 0.06) * dice.chance(0.3), dice(-0.2, 0.15) * dice.chance(0.5)
    surfaces = _flat_back(dice, style, width * dice(0.8, 1.15), height)
    for surface in surfaces:
        x, y, z = np.moveaxis(surface, -1, 0)
        z += wrap * ((2 * x / width) ** 2 - 0.4) - lean * y + bow * np.sin(np.pi * y / height)
        x *= 1 + taper * y / height
        surface += foot
    return Piece(style, surfaces)


def _armrests(dice: Dice, style: str, x: float, z: float, seat: float) -> Piece:
    top, front, radius = seat + dice(0.13, 0.3), z * dice(0.3, 1), dice(0.01, 0.022)
    pad_size = (dice(0.04, 0.08), dice(0.02, 0.04), front + z)
    match style:
        case "loop":
            path = [
                (x, seat - 0.02, front * 0.8),
                (x, top, front),
                (x, top, -z * 0.8),
                (x, seat - 0.02, -z * 0.6),
            ]
            pieces = [tube(rounded(path), radius)]
        case "sloping":
            pieces = [
                tube(
                    rounded([(x, seat - 0.02, front), (x, top, front * 0.7), (x, top + 0.04, -z)], 0.25),
                    radius,
                )
            ]
        case "t-shaped":
            stem = tube(rounded([(x - 0.06, seat - 0.04, 0), (x + 0.02, seat - 0.04, 0), (x + 0.02, top, 0)]), radius)
            pieces = [stem, slab((x + 0.02, top, 0), (*pad_size[:2], z * dice(0.9, 1.4)), 5, 0.6)]
        case "post":
            stem = tube([(x, seat - 0.02, front - 0.03), (x, top, front - 0.03)], radius, 12)
            pieces = [stem, slab((x, top, (front - z) / 2), pad_size, 12, 0.3)]
        case _:
            thick = dice(0.07, 0.16) if style == "cushioned" else dice(0.015, 0.035)
            size = (thick, top - seat + 0.08, z + max(front, 0.7 * z))
            pieces = [slab((x + thick / 2 - 0.01, (top + seat - 0.08) / 2, size[2] / 2 - z), size, 12, 0.15)]
    return Piece(style, paired(*pieces))


def chair(dice: Dice) -> Design:
    width, depth, top = dice(0.38, 0.58), dice(0.38, 0.55), dice(0.26, 0.66)
    thickness = dice(0.06, 0.13) if dice.chance(0.35) else dice(0.015, 0.05)
    legs = dice.style(
        four_leg=5, splayed=2.5, swivel=3.5, sled=1.5, cantilever=1.5, pedestal=1.5, crossed=0.5, panel=0.6
    )
    back = dice.style(solid=3, cushioned=2, slatted=2, ladder=2, round=1.5, banded=1.5, crossed=0.6)
    arms = dice.style(loop=2, sloping=1.5, t_shaped=3 if legs == "swivel" else 0.5, post=2, panel=0.7, cushioned=0.7)
    armed = dice.chance(0.65 if legs == "swivel" else 0.35)
    if dice.chance(0.1):
        # A lounge chair: a deep block on stubby legs.
        width, depth, top, thickness = dice(0.5, 0.7), dice(0.52, 0.7), dice(0.36, 0.46), dice(0.16, 0.3)
        legs, back, arms, armed = "four-leg", "cushioned", "cushioned", dice.chance(0.85)
    seat = _seat(dice, width, depth, top, thickness)
    within = 0.78 if seat.style == "round" else 0.96
    design = {"seat": seat, "leg": base(dice, legs, width / 2 * within, depth / 2 * within, top - thickness)}
    design["back"] = _back(dice, back, width * (within + 0.04), (0, top - min(thickness, 0.03), -depth / 2 * within))
    if armed:
        design["armrest"] = _armrests(dice, arms, width / 2, depth / 2, top)
    return design
