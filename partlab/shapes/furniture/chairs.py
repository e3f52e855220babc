"""Chairs: dining, office, lounge and stools."""

import numpy as np

from partlab.shapes.furniture.bases import base
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, board, paired, rounded, slab, tube


def _seat(rng: DesignSampler, width: float, depth: float, top: float, thickness: float) -> Piece:
    style = "cushioned" if thickness > 0.06 else rng.style(square=4, round=2, scooped=2, slatted=0.7)
    centre = (0, top - thickness / 2, 0)
    size = (width, thickness, depth)
    if style == "slatted":
        count = rng.integer(4, 7)
        offsets = np.linspace(-0.45, 0.45, count) * depth
        slats = [slab((0, top - 0.008, z), (width, 0.016, depth / count * 0.6)) for z in offsets]
        return Piece(style, slats + paired(slab((width * 0.46, top - 0.03, 0), (0.03, 0.03, depth))))
    squareness = {"round": rng.uniform(2, 2.6), "square": rng.uniform(8, 30)}.get(style, rng.uniform(3.5, 12))
    surface = slab(centre, size, squareness, rng.uniform(0.4, 0.9) if style == "cushioned" else 0.2)
    if style == "scooped":
        surface[..., 1] += rng.uniform(0.03, 0.08) * ((2 * surface[..., 0] / width) ** 2 - 0.5)
    return Piece(style, [surface])


def _flat_back(rng: DesignSampler, style: str, width: float, height: float) -> list[Surface]:
    """A back in the plane z = 0, standing on y = 0."""
    post = rng.uniform(0.01, 0.022)
    square = 12 if rng.bernoulli(0.5) else 2
    x = width / 2 - post
    posts = paired(tube(np.linspace((x, 0, 0), (x, height, 0), 6), post, square))

    def rail(level: float, size: float) -> Surface:
        return board((0, level, 0), (2 * x, size, post * 1.3))

    top_size = rng.uniform(0.03, 0.09)
    top = rail(height - top_size / 2, top_size)
    match style:
        case "slatted":
            start = height * rng.uniform(0, 0.25)
            count = rng.integer(3, 6)
            size = (2 * x / count * rng.uniform(0.15, 0.4), height - start, 0.012)
            slats = [board((at, (start + height) / 2, 0), size) for at in np.linspace(-x, x, count + 2)[1:-1]]
            return [*posts, top, rail(start + 0.015, 0.03), *slats]
        case "ladder":
            levels = np.linspace(0, height - top_size / 2, rng.integer(3, 4) + 1)[1:]
            return posts + [rail(level, min(top_size, height / 9)) for level in levels]
        case "crossed":
            return [*posts, top, *paired(tube(np.linspace((x, 0.03, 0), (-x, height - 0.03, 0), 7), post * 0.8))]
        case "banded":
            band = height * rng.uniform(0.3, 0.6)
            return [
                *posts,
                board((0, height - band / 2, 0), (width, band, rng.uniform(0.015, 0.04)), rng.uniform(4, 20), 0.4),
            ]
        case "round":
            gap = height * rng.uniform(0.08, 0.3)
            pad = board(
                (0, (height + gap) / 2, 0), (width, height - gap, rng.uniform(0.02, 0.07)), rng.uniform(2, 3.5), 0.7
            )
            return [pad, board((0, gap * 0.8, -0.015), (rng.uniform(0.04, 0.1), gap * 2.2, 0.02))]
        case "cushioned":
            return [
                board(
                    (0, height / 2, 0),
                    (width, height, rng.uniform(0.06, 0.16)),
                    rng.uniform(4, 12),
                    rng.uniform(0.4, 0.9),
                )
            ]
        case _:
            return [board((0, height / 2, 0), (width, height, rng.uniform(0.012, 0.04)), rng.uniform(5, 30), 0.3)]


def _back(rng: DesignSampler, style: str, width: float, foot: tuple[float, float, float]) -> Piece:
    height = rng.uniform(0.22, 0.8)
    lean = rng.uniform(0, 0.1) if rng.bernoulli(0.4) else rng.uniform(0.1, 0.42)
    wrap = rng.uniform(0.04, 0.16) if rng.bernoulli(0.45) else 0
    bow = rng.uniform(0, 0.06) * rng.bernoulli(0.3)
    taper = rng.uniform(-0.2, 0.15) * rng.bernoulli(0.5)
    surfaces = _flat_back(rng, style, width * rng.uniform(0.8, 1.15), height)
    for surface in surfaces:
        x, y, z = np.moveaxis(surface, -1, 0)
        z += wrap * ((2 * x / width) ** 2 - 0.4) - lean * y + bow * np.sin(np.pi * y / height)
        x *= 1 + taper * y / height
        surface += foot
    return Piece(style, surfaces)


def _armrests(rng: DesignSampler, style: str, x: float, z: float, seat: float) -> Piece:
    top = seat + rng.uniform(0.13, 0.3)
    front = z * rng.uniform(0.3, 1)
    radius = rng.uniform(0.01, 0.022)
    pad_size = (rng.uniform(0.04, 0.08), rng.uniform(0.02, 0.04), front + z)
    match style:
        case "loop":
            path = [(x, seat - 0.02, front * 0.8), (x, top, front), (x, top, -z * 0.8), (x, seat - 0.02, -z * 0.6)]
            pieces = [tube(rounded(path), radius)]
        case "sloping":
            pieces = [
                tube(rounded([(x, seat - 0.02, front), (x, top, front * 0.7), (x, top + 0.04, -z)], 0.25), radius)
            ]
        case "t-shaped":
            stem = tube(rounded([(x - 0.06, seat - 0.04, 0), (x + 0.02, seat - 0.04, 0), (x + 0.02, top, 0)]), radius)
            pieces = [stem, slab((x + 0.02, top, 0), (*pad_size[:2], z * rng.uniform(0.9, 1.4)), 5, 0.6)]
        case "post":
            stem = tube([(x, seat - 0.02, front - 0.03), (x, top, front - 0.03)], radius, 12)
            pieces = [stem, slab((x, top, (front - z) / 2), pad_size, 12, 0.3)]
        case _:
            thick = rng.uniform(0.07, 0.16) if style == "cushioned" else rng.uniform(0.015, 0.035)
            size = (thick, top - seat + 0.08, z + max(front, 0.7 * z))
            pieces = [slab((x + thick / 2 - 0.01, (top + seat - 0.08) / 2, size[2] / 2 - z), size, 12, 0.15)]
    return Piece(style, paired(*pieces))


def chair(rng: DesignSampler) -> Design:
    width = rng.uniform(0.38, 0.58)
    depth = rng.uniform(0.38, 0.55)
    top = rng.uniform(0.26, 0.66)
    thickness = rng.uniform(0.06, 0.13) if rng.bernoulli(0.35) else rng.uniform(0.015, 0.05)
    legs = rng.style(
        four_leg=5, splayed=2.5, swivel=3.5, sled=1.5, cantilever=1.5, pedestal=1.5, crossed=0.5, panel=0.6
    )
    back = rng.style(solid=3, cushioned=2, slatted=2, ladder=2, round=1.5, banded=1.5, crossed=0.6)
    arms = rng.style(loop=2, sloping=1.5, t_shaped=3 if legs == "swivel" else 0.5, post=2, panel=0.7, cushioned=0.7)
    armed = rng.bernoulli(0.65 if legs == "swivel" else 0.35)
    if rng.bernoulli(0.1):
        # A lounge chair: a deep block on stubby legs.
        width = rng.uniform(0.5, 0.7)
        depth = rng.uniform(0.52, 0.7)
        top = rng.uniform(0.36, 0.46)
        thickness = rng.uniform(0.16, 0.3)
        legs = "four-leg"
        back = "cushioned"
        arms = "cushioned"
        armed = rng.bernoulli(0.85)
    seat = _seat(rng, width, depth, top, thickness)
    within = 0.78 if seat.style == "round" else 0.96
    design = {"seat": seat, "leg": base(rng, legs, width / 2 * within, depth / 2 * within, top - thickness)}
    design["back"] = _back(rng, back, width * (within + 0.04), (0, top - min(thickness, 0.03), -depth / 2 * within))
    if armed:
        design["armrest"] = _armrests(rng, arms, width / 2, depth / 2, top)
    return design
