"""What chairs and tables stand on. A base fills x and z within a half width and depth, up to a height."""

import numpy as np

from partlab.shapes.furniture.surfaces import DesignSampler, Piece, Surface, around, lathe, paired, rounded, slab, tube


def _four_legs(rng: DesignSampler, x: float, z: float, height: float, spread: float) -> list[Surface]:
    radius = rng.uniform(0.009, 0.02) if rng.bernoulli(0.55) else rng.uniform(0.02, 0.042)
    inset = rng.uniform(0.65, 0.9) if spread else rng.uniform(0.9, 1)
    x = x * inset - radius
    z = z * inset - radius
    square = 12 if rng.bernoulli(0.45) else 2
    turned = square == 2 and rng.bernoulli(0.2)
    radii = radius * (np.array([1, 1, 0.7, 1.3, 1.1, 0.8, 0.6, 0.8]) if turned else np.array([1, rng.uniform(0.55, 1)]))

    def on_leg(sign: int, level: float) -> tuple[float, float, float]:
        return x + spread * height * (1 - level), height * level, sign * (z + spread * height * (1 - level))

    pieces = paired(*(tube([on_leg(sign, 1), on_leg(sign, 0)], radii, square) for sign in (1, -1)))
    if height > 0.25 and rng.bernoulli(0.35):
        level = rng.uniform(0.25, 0.55)
        front = np.array(on_leg(1, level))
        back = np.array(on_leg(-1, level))
        pieces += paired(tube([front, back], radius * 0.6, square))
        for end in [front, back] if rng.bernoulli(0.6) else [(front + back) / 2]:
            pieces.append(tube([end, end * [-1, 1, 1]], radius * 0.6, square))
    return pieces


def _swivel(rng: DesignSampler, reach: float, height: float) -> list[Surface]:
    wheel = rng.uniform(0.022, 0.032) if rng.bernoulli(0.8) else 0.008
    hub = min(2 * wheel + rng.uniform(0.02, 0.13), 0.6 * height)
    spoke = tube([(0, hub, 0), (0, 2 * wheel + 0.012, reach)], [rng.uniform(0.016, 0.034), rng.uniform(0.012, 0.02)])
    caster = tube([(-0.02, wheel, reach), (0.02, wheel, reach)], wheel)
    column = rng.uniform(0.018, 0.032)
    return [
        *around(5 if rng.bernoulli(0.9) else 4, spoke, caster, start=rng.uniform(0, 6.3) * rng.bernoulli(0.3)),
        tube([(0, hub - 0.03, 0), (0, height, 0)], [column * 1.2, column * 1.2, column * 0.8, column * 0.8]),
        slab((0, height - 0.015, 0), (rng.uniform(0.08, 0.2), 0.03, rng.uniform(0.08, 0.22))),
    ]


def _pedestal(rng: DesignSampler, reach: float, height: float) -> list[Surface]:
    column = rng.uniform(0.02, 0.06)
    flare = rng.uniform(0.04, 0.35)
    radii = [0, reach, reach, reach * 0.45, column * 1.5, column, column, column * rng.uniform(1, 3)]
    levels = np.array([0, 0, 0.025, 0.03 + flare * 0.2, 0.04 + flare * 0.6, 0.05 + flare, 0.85, 1]) * height
    return [lathe(radii, levels, 2 if rng.bernoulli(0.8) else 12)]


def base(rng: DesignSampler, style: str, x: float, z: float, height: float) -> Piece:
    radius = rng.uniform(0.009, 0.019)
    match style:
        case "four-leg":
            return Piece(style, _four_legs(rng, x, z, height, 0))
        case "splayed":
            return Piece(style, _four_legs(rng, x, z, height, rng.uniform(0.14, 0.3)))
        case "three-leg":
            reach = min(x, z)
            leg = tube(
                [(0, height, reach * rng.uniform(0.2, 0.7)), (0, 0, reach * rng.uniform(0.9, 1.3))],
                [radius * 1.5, radius],
            )
            return Piece(style, around(3, leg))
        case "swivel":
            return Piece(style, _swivel(rng, min(x, z) * rng.uniform(1.1, 1.45), height))
        case "pedestal":
            return Piece(style, _pedestal(rng, min(x, z) * rng.uniform(0.65, 1.05), height))
        case "sled":
            foot = z * rng.uniform(0.95, 1.2)
            loop = [(x, height, z * 0.85), (x, radius, foot), (x, radius, -foot), (x, height, -z * 0.85)]
            return Piece(style, paired(tube(rounded(loop, 0.06), radius)))
        case "cantilever":
            side = [(x, height, -z), (x, height, z), (x, radius, z), (x, radius, -z * 1.1), (0, radius, -z * 1.1)]
            return Piece(style, paired(tube(rounded(side, 0.1), radius)))
        case "crossed":
            bars = [tube([(x, height, sign * z * 0.9), (x, 0, -sign * z)], radius * 1.2, 8) for sign in (1, -1)]
            return Piece(style, [*paired(*bars), tube([(x, height / 2, 0), (-x, height / 2, 0)], radius)])
        case _:
            panel = slab((x - radius, height / 2, 0), (radius * 2.2, height, 2 * z * rng.uniform(0.75, 1)))
            return Piece("panel", paired(panel))
