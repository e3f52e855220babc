"""Simple shapes for the categories that have no part labels."""

import numpy as np

from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, board, lathe, paired, slab, tube


def _whole(surfaces: list[Surface]) -> Design:
    return {"whole": Piece("", surfaces)}


def _feet(x: float, z: float, height: float) -> list[Surface]:
    return paired(*(tube([(x, 0, end), (x, height, end)], 0.025) for end in (z, -z)))


def trash_bin(rng: DesignSampler) -> Design:
    radius = rng.uniform(0.12, 0.3)
    height = rng.uniform(0.3, 0.8)
    foot = radius * rng.uniform(0.65, 1)
    boxy = rng.bernoulli(0.5)
    radii = [0, foot, radius, radius * 1.07]
    levels = [0, 0, height, height]
    if rng.bernoulli(0.4):
        dome = rng.uniform(0.02, 0.15)
        radii = [*radii, radius * 0.7, 0]
        levels = [*levels, height + dome * 0.7, height + dome]
    return _whole([lathe(radii, levels, rng.uniform(4, 14) if boxy else 2, rng.uniform(0.6, 1) if boxy else 1)])


def tv(rng: DesignSampler) -> Design:
    width = rng.uniform(0.45, 1.2)
    neck = rng.uniform(0.04, 0.18)
    height = width * rng.uniform(0.55, 0.8)
    depth = rng.uniform(0.03, 0.09)
    screen = board((0, neck + height / 2, 0), (width, height, depth), 30, 0.3)
    stem = board((0, neck, -depth / 2), (width * rng.uniform(0.06, 0.2), 2 * neck, 0.03))
    foot = slab((0, 0.01, 0), (width * rng.uniform(0.3, 0.6), 0.02, rng.uniform(0.16, 0.3)), rng.uniform(2, 8))
    return _whole([screen, stem, foot] if rng.bernoulli(0.85) else [screen])


def cabinet(rng: DesignSampler) -> Design:
    width = rng.uniform(0.4, 1.6)
    height = rng.uniform(0.5, 1.9)
    depth = rng.uniform(0.35, 0.6)
    lift = rng.uniform(0.05, 0.2) * rng.bernoulli(0.5)
    body = [slab((0, lift + height / 2, 0), (width, height, depth), 60)]
    levels = lift + np.linspace(0, height, rng.integer(3, 6))[1:-1]
    handles = [tube([(-0.08, y, depth / 2 + 0.025), (0.08, y, depth / 2 + 0.025)], 0.01) for y in levels]
    return _whole(body + handles + (_feet(width * 0.45, depth * 0.4, lift) if lift else []))


def bookshelf(rng: DesignSampler) -> Design:
    width = rng.uniform(0.5, 1.6)
    height = rng.uniform(0.8, 2.1)
    depth = rng.uniform(0.25, 0.42)
    shelves = [slab((0, y, 0), (width, 0.02, depth), 60) for y in np.linspace(0.03, height, rng.integer(3, 7))]
    sides = [
        slab((x, height / 2, 0), (0.02, height, depth), 60)
        for x in np.linspace(-width / 2, width / 2, rng.integer(2, 3))
    ]
    back = [board((0, height / 2, -depth / 2), (width, height, 0.01), 60)] * rng.bernoulli(0.7)
    return _whole(shelves + sides + back)


def sofa(rng: DesignSampler) -> Design:
    width = rng.uniform(1.2, 2.3)
    depth = rng.uniform(0.7, 1)
    seat = rng.uniform(0.38, 0.48)
    lift = rng.uniform(0.03, 0.15)
    top = seat + rng.uniform(0.3, 0.55)
    arm = rng.uniform(0.1, 0.26)
    arm_top = seat + rng.uniform(0.1, 0.28)
    back = board((0, (top + lift) / 2, 0.1 - depth / 2), (width, top - lift, rng.uniform(0.16, 0.28)), 12, 0.6)
    back[..., 2] -= rng.uniform(0, 0.2) * back[..., 1]
    side = slab(((width + arm) / 2, (arm_top + lift) / 2, 0), (arm, arm_top - lift, depth), 10, 0.2)
    body = slab((0, (seat + lift) / 2, 0), (width, seat - lift, depth), 20, 0.3)
    return _whole([body, back, *paired(side) * rng.bernoulli(0.85), *_feet(width * 0.47, depth * 0.4, lift)])


def tub(rng: DesignSampler) -> Design:
    radius = rng.uniform(0.7, 0.95)
    height = rng.uniform(0.42, 0.62)
    depth = rng.uniform(0.4, 0.6)
    squareness = rng.uniform(2.3, 8)
    basin = lathe(
        radius * np.array([0, 0.6, 0.76, 0.88, 1]), height * np.array([0.1, 0.1, 0.3, 1, 1]), squareness, depth
    )
    skirt = lathe([radius, radius * rng.uniform(0.8, 1)], [height, 0], squareness, depth)
    return _whole(
        [basin, skirt] if rng.bernoulli(0.7) else [basin, *_feet(radius * 0.5, radius * depth * 0.4, height * 0.12)]
    )
