"""What people type beyond the words of training. Entries are separated by commas.

The benchmark's held-out words must stay out of these tables.
"""

from partlab.shapes.vocabulary import BAR_STYLES


def entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.replace("\n", ",").split(",") if entry.strip()]


def _table(**groups: str) -> dict[str, list[str]]:
    return {name: entries(text) for name, text in groups.items()}


_BARS = ("bars", "slats", "lines", "rails", "rods", "strips", "planks", "boards", "spindles", "posts")

# Adjectives for a word of training, or for a style.
ADJECTIVES = _table(
    wide="widened",
    low="shortened",
    short="shortened",
    thick="blocky, beefy",
    thin="slight",
    inclined="leaned, leaning back, leans back, tilted back, laid back, sloped, sloping",
    upright="straight up",
    curved="curve, curves, arced",
    splayed="splaying, spread apart, angled out",
    swivel="swivels, swiveling, swivelling, spinning, rotating, five-star, 5-star, 5, office chair, rolling chair",
    pedestal="column, one column, single leg, central leg, center post, centre post",
    crossed="criss-cross, crisscross, cross, x",
    slatted="slated, barred",
    ladder="ladderback",
    round="circle, disc, disk",
    square="squared, rectangle, boxy",
    cushioned="cushy",
    cone="conical",
    dome="domed",
    globe="spherical",
    drum="cylindrical",
)
# Nouns for the pieces of a part, by the word or style that has them. Plurals are understood too.
PIECES = _table(
    swivel="wheel, caster, castor, roller",
    sled="runner, skid, ski",
    rocker="rocker",
    slatted="slat, spindle, bar, plank, pole, dowel, " + ", ".join(f"vertical {bars[:-1]}" for bars in _BARS),
    ladder="rung, " + ", ".join(f"horizontal {bars[:-1]}" for bars in _BARS),
    cushioned="cushion, padding, upholstery, cushioning",
    open="hole, gap, opening, cutout, cut-out, slot",
    drawer="drawer",
)
# These lie whichever way the back's style has them.
PLAIN_BARS = ("slat", "bar", "plank")
# How many bars a back gets if the prompt does not say. Left open, their number would be a blur.
USUAL_BARS = {"slatted": 4, "ladder": 3}
# Pieces for which no model has a word, by the part that they belong to.
UNLEARNED_PIECES = _table(
    leg="stretcher, crossbar, cross bar, brace, footrest, foot rest, leg rest, foot ring",
    back="headrest, head rest, lumbar support",
)
# The parts that a style is of, when none is named.
HOMES = {
    **dict.fromkeys(
        entries("swivel, sled, rocker, cantilever, pedestal, three-leg, four-leg, drawer"), ("leg", "base")
    ),
    **dict.fromkeys(("slatted", "ladder", *BAR_STYLES.values()), ("back",)),
    **dict.fromkeys(("round", "square"), ("top",)),
}
# The styles of base that may be said of any other part.
MOTIONS = ("swivel", "rocker")
# Further names of a part, unless another part has that name.
PART_ALIASES = _table(
    leg="legged",
    base="leg, legs, legged, feet",
    back="backed",
    armrest="armed, armchair",
)
# Where people mean another measure than training did.
PART_MEANINGS = {("armrest", "long"): "deep", ("seat", "long"): "deep"}
# These describe a form only where an adjective must stand: not in "even with arms" or "standing on wheels".
AMBIGUOUS = frozenset(
    entries("""
    fine, even, standing, covered, full, level, plain, slight, spread, reduced, star, office, board, ring, post, cross
    x, rolling, cabinet, column, circle, rectangle, disc, disk, curve, curves, soft, turned, twin, bare
    """)
)

# What stands in for a denied style, plainest first.
PLAIN_STYLES = ("four-leg", "solid", "square", "round", "sled", "pedestal", "panel")
# To a measurement, the most splayed base is a swivel one and the thickest a pedestal. Said of legs, these mean legs.
LEGGED_SIDES = frozenset(("splayed", "thick"))
# An open back has rungs, by degree, since the word alone would not open an upholstered one.
OPEN_BACKS = {0.5: "four-rung", 1.0: "three-rung", 2.0: "two-rung"}
# Nothing is more so than these words say.
ABSOLUTES = ("solid", "flat", "straight", "upright")
# To deny one of these is to deny the others.
RELATED_STYLES = (
    ("four-leg", "splayed"),
    ("slatted", "ladder", "banded", *BAR_STYLES.values()),
    ("round", "rounded"),
    ("sled", "rocker"),
)
# These contradict "open".
CLOSED_STYLES = ("solid", "panel", "cushioned", "round", "square")

NUMBERS = {
    word: number
    for number, word in enumerate(entries("zero, one, two, three, four, five, six, seven, eight, nine, ten, eleven"))
}
METRES = {
    unit: metres
    for metres, units in {
        0.001: "mm, millimetre, millimetres, millimeter, millimeters",
        0.01: "cm, cms, centimetre, centimetres, centimeter, centimeters",
        1.0: "m, metre, metres, meter, meters",
        0.0254: 'in, inch, inches, "',
        0.3048: "ft, foot, feet",
    }.items()
    for unit in entries(units)
}
DIMENSIONS = {
    word: dimension
    for dimension, words in _table(
        length="long, length", height="tall, high, height", width="wide, width, across", depth="deep, depth"
    ).items()
    for word in words
} | {"thick": "thickness", "thickness": "thickness"}
DEGREES = {
    word: degree
    for degree, words in {
        0.5: "slightly, somewhat, a bit, a little, a little bit, a tad, fairly, gently, mildly, kind of, sort of",
        2.0: "very, really, extremely, extra, super, much, highly, heavily, strongly, ultra",
    }.items()
    for word in entries(words)
}

_AUXILIARIES = "do, does, did, is, are, was, were, has, have, should, would, could, must, need, ca, wo, ai"
GRAMMAR = _table(
    denial="""
    no, not, non, none, never, without, w/o, with out, sans, minus, zero, 0, nothing, neither, cannot, nt, nto, noo
    lack, lacks, lacking, avoid, avoiding, omit, skip, exclude, excluding, except, forget, hate, dislike, unwanted
    unnecessary, unneeded, instead of, rather than, other than, anything but, everything but, all but, apart from
    free of, free from, devoid of, unlike, far from, opposite of, in place of, dnt, dotn, dno't, do'nt, donot
    """
    + ", ".join(f"{verb}n't, {verb}nt, {verb}n t" for verb in entries(_AUXILIARIES)),
    less="less, too, overly, hardly, barely",
    enough="enough",
    removal="remove, removed, removing, delete, deleted, erase, rid of, detach, discard, ditch, eliminate",
    replacement="replace, replaced, swap, redo",
    comparison="than, fewer, at least, at most, up to, less than, more than, no more than, no less than",
    link="and, &, or, nor, but, with, w/, plus, then, while, whereas",
    place="""
    in, on, at, of, from, for, by, into, onto, between, under, underneath, below, beneath, above, over, behind, around
    along, across, through, near, connecting, joining, like
    """,
    verb="is, are, was, were, be, has, have, having, looks, look, seems, that, which, whose, where",
    whole="""
    chair, table, desk, lamp, bed, stool, sofa, couch, bench, love seat, wheel chair, furniture, object, scan, it's
    it is, chairs, tables
    """,
    again="ones, add them, add it, complete them",
    filler="""
    a, an, the, to, it, its, this, these, those, they, them, there, i, i'd, i'm, me, my, we, you, any, some, both
    each, all, either, do, does, can, could, should, would, will, must, please, thanks, just, also, only, not only, so
    add, added, adding, give, make, made, put, use, keep, get, want, wanted, need, needs, needed, necessary, required
    generate, create, include, attach, build, grow, draw, complete, fill in, finish, restore, as, more, most
    quite, rather, pretty, new, old, existing, current, missing, broken, style, styled, type, shape, shaped, design
    looking, part, parts, pair of, set of, a single, off, out, away, at all, whatsoever, anymore, been removed
    was removed, were removed, no matter
    """,
    material="wood, solid wood, solid color, solid colour, colour, colored, coloured, oak, yellow, gray, purple, comfy",
)
# Words whose misspelling would reverse a request.
MISSPELT_DENIALS = ("without", "remove", "neither", "doesnt")
# These deny or remove only with a particle, as in "take the arms off".
PARTICLE_VERBS = {"take": "removal", "leave": "denial"}
PARTICLES = ("off", "out", "away")
