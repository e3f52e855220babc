"""Assorted chairs and tables with the base or back swapped for any other.

An assorted office seat always has a swivel base, so a network that saw only those would pass over "four legs".
"""

from zlib import crc32

import numpy as np

from partlab.errors import PartlabError
from partlab.shapes.categories import CATEGORIES, X, Y, Z
from partlab.shapes.frames import to_unit_sphere
from partlab.shapes.furniture.assorted import DESIGNERS, bases
from partlab.shapes.furniture.assorted.seat_parts import BackFrame, infill
from partlab.shapes.furniture.assorted.solids import Stock, about, metal, moved, plank, sometimes, timber
from partlab.shapes.furniture.assortment import CATEGORY_POINTS, STOOL_SHARE
from partlab.shapes.furniture.bases import base
from partlab.shapes.furniture.surfaces import DesignSampler, Piece, paired, sample
from partlab.shapes.shape import RESTYLED, Shape
from partlab.shapes.vocabulary import BAR_STYLES

BASE_ODDS = {
    "chair": {"three_leg": 18, "four_leg": 12, "splayed": 3, "sled": 3, "swivel": 4, "pedestal": 3, "cantilever": 2},
    "table": {"three_leg": 18, "four_leg": 12, "splayed": 3, "sled": 3, "pedestal": 4, "panel": 2, "crossed": 2},
}
BACK_SHARE = 0.55
SOLID_SHARE = 0.12
CARRIED_POINTS = 600


def _three_legs(rng: DesignSampler, x: float, z: float, front: float, height: float) -> Piece:
    """Two under the rear corners. The third is always in front, so that the answer is not a blur of both ways."""
    stock = timber(rng, 1.1) if rng.bernoulli(0.75) else metal(rng, 1.2)
    taper = [1 - sometimes(rng, 0.4, 0.15, 0.4), 1]
    inset = rng.uniform(0.78, 0.92)
    splay = sometimes(rng, 0.6, 0.03, 0.18) * height

    def leg(plan: np.ndarray) -> np.ndarray:
        top = inset * plan
        return stock.rod([top * (1 + splay / np.linalg.norm(top)), top + np.array([0, height, 0])], taper)

    return Piece("three-leg", [leg(np.array([0, 0, front])), *paired(leg(np.array([x, 0, -0.9 * z])))])


def _base(rng: DesignSampler, category: str, carried: np.ndarray) -> Piece:
    """Under the (N, 3) points of a seat or top."""
    low, high = carried.min(0), carried.max(0)
    half = (high - low) / 2
    reach = np.abs(carried - (low + half))[:, ::2] / half[::2]
    # How far out its corners are: 1 for a square, and 0.7 for a disc.
    x, _, z = half * reach.mean(1).max()
    height = max(float(np.quantile(carried[reach.max(1) > 0.6, Y], 0.15)), 0.05)
    match style := rng.style(**BASE_ODDS[category]):
        case "three-leg":
            piece = _three_legs(rng, x, z, half[Z], height)
        case "four-leg":
            stock = timber(rng, 1.1) if rng.bernoulli(0.75) else metal(rng, 1.2)
            inset = rng.uniform(0.85, 1)
            piece = bases.four_legs(rng, x * inset, z * inset, height, stock, sometimes(rng, 0.4, 0, 0.1), 0)
        case _:
            piece = base(rng, style, x, z, height)
    return Piece(style, moved(piece.surfaces, (low + half)[X], 0, (low + half)[Z]))


def _back(rng: DesignSampler, seat: np.ndarray) -> Piece:
    """On the (N, 3) points of a seat. Its bars are evenly spaced, and narrower than their gaps."""
    rear = seat[seat[:, Z] < np.quantile(seat[:, Z], 0.3)]
    stock = Stock(rng.uniform(0.011, 0.018), rng.bernoulli(0.6))
    x = np.abs(rear[:, X]).max() * rng.uniform(0.9, 1) - stock.radius
    foot = np.array([x, np.quantile(rear[:, Y], 0.7), rear[:, Z].min() + stock.radius])
    rise = rng.uniform(0.32, 0.6) * np.array([0, 1, -sometimes(rng, 0.85, 0.03, 0.3)])
    frame = BackFrame(np.linspace(foot, foot + rise, 5), sometimes(rng, 0.4, 0.01, 0.06))
    if rng.bernoulli(SOLID_SHARE):
        return Piece("solid", infill(rng, frame, stock, "solid").surfaces + paired(stock.rod(frame.post)))
    form, count = list(BAR_STYLES)[rng.integer(0, len(BAR_STYLES) - 1)]
    thickness = rng.uniform(0.008, 0.016)
    fill = rng.uniform(0.22, 0.34)
    if form == "ladder":
        size = min(fill / count, 0.11)
        bars = [frame.patch((-1, 1), (top - size, top), thickness) for top in np.linspace(0, 1, count + 1)[1:]]
    else:
        width = 2 * x * min(fill / (count + 1), 0.08)
        rows = np.linspace(0.14, 0.95, 5)
        bars = [plank(frame.at(np.full(5, u), rows), width, thickness) for u in np.linspace(-1, 1, count + 2)[1:-1]]
        bars += [frame.patch((-1, 1), span, thickness) for span in (about(0.025, 0.14), (rng.uniform(0.88, 0.93), 1))]
    return Piece(BAR_STYLES[form, count], bars + paired(stock.rod(frame.post)))


def generate_restyled(category: str, number: int) -> Shape:
    """Shape ``number`` of a category: y up, facing +z, radius 1, and the same on every call."""
    if category not in BASE_ODDS:
        raise PartlabError(f"there are no restyled shapes for {category!r}, only for {', '.join(BASE_ODDS)}")
    rng = DesignSampler(np.random.default_rng([crc32(f"restyled {category}".encode()), number]))
    is_chair = category == "chair"
    design = DESIGNERS["stool" if is_chair and rng.bernoulli(STOOL_SHARE) else category](rng)
    carried = sample([design["seat" if is_chair else "top"].surfaces], CARRIED_POINTS, rng.generator)[0]
    part = "back" if is_chair and rng.bernoulli(BACK_SHARE) else "leg"
    design[part] = _back(rng, carried) if part == "back" else _base(rng, category, carried)
    cloud, piece = sample([piece.surfaces for piece in design.values()], CATEGORY_POINTS, rng.generator)
    labels = np.array([CATEGORIES[category].find_part(name) for name in design])[piece]
    styles = {name: piece.style for name, piece in design.items() if piece.style} | {RESTYLED: part}
    return Shape(f"restyled-{category}-{number}", to_unit_sphere(cloud).astype(np.float32), labels, styles)
