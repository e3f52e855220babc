"""Single, double and bunk beds, with the foot end towards +z."""

import numpy as np

from partlab.shapes.furniture.surfaces import Design, DesignSampler, Piece, Surface, board, paired, rounded, slab, tube


def _bedding(rng: DesignSampler, style: str, width: float, length: float, level: float) -> list[Surface]:
    height = rng.uniform(0.12, 0.3)
    layers = [slab((0, level + height / 2, 0), (width, height, length), rng.uniform(8, 25), rng.uniform(0.2, 0.7))]
    if style == "layered":
        layers.append(slab((0, level + height * 1.3, 0), (width * 0.98, height * 0.6, length * 0.98), 12, 0.8))
        height *= 1.6
    if style == "covered":
        layers.append(slab((0, level + height * 0.6, length * 0.16), (width * 1.06, height, length * 0.7), 10, 0.7))
    if style != "bare":
        across = [0.0] if width < 1.25 else [-width / 4, width / 4]
        size = (min(0.65, width * 0.7), 0.13, 0.38)
        pillows = [slab((x, level + height + 0.05, 0.27 - length / 2), size, 4, 0.9) for x in across]
        ends = [(side * width * 0.42, level + height + 0.09, 0.2 - length / 2) for side in (1, -1)]
        layers += [tube(ends, 0.1)] if style == "bolster" else pillows
    return layers


def _end(rng: DesignSampler, style: str, width: float, low: float, high: float, z: float) -> list[Surface]:
    if style in ("slatted", "bunk", "four-poster"):
        x = width / 2
        rail = rounded([(-x, high, z), (0, high + rng.uniform(0, 0.2) * (style == "slatted"), z), (x, high, z)], 0.25)
        return [tube(rail, 0.022), *(tube([(at, low, z), (at, high, z)], 0.012) for at in np.linspace(-x, x, 9))]
    soft = style == "cushioned"
    size = (width + 0.06, high - low, rng.uniform(0.1, 0.18) if soft else 0.04)
    return [board((0, (low + high) / 2, z), size, 3.5 if style == "arched" else 25, 0.7 * soft)]


def bed(rng: DesignSampler) -> Design:
    style = rng.style(panel=3, slatted=2, cushioned=2, arched=1.2, platform=1.5, four_poster=1, bunk=2.5)
    bedding = rng.style(bare=1, pillowed=3, covered=2, layered=1, bolster=1)
    width = rng.uniform(0.85, 1.15) if style == "bunk" else rng.uniform(0.9, 2)
    length = rng.uniform(1.9, 2.2)
    x = width / 2 + 0.02
    z = length / 2 + 0.03
    floor = rng.uniform(0.18, 0.42)
    levels = [floor, floor + rng.uniform(0.9, 1.15)] if style == "bunk" else [floor]
    post = {"four-poster": rng.uniform(1.7, 2.1), "bunk": levels[-1] + 0.45}.get(style, floor)
    frame = paired(*(tube([(x, 0, end), (x, post, end)], 0.035, 12) for end in (z, -z)))
    sleep_area = []
    for level in levels:
        rail = level if style == "platform" else rng.uniform(0.08, 0.16)
        frame += paired(slab((x, level - rail / 2, 0), (0.03, rail, 2 * z)))
        frame += [board((0, level - rail / 2, end), (2 * x, rail, 0.03)) for end in (z, -z)]
        if style != "platform":
            frame += _end(rng, style, width, level, level + (0.42 if style == "bunk" else rng.uniform(0.45, 1)), -z)
        if style == "bunk" or (style != "platform" and rng.bernoulli(0.5)):
            frame += _end(rng, style, width, level, level + rng.uniform(0.25, 0.45), z)
        sleep_area += _bedding(rng, bedding, width, length, level)
    if style == "four-poster":
        frame += paired(
            tube([(x, post, z), (x, post, -z)], 0.02), *(tube([(x, post, e), (0, post, e)], 0.02) for e in (z, -z))
        )
    design = {"sleep_area": Piece(bedding, sleep_area), "frame": Piece(style, frame)}
    if style == "bunk":
        side = 1 if rng.bernoulli(0.5) else -1
        at = rng.uniform(-0.2, 0.7)
        lean = rng.uniform(0.1, 0.45) * rng.bernoulli(0.5)
        rails = [
            np.linspace((side * (x + 0.04 + lean), 0, at + e), (side * (x + 0.04), levels[1] + 0.2, at + e), 7)
            for e in (-0.2, 0.2)
        ]
        rungs = [tube(ends, 0.02) for ends in np.stack(rails, 1)[1:-1]]
        design["ladder"] = Piece("leaning" if lean else "", [tube(rail, 0.025, 12) for rail in rails] + rungs)
    return design
