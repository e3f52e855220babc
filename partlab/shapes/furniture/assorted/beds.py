"""Beds, cots, day beds, bunks and lofts, with the foot end towards +z."""

import numpy as np

from partlab.shapes.categories import X, Y
from partlab.shapes.furniture.assorted import bases
from partlab.shapes.furniture.assorted.solids import (
    Span,
    Stock,
    about,
    box,
    cushion,
    either_side,
    metal,
    moved,
    sometimes,
    timber,
    turned,
)
from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, paired


def _guard(form: str, x: float, y: Span, stock: Stock, pitch: float) -> list[Surface]:
    """A headboard or a side in the plane z = 0."""
    if form == "cushioned":
        return [cushion(about(x + 0.03), y, about(0.06), 0.04)]
    if form == "panel":
        return [box(about(x), y, about(stock.radius * 0.7))]
    if form == "rails":
        levels = np.linspace(y[0], y[1] - 0.04, max(2, round((y[1] - y[0]) / (pitch + 0.06))))
        return [box(about(x), about(stock.radius * 1.4, level), about(0.01)) for level in levels]
    bar = Stock(stock.radius * 0.45, stock.square).rod([(0, y[0], 0), (0, y[1] - 0.02, 0)])
    bars = [bar + np.array([at, 0, 0]) for at in np.linspace(-x, x, min(round(2 * x / pitch), 16) + 1)[1:-1]]
    return bars + [stock.crossbar((x, level, 0), 0.8) for level in (y[0], y[1] - 0.02)]


def _sleep_area(rng: DesignSampler, x: float, z: float, level: float, bare: bool) -> Piece:
    if bare:
        slats = [
            box(about(x), about(0.008, level), about(0.035, at))
            for at in np.linspace(-z, z, rng.integer(10, 16)) * 0.95
        ]
        return Piece("", [*slats, box(about(0.02), (level - 0.06, level), about(z))])
    style = rng.style(bare=3, pillowed=3, covered=3)
    top = level + rng.uniform(0.1, 0.28)
    surfaces = [cushion(about(x), (level - 0.02, top), about(z), rng.uniform(0.02, 0.06))]
    if style == "covered":
        surfaces.append(
            cushion(
                about(x + 0.04),
                (level - rng.uniform(-0.05, 0.1), top + 0.04),
                (rng.uniform(0.4, 0.8) - z, z + 0.02),
                0.06,
            )
        )
    if style != "bare":
        span = (0.04, x * 0.9) if x > 0.6 else about(x * 0.7)
        pillow = turned(
            [cushion(span, (top - 0.02, top + 0.12), (0.03 - z, 0.45 - z), 0.1)],
            X,
            sometimes(rng, 0.4, 0.1, 0.6),
            (0, top, 0.45 - z),
        )
        surfaces += paired(*pillow) if x > 0.6 else pillow
    return Piece(style, surfaces)


def _ladder(rng: DesignSampler, x: float, z: float, top: float, stock: Stock) -> Piece:
    lean = sometimes(rng, 0.4, 0.15, 0.45)
    side = either_side(rng)
    start = rng.uniform(-z, z - 0.4)
    rails = np.linspace((side * (x + lean), 0, start), (side * x, top, start), rng.integer(6, 7))
    pair = np.stack([rails, rails + np.array([0, 0, 0.4])])
    rungs = [stock.rod(pair[:, step], 0.6) for step in range(1, len(rails) - 1)]
    return Piece("leaning" if lean else "", [stock.rod(rail[[0, -1]], 0.8) for rail in pair] + rungs)


def bed(rng: DesignSampler) -> Design:
    use = rng.style(plain=6, divan=1.5, cot=1, day=1.2, bunk=1.2, loft=1)
    form = rng.style(
        panel=4 * (use != "cot") + 0.5, slatted=3, rails=2 * (use != "cot"), cushioned=2 * (use in ("plain", "divan"))
    )
    stock = timber(rng, 1.35) if rng.bernoulli(0.75) else metal(rng, 1.4)
    x = rng.uniform(0.42, 0.95) if use in ("plain", "divan") else rng.uniform(0.31, 0.38) + 0.12 * (use != "cot")
    z = rng.uniform(0.6, 0.72) if use == "cot" else rng.uniform(0.96, 1.08)
    low = rng.uniform(0.2, 0.4)
    high = rng.uniform(1.15, 1.65)
    levels = {"bunk": [low, high], "loft": [high]}.get(use, [low])
    fenced = use not in ("plain", "divan")
    head = (
        rng.uniform(0.32, 0.45)
        if use in ("bunk", "loft")
        else rng.uniform(0.35, 0.8) * rng.bernoulli(1 if fenced else 0.9)
    )
    foot = head if fenced else sometimes(rng, 0.45 * (use == "plain"), 0.3, 0.8) * head
    pitch = rng.uniform(0.08, 0.18)
    drop = low - rng.uniform(0, 0.08) if use == "divan" or rng.bernoulli(0.2) else rng.uniform(0.05, 0.18)
    bare = use != "divan" and rng.bernoulli(0.2)
    frame = []
    bedding = []
    for end, rise in ((-z, head), (z, foot)):
        frame += paired(stock.rod([(x, 0, end), (x, levels[-1] + rise, end)]))
        for level in levels if rise else []:
            frame += moved(_guard(form, x, (level, level + rise), stock, pitch), z=end)
    area = _sleep_area(rng, x - 0.01, z - 0.01, 0, bare)
    for level in levels:
        frame += bases.apron(x, z, level + 0.02, drop + 0.02, 0.025)
        bedding += moved(area.surfaces, y=level)
        if fenced and (use != "bunk" or level == high):
            side = moved(turned(_guard(form, z, (level, level + head), stock, pitch), Y, np.pi / 2), -x)
            frame += side if use == "day" else paired(*side)
    style = "bunk" if use == "bunk" else "" if fenced or form == "rails" else form if head else "platform"
    design = {"sleep_area": Piece(area.style, bedding), "frame": Piece(style, frame)}
    if use in ("bunk", "loft"):
        design["ladder"] = _ladder(rng, x + 0.02, z, high + 0.15, stock)
    return design
