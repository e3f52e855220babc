"""Table and floor lamps."""

import numpy as np

from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, around, hoop, lathe, rounded, slab, tube


def _head(rng: DesignSampler, radius: float) -> tuple[Piece, float]:
    """A shade standing on y = 0, and its height."""
    style = rng.style(cone=3, drum=2.5, dome=2, globe=1.5, bell=1.5, square=1, bowl=1)
    height = radius * rng.uniform(0.9, 1.9)
    t = np.linspace(0, 1, 9)
    radii = {
        "cone": 1 - rng.uniform(0.3, 0.7) * t,
        "dome": np.sqrt(1 - t**2),
        "globe": np.sqrt(1 - (2 * t - 1) ** 2),
        "bell": 0.35 + 0.65 * (1 - t) ** 2,
        "bowl": 0.15 + 0.85 * np.sqrt(t),
    }.get(style, np.ones_like(t))
    height = {"globe": 2 * radius, "dome": radius * rng.uniform(0.6, 1.1), "bowl": radius * rng.uniform(0.5, 1)}.get(
        style, height
    )
    return Piece(style, [lathe(radius * radii, height * t, 20 if style == "square" else 2)]), height


def _base(rng: DesignSampler, radius: float) -> tuple[Piece, float]:
    style = rng.style(round=3, square=2, dome=2, cone=1.5, three_leg=1.5, loop=0.7)
    height = radius * (rng.uniform(0.1, 0.3) if style in ("round", "square", "loop") else rng.uniform(0.5, 1.4))
    t = np.linspace(0, 1, 7)
    surfaces = {
        "round": [slab((0, height / 2, 0), (2 * radius, height, 2 * radius), 2, 0.3)],
        "square": [slab((0, height / 2, 0), (1.8 * radius, height, 1.8 * radius))],
        "dome": [lathe(np.r_[0, radius * np.sqrt(1 - t**2)], np.r_[0, height * t])],
        "cone": [lathe(np.r_[0, radius * (1.05 - t) ** 2], np.r_[0, height * t])],
        "three-leg": around(3, tube([(0, height, 0), (0, 0, radius * 1.3)], 0.012)),
        "loop": [hoop(radius, 0.01, 0.01), *around(3, tube([(0, height, 0), (0, 0.01, radius)], 0.008))],
    }[style]
    return Piece(style, surfaces), height


def lamp(rng: DesignSampler) -> Design:
    standing = rng.bernoulli(0.35)
    length, radius = (
        (rng.uniform(0.9, 1.4), rng.uniform(0.13, 0.26))
        if standing
        else (rng.uniform(0.2, 0.5), rng.uniform(0.09, 0.2))
    )
    foot, start = _base(rng, radius * rng.uniform(0.55, 1.05))
    head, head_height = _head(rng, radius)
    style = rng.style(pole=3, turned=1.5, vase=0.3 if standing else 3, arched=1.5, jointed=1.2, twin=0.8)
    end = start + length
    rod = rng.uniform(0.008, 0.02)
    reach = max(length * rng.uniform(0.35, 0.7), 1.4 * radius)
    t = np.linspace(0, 1, 19)
    mount = np.array([0, end - 0.02, 0])
    match style:
        case "turned":
            post = [lathe(rod * (1.8 + np.sin(t * np.pi * rng.integer(4, 7))), start + length * t)]
        case "vase":
            post = [
                lathe(
                    rod + radius * rng.uniform(0.3, 0.6) * np.sin(np.pi * t ** rng.uniform(0.6, 1.3)),
                    start + length * t,
                )
            ]
        case "twin":
            post = around(
                2, tube(rounded([(0, start, 0), (radius * 0.7, (start + end) / 2, 0), (0, end, 0)], 0.25), rod)
            )
        case "arched" | "jointed":
            tip = (0, end + head_height * 0.5, reach)
            bends = [(0, end + head_height, 0), (0, end + head_height * 1.2, reach)]
            if style == "jointed":
                bends = [(0, start + length * 0.7, -reach * 0.4)]
            post = [tube(rounded([(0, start, 0), *bends, tip], 0.25 if style == "arched" else 0.03), rod)]
            mount = np.array(tip) - (0, head_height, 0)
        case _:
            post = [tube([(0, start, 0), (0, end, 0)], rod)]
    return {"head": Piece(head.style, [s + mount for s in head.surfaces]), "post": Piece(style, post), "base": foot}
