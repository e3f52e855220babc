"""Bins, screens and bathtubs."""

import numpy as np

from partlab.shapes.categories import X
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.solids import (
    SQUARE,
    Stock,
    about,
    bent,
    box,
    cushion,
    loft,
    padded,
    plank,
    rounded_rectangle,
    sometimes,
    stack,
    turned,
    whole,
)
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Surface, outline, paired


def hollow(plan: np.ndarray, height: float, taper: float, wall: float) -> Surface:
    """An open container whose rim is ``plan``, and whose floor is smaller by the factor ``taper``."""
    inner = 1 - wall / np.abs(plan).max(0)
    return stack([plan * taper, plan, plan * inner, plan * inner * taper], [0, height, height, wall])


def trash_bin(rng: DesignSampler) -> Design:
    form = rng.style(open=4, lidded=2, pedal=2, wheelie=2, swing=1)
    x = rng.uniform(0.22, 0.33) if form == "wheelie" else rng.uniform(0.11, 0.28)
    height = x * rng.uniform(3, 4) if form == "wheelie" else x * rng.uniform(1.8, 4.2)
    circular = form != "wheelie" and rng.bernoulli(0.5)
    z = x if circular else x * (rng.uniform(1, 1.3) if form == "wheelie" else rng.uniform(0.6, 1.1))
    plan = outline(2) * x if circular else rounded_rectangle(x, z, rng.uniform(0.01, 0.08))
    taper = 1 - sometimes(rng, 0.2 if form == "pedal" else 0.85, 0.08, 0.3)
    if form == "open":
        lip = plan * (1 + sometimes(rng, 0.6, 0.03, 0.1))
        rim = stack([plan, lip, lip, plan], height + np.array([-0.015, -0.015, 0, 0]))[1:-1]
        return whole([hollow(plan, height, taper, rng.uniform(0.003, 0.012)), rim])
    dome = x * (rng.uniform(0.5, 1) if form == "swing" else rng.uniform(0.02, 0.3))
    lid = plan * rng.uniform(1, 1.08)
    surfaces = [
        stack([plan * taper, plan], [0, height]),
        stack([lid, lid, lid * 0.8, lid * 0.35], height + np.array([-0.02, 0.015, 0.015 + dome * 0.6, 0.015 + dome])),
    ]
    if form == "pedal":
        surfaces.append(box(about(0.04), (0.012, 0.028), (0, z + 0.04)))
    elif form == "wheelie":
        wheel = rng.uniform(0.09, 0.13)
        surfaces += paired(Stock(wheel).rod([(x * taper + at, wheel, -z * taper) for at in (-0.01, 0.05)]))
        surfaces += paired(
            Stock(0.014).rod(bent([(x * 0.7, height, -z), (x * 0.7, height, -z - 0.07), (0, height, -z - 0.07)], 0.02))
        )
    elif rng.bernoulli(0.5):
        surfaces.append(box(about(0.05), (height, height + dome + 0.04), about(0.01)))
    return whole(surfaces)


def tv(rng: DesignSampler) -> Design:
    form = rng.style(stem=5, feet=2.5, tube=1.3, bare=0.6)
    x = rng.uniform(0.2, 0.4) if form == "tube" or rng.bernoulli(0.45) else rng.uniform(0.4, 0.75)
    height = 2 * x * (rng.uniform(0.75, 0.9) if form == "tube" else rng.uniform(0.56, 0.72))
    if form == "tube":
        shrink = rng.uniform(0.45, 0.9)
        rings = [
            np.c_[SQUARE * (x, height / 2) * share + (0, height / 2 * share), np.full(5, -x * depth)]
            for share, depth in ((1, 0), (1, rng.uniform(0.3, 0.8)), (shrink, rng.uniform(1.3, 1.9)))
        ]
        return whole([loft(np.array(rings))])
    low = (
        0
        if form == "bare"
        else rng.uniform(0.03, 0.08) + sometimes(rng, 0.7 * (form == "stem" and x < 0.4), 0.03, 0.12)
    )
    half = rng.uniform(0.006, 0.035)
    screen = [box(about(x), (low, low + height), about(half))]
    if rng.bernoulli(0.65):
        screen.append(
            cushion(
                about(x * rng.uniform(0.4, 0.9)),
                (low + 0.02, low + height * rng.uniform(0.55, 0.9)),
                (-half - rng.uniform(0.015, 0.05), 0),
                0.025,
            )
        )
    surfaces = turned(screen, X, -sometimes(rng, 0.4 * (x < 0.4), 0, 0.15), (0, low, 0))
    reach = rng.uniform(0.08, 0.14)
    if form == "feet":
        at = x * rng.uniform(0.55, 0.9)
        surfaces += paired(
            *(Stock(0.008, True).rod([(at + 0.02, 0.005, side * reach), (at, low + 0.01, 0)]) for side in (1, -1))
        )
    elif form == "stem":
        surfaces.append(
            plank(
                [(0, 0.005, -half - rng.uniform(0, 0.05)), (0, low + height * 0.35, -half - 0.01)],
                x * rng.uniform(0.12, 0.4),
                0.025,
            )
        )
        surfaces.append(
            padded(
                outline(rng.uniform(2, 12)) * (x * rng.uniform(0.35, 0.6), reach), (0, rng.uniform(0.008, 0.025)), 0.005
            )
            - [0, 0, 0.02]
        )
    return whole(surfaces)


def tub(rng: DesignSampler) -> Design:
    x = rng.uniform(0.65, 0.95)
    z = rng.uniform(0.34, 0.45) + sometimes(rng, 0.12, 0.1, 0.3)
    height = rng.uniform(0.45, 0.62)
    built_in = rng.bernoulli(0.5)
    squareness = rng.uniform(2.2, 6)
    rim = rng.uniform(0.04, 0.1) if built_in else rng.uniform(0.02, 0.06)
    basin = outline(squareness, 32) * (x - rim, z - rim)
    outer = outline(80 if built_in else squareness, 32) * (x, z)
    low = 0 if built_in else sometimes(rng, 0.45, 0.08, 0.15)
    share = rng.uniform(0.72, 0.88)
    outside = [outer] * 3 if built_in else [outer * share, outer * (share + 0.08), outer]
    rings = [*outside, basin, basin * (share + 0.05), basin * (share - 0.12)]
    surfaces = [stack(rings, [low, low + 0.12, height, height, low + 0.16, low + 0.05])]
    if low:
        surfaces += bases.feet(rng, x * 0.55, z * 0.55, low)
    if rng.bernoulli(0.4):
        at = x - rim / 2
        surfaces.append(
            Stock(0.013).rod(bent([(at, height, 0), (at, height + 0.16, 0), (at - 0.15, height + 0.13, 0)], 0.05))
        )
    return whole(surfaces)
