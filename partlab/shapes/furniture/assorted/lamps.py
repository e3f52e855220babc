"""Table, desk and floor lamps."""

import numpy as np

from partlab.shapes.categories import X, Y
from partlab.shapes.furniture.assorted.solids import SQUARE, Stock, curve, moved, one_of, padded, sometimes, turned
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, around, lathe, outline


def vessel(rng: DesignSampler, radius: float, height: float, closed: bool = True) -> Surface:
    """A turned body with a random smooth profile."""
    radii = curve(
        [
            [rng.uniform(0.3, 0.9)],
            [rng.uniform(0.6, 1.8)],
            [rng.uniform(0.2, 1.6)],
            [rng.uniform(0, 0.6)],
            [rng.uniform(0.15, 0.7)],
        ],
        9,
    )[:, 0]
    return lathe(radius * np.r_[0, radii, radii[-1] * (not closed)], height * np.r_[0, np.linspace(0, 1, 9), 1])


def _shade(rng: DesignSampler, radius: float, style: str) -> Piece:
    """A shade with its fitting, which holds it to a post that ends at the origin."""
    t = np.linspace(0, 1, 7)
    height = radius * {"globe": rng.uniform(1.8, 2.6), "dome": rng.uniform(0.6, 1.3), "bowl": rng.uniform(0.5, 1)}.get(
        style, rng.uniform(1, 2.2)
    )
    radii = {
        "cone": 1 - rng.uniform(0.2, 0.7) * t,
        "dome": np.cos(t * np.pi / 2),
        "globe": np.sin(t * np.pi),
        "bowl": np.sqrt(t),
        "bell": 0.4 + 0.6 * (1 - t) ** 2,
    }.get(style, np.ones(7))
    levels = {"dome": np.sin(t * np.pi / 2) - 1, "globe": (1 - np.cos(t * np.pi)) / 2, "bowl": t}.get(style, t - 0.5)
    surfaces = [lathe(radius * radii, height * levels, 30 if style == "square" else 2)]
    if style not in ("dome", "globe", "bowl"):
        surfaces += around(3, Stock(0.003).rod([(0, 0, 0), (radius * radii[3], 0, 0)]))
    if style != "globe" and rng.bernoulli(0.6):
        surfaces.append(
            lathe([0, 0.015, 0.03, 0.025, 0], np.array([0, 0, 0.05, 0.08, 0.09]) * (-1 if style == "dome" else 1))
        )
    return Piece(style, surfaces)


def _foot(rng: DesignSampler, radius: float) -> Piece:
    square = rng.bernoulli(0.25)
    plate = padded((SQUARE if square else outline(2)) * radius, (0, rng.uniform(0.012, 0.045)), rng.uniform(0, 0.015))
    return Piece("square" if square else "round", [plate])


def _upright(rng: DesignSampler) -> Design:
    standing = rng.bernoulli(0.45)
    height = rng.uniform(1.1, 1.7) if standing else rng.uniform(0.28, 0.6)
    radius = rng.uniform(0.12, 0.26) if standing else height * rng.uniform(0.22, 0.45)
    shade = _shade(rng, radius, rng.style(cone=4, drum=4, dome=1.5, globe=1.2, bowl=2 * standing, bell=1, square=1))
    stock = Stock(rng.uniform(0.007, 0.016), rng.bernoulli(0.2))
    form = rng.style(pole=4, tripod=1.5, vase=4 * (not standing))
    hub = height * rng.uniform(0.25, 0.85) if form == "tripod" else 0.005
    post = Piece("vase" if form == "vase" else "pole", [stock.rod([(0, hub, 0), (0, height, 0)])])
    foot = _foot(rng, radius * rng.uniform(0.5, 0.85))
    if form == "tripod":
        foot = Piece("three-leg", around(3, stock.rod([(0, 0, height * rng.uniform(0.18, 0.3)), (0, hub, 0)])))
    elif form == "vase":
        post.surfaces.append(vessel(rng, radius * rng.uniform(0.4, 0.75), height * rng.uniform(0.5, 0.7)))
    return {"head": Piece(shade.style, moved(shade.surfaces, y=height)), "post": post, "base": foot}


def _reaching(rng: DesignSampler) -> Design:
    """Jointed desk lamps, goosenecks and arcs."""
    standing = rng.bernoulli(0.35)
    height = rng.uniform(1.2, 2) if standing else rng.uniform(0.3, 0.65)
    radius = rng.uniform(0.08, 0.2) if standing else rng.uniform(0.045, 0.1)
    stock = Stock(rng.uniform(0.005, 0.012), rng.bernoulli(0.3))
    tip = np.array([0, height, height * rng.uniform(0.2, 0.75)])
    start = np.array([0, 0.005, 0])
    jointed = rng.bernoulli(0.5)
    if jointed:
        elbow = np.array([0, height * rng.uniform(0.5, 1.05), -height * rng.uniform(0, 0.08 if standing else 0.35)])
        post = [
            stock.rod([start, elbow]),
            stock.rod([elbow, tip]),
            Stock(0.018).crossbar(elbow + np.array([0.015, 0, 0])),
        ]
        if rng.bernoulli(0.4):
            post += moved(post[:2], z=0.02, y=0.008)
    else:
        post = [stock.rod(curve([start, (0, height * 0.8, 0), (0, height * 1.35, 0), tip], 12))]
    shade = _shade(rng, radius, rng.style(dome=4, cone=3, drum=1.2, bell=1.2))
    hung = moved(shade.surfaces, y=-float(shade.surfaces[0][..., Y].max()))
    hung.append(lathe([0, shade.surfaces[0][-1, 0, X] + 0.012], [0, 0]))
    head = moved(turned(hung, X, -sometimes(rng, 0.7, 0.1, 1.1)), *tip)
    design = {
        "head": Piece(shade.style, head),
        "post": Piece("jointed" if jointed else "arched", post),
        "base": _foot(rng, rng.uniform(0.07, 0.11) * (1 + 0.7 * standing)),
    }
    angle = sometimes(rng, 0.3, -1.5, 1.5)
    return {name: Piece(piece.style, turned(piece.surfaces, Y, angle)) for name, piece in design.items()}


def lamp(rng: DesignSampler) -> Design:
    return one_of(rng, (6, _upright), (4, _reaching))
