"""How well prompts are obeyed: words.py MODEL CHAIRS [--split val] [--only counts]

CHAIRS is a source of labelled chairs. Each loses a part and is completed through the public API. Only the prompts that
serve for comparison are worded as in training, and the rules here share no code with a loss.
"""

import warnings
from argparse import ArgumentParser
from collections import defaultdict
from functools import cache

import numpy as np
from scipy.cluster.hierarchy import fclusterdata
from scipy.spatial import KDTree

import partlab
from partlab.data import PartData
from partlab.shapes.vocabulary import HELD_OUT

BACK, SEAT, LEG, ARMREST = range(4)
# In metres. Every chair is scaled to this width of seat.
SEAT_WIDTH = 0.45
LENGTH_TOLERANCE = 0.03
LEG_GAP = 0.04
MAX_LEG_WIDTH = 0.12
BAR_GAP = 0.015
MIN_PIECE_SHARE = 0.03


def band(points, axis, low, high):
    """The points between two shares of their extent along an axis."""
    ends = np.quantile(points[:, axis], (0.005, 0.995))
    share = (points[:, axis] - ends[0]) / np.ptp(ends)
    return points[(share >= low) & (share <= high)]


def pieces(points, gap):
    """Groups that lie a gap apart, but for specks."""
    groups = fclusterdata(points, gap, "distance") if len(points) > 1 else np.ones(len(points))
    found = [points[groups == group] for group in np.unique(groups)]
    return [piece for piece in found if len(piece) >= MIN_PIECE_SHARE * len(points)]


def cut_legs(legs, level):
    return pieces(band(legs, 1, level - 0.07, level + 0.07)[:, ::2], LEG_GAP)


def leg_count(legs):
    """The number of slender pieces in at least two of three level cuts; 0 if they do not agree."""
    cuts = [cut_legs(legs, level) for level in (0.1, 0.35, 0.6)]
    counts = [len(cut) for cut in cuts if all(np.ptp(piece, axis=0).max() < MAX_LEG_WIDTH for piece in cut)]
    return next((count for count in counts if counts.count(count) > 1), 0)


def slat_count(back):
    """Between the two posts, seen from the front."""
    return len(pieces(band(back, 1, 0.45, 0.65)[:, :1], BAR_GAP)) - 2


def rung_count(back):
    return len(pieces(band(back, 0, 0.35, 0.65)[:, 1:2], BAR_GAP))


def extent(axis):
    return lambda part: np.ptp(np.quantile(part[:, axis], (0.02, 0.98)))


def leg_width(legs):
    return np.median([np.ptp(piece, axis=0).min() for level in (0.3, 0.6) for piece in cut_legs(legs, level)])


def lean(back):
    return np.median(band(back, 1, 0.2, 0.4)[:, 2]) - np.median(band(back, 1, 0.8, 1)[:, 2])


def hollow(back):
    upper = band(back, 1, 0.5, 1)
    left, middle, right = (band(upper, 0, low, low + 0.2)[:, 2].mean() for low in (0, 0.4, 0.8))
    return abs((left + right) / 2 - middle)


def cover(back):
    """The share of the front view's middle that has a point within a centimetre."""
    low, high = np.quantile(back[:, :2], (0.02, 0.98), axis=0)
    ticks = np.linspace(0.15, 0.85, 30)
    grid = low + (high - low) * np.stack(np.meshgrid(ticks, ticks), -1).reshape(-1, 2)
    return np.mean(KDTree(back[:, :2]).query(grid)[0] < 0.01)


def spread(legs):
    foot, top = (band(legs, 1, low, low + 0.2)[:, ::2].std(0).sum() for low in (0, 0.6))
    return foot - top


# By the word for more: the word for less, the part, its noun, the rule, and the least difference that counts.
PAIRS = {
    "tall": ("low", BACK, "backrest", extent(1), 0.02),
    "long": ("short", LEG, "legs", extent(1), 0.02),
    "wide": ("narrow", BACK, "backrest", extent(0), 0.01),
    "deep": ("shallow", SEAT, "seat", extent(2), 0.01),
    "thick": ("thin", LEG, "legs", leg_width, 0.003),
    "inclined": ("upright", BACK, "backrest", lean, 0.01),
    "curved": ("flat", BACK, "backrest", hollow, 0.003),
    "solid": ("open", BACK, "backrest", cover, 0.05),
    "splayed": ("straight", LEG, "legs", spread, 0.005),
}
DENIALS = ("I don't want the {1} {0}", "the {1} should not be {0}", "a chair whose {1} isn't {0}")
NO_ARMS = ("please do not add arms", "leave the arms out", "an armless chair")
NO_SWIVEL = ("legs, no swivel", "a base without wheels", "legs, but not like an office chair")
NO_SLATS = ("a backrest without slats", "back, no spindles", "I'd like a back with no bars")
COUNTED_LEGS = ("I want it on {word} legs", "could you put {number} legs under the seat?", "just {word} legs, please")
COUNTED_BARS = {
    "slats": (slat_count, ("a back of {word} slats", "{number} vertical bars in the backrest", "{word} spindles")),
    "rungs": (rung_count, ("ladder back with {word} rungs", "{number} horizontal bars in the back", "{word} rungs")),
}
LENGTHS = {"legs {:.0f} cm long": 0.01, "{:.0f} inch legs": 0.0254, "legs with a length of {:.0f} mm": 0.001}
DEGREES = (("a bit", "really"), ("somewhat", "extremely"), ("a little", "super"))


class Chair:
    """One chair's answers. Its number picks its share of the wordings and attributes."""

    def __init__(self, model, shape, number):
        self.model, self.labels, self.number = model, shape.labels, number
        self.points = shape.points * SEAT_WIDTH / np.ptp(shape.points[shape.labels == SEAT, 0])
        self.seat = np.quantile(self.points[self.labels == SEAT, 1], (0.02, 0.98))
        self.complete = cache(self._complete)

    def _complete(self, part, prompt):
        return self.model.complete(self.points[self.labels != part], prompt, "y", "+z", category="chair")[0]

    def new(self, part, prompt):
        """Legs are whatever is added below the seat, and a back is what is labelled so above it."""
        done = self.complete(part, prompt)
        points, labels = done.points[done.generated], done.labels[done.generated]
        above = points[:, 1] > self.seat[1]
        return points[{LEG: points[:, 1] < self.seat[0], SEAT: labels == SEAT}.get(part, above & (labels == part))]

    def measured(self, rule, part, prompt):
        """NaN, which fails every comparison, if the part is not there to be measured."""
        points = self.new(part, prompt)
        return rule(points) if len(points) >= 50 else np.nan

    def pick(self, options, shift=0):
        return list(options)[(self.number + shift) % len(options)]

    def exceeds(self, word, more, less):
        _, part, _, rule, margin = PAIRS[word]
        return self.measured(rule, part, more) - self.measured(rule, part, less) > margin

    def negation(self):
        """Each is compared with the same request undenied, so a model that never obeys does not pass."""
        arms, none = (len(self.new(ARMREST, prompt)) for prompt in ("add arms", self.pick(NO_ARMS)))
        yield "a part", arms >= 50 > none
        swivel, other = (self.measured(leg_count, LEG, prompt) for prompt in ("swivel base", self.pick(NO_SWIVEL)))
        yield "a style", other > 2 > swivel
        yield "a style", self.exceeds("solid", self.pick(NO_SLATS), "a backrest with slats")
        for shift in (0, 4):
            word = self.pick(PAIRS, shift)
            noun = PAIRS[word][2]
            yield (
                "an attribute",
                self.exceeds(word, f"{word} {noun}", self.pick(DENIALS, self.number // 9).format(word, noun)),
            )

    def counts(self):
        for number, word in ((3, "three"), (4, "four")):
            prompt = self.pick(COUNTED_LEGS, number).format(word=word, number=number)
            yield f"{word} legs", self.measured(leg_count, LEG, prompt) == number
            for bars, (rule, prompts) in COUNTED_BARS.items():
                prompt = self.pick(prompts, number).format(word=word, number=number)
                yield f"{word} {bars}", self.measured(rule, BACK, prompt) == number

    def other_counts(self):
        number, word = self.pick(((2, "two"), (5, "five")))
        for bars, (rule, prompts) in COUNTED_BARS.items():
            prompt = self.pick(prompts).format(word=word, number=number)
            yield f"{word} {bars}", self.measured(rule, BACK, prompt) == number

    def lengths(self):
        for shift, metres in enumerate((0.3, 0.55)):
            prompt, unit = self.pick(LENGTHS.items(), shift)
            amount = round(metres / unit)
            foot = self.measured(lambda legs: np.quantile(legs[:, 1], 0.005), LEG, prompt.format(amount))
            yield f"{metres} m", abs(self.seat[0] - foot - amount * unit) < LENGTH_TOLERANCE

    def degree(self):
        """The weak word gives less than the plain one, the strong one more, and the two differ visibly."""
        for shift in (0, 4):
            word = self.pick(PAIRS, shift)
            _, part, noun, rule, margin = PAIRS[word]
            weak, strong = (f"{adverb} {word} {noun}" for adverb in self.pick(DEGREES, self.number // 9))
            amounts = [self.measured(rule, part, prompt) for prompt in (weak, f"{word} {noun}", strong)]
            yield word, amounts[0] < amounts[1] < amounts[2] and amounts[2] - amounts[0] > margin

    def held_out(self):
        """The word must be taken for its own side, and the part must differ from what the opposite word gives."""
        for shift in (0, 4):
            more = self.pick(PAIRS, shift)
            less, part, noun, _, _ = PAIRS[more]
            for side, opposite, order in ((more, less, 1), (less, more, -1)):
                prompts = (f"{HELD_OUT[side]} {noun}", f"{opposite} {noun}")
                understood = side in self.complete(part, prompts[0]).prompt.split()
                yield HELD_OUT[side], understood and self.exceeds(more, *prompts[::order])


TESTS = ("negation", "counts", "other_counts", "lengths", "degree", "held_out")

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("chairs")
    parser.add_argument("--split", default="test")
    parser.add_argument("--limit", type=int, default=20, help="how many chairs")
    parser.add_argument("--only", nargs="+", choices=TESTS, default=TESTS)
    args = parser.parse_args()
    warnings.simplefilter("ignore", partlab.InputWarning)
    model, shapes = partlab.load(args.model), PartData(source=args.chairs).shapes(args.split)
    usable = (shapes[index] for index in range(len(shapes)) if {BACK, SEAT, LEG} <= set(shapes[index].labels))
    results = {test: defaultdict(list) for test in args.only}
    for number, shape in zip(range(args.limit), usable, strict=False):
        chair = Chair(model, shape, number)
        for test, cases in results.items():
            for name, obeyed in getattr(chair, test)():
                cases[name].append(bool(obeyed))
    for test, cases in results.items():
        every = [obeyed for own in cases.values() for obeyed in own]
        details = ", ".join(f"{name} {sum(own)}/{len(own)}" for name, own in cases.items())
        print(f"{test}: {np.mean(every):.0%}, {sum(every)} of {len(every)} ({details})")
