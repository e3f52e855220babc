"""The words of training prompts. The first of each group is the one that evaluation uses."""

import re

_SYNONYMS = {
    "tall": "tall high long extended towering taller higher longer elevated raised heightened elongated soaring",
    "low": "low short stubby squat lower shorter lowered cropped truncated stumpy reduced",
    "long": "long tall high extended towering longer taller higher elongated lengthened stretched raised",
    "short": "short low stubby squat shorter lower lowered cropped truncated stumpy reduced",
    "wide": "wide broad wide-set wider broader broadened expansive spacious",
    "narrow": "narrow tight close-set narrower tighter slimline constricted cramped",
    "deep": "deep far-reaching deeper roomy protruding",
    "shallow": "shallow compact cut-back recessed",
    "thick": "thick chunky heavy bulky padded fat thicker sturdy stout massive plump thickened robust",
    "thin": "thin slim slender fine delicate thinner slimmer spindly wiry sleek lightweight thinned",
    "inclined": "inclined reclined slanted tilted leaning reclining angled slanting tilting oblique raked",
    "upright": "upright vertical straight perpendicular standing plumb",
    "curved": "curved rounded bent contoured curvy curving concave bowed wraparound dished",
    "flat": "flat planar level flatter even plain",
    "solid": "solid closed filled full one-piece covered continuous unbroken",
    "open": "open airy hollow see-through gapped skeletal perforated openwork",
    "splayed": "splayed spread flared angled slanted flaring outward spread-out diverging",
    "straight": "straight vertical upright parallel perpendicular straighter",
}
SYNONYMS = {word: tuple(others.split()) for word, others in _SYNONYMS.items()}

# Obedience in these words measures how well free wording works. Training uses neither them nor a word of their stem.
HELD_OUT = {
    "tall": "lofty",
    "low": "dwarf",
    "long": "lanky",
    "short": "diminutive",
    "wide": "ample",
    "narrow": "pinched",
    "deep": "cavernous",
    "shallow": "skimpy",
    "thick": "hefty",
    "thin": "skinny",
    "inclined": "canted",
    "upright": "erect",
    "curved": "crescent",
    "flat": "flush",
    "solid": "opaque",
    "open": "latticed",
    "splayed": "straddling",
    "straight": "linear",
}

STYLE_SYNONYMS = {
    "four-leg": ("four", "four straight", "4", "4 straight", "four regular", "four-legged"),
    "splayed": ("four splayed", "four angled", "4 splayed", "four slanted"),
    "three-leg": ("three", "3", "tripod", "three-legged"),
    "swivel": ("five-star swivel", "swivel", "star", "office", "wheeled", "rolling", "revolving", "five"),
    "sled": ("sled", "runner", "sleigh", "skid"),
    "rocker": ("rocking", "rocker"),
    "cantilever": ("cantilever", "cantilevered", "c-shaped"),
    "pedestal": ("pedestal", "single column", "tulip", "central column"),
    "panel": ("panel", "slab", "board"),
    "crossed": ("crossed", "x-shaped", "folding"),
    "slatted": ("slatted", "vertical bar", "spindle", "vertical slat"),
    "ladder": ("ladder", "horizontal bar", "horizontal slat"),
    "round": ("round", "circular", "oval"),
    "square": ("square", "rectangular"),
    "cushioned": ("cushioned", "upholstered", "soft"),
    "loop": ("loop", "ring", "looped"),
    "drawer": ("drawer", "cabinet"),
}
# The styles of back with so many slats between its posts, or so many rungs with the top one.
BAR_STYLES = {
    (style, count): f"{word}-{bar}"
    for style, bar in (("slatted", "slat"), ("ladder", "rung"))
    for count, word in enumerate(("two", "three", "four", "five"), 2)
}
# How much of an attribute is wanted, where the word alone is 1.
DEGREES = {"slightly": 0.5, "very": 2.0}

# People describe what a point cloud lacks, too. Training on such words teaches the model to pass over them.
ASIDES = (
    *("wooden", "metal", "steel", "plastic", "leather", "fabric", "chrome", "iron"),
    *("black", "brown", "white", "grey", "red", "blue", "green", "dark"),
    *("modern", "simple", "nice", "comfortable", "stylish", "old"),
)
TEMPLATES = (
    "{phrase}",
    "a {phrase}",
    "with {phrase}",
    "add {phrase}",
    "give it {phrase}",
    "it has {phrase}",
    "a {category} with {phrase}",
    "{category} having {phrase}",
    "{phrase} made of {aside}",
    "{phrase} in {aside} color",
    "the {noun} is {words}",
    "{noun} that are {words}",
    "make the {noun} {words}",
    "{noun}: {words}",
)
# Words that say nothing of a part's form. An unknown word that is nearest to one of these says nothing either.
_UNSHAPING = """
    , ; . a an the and but or with of in on to for at it its is are has have having that which this add give make made
    color no not without any some very quite slightly more please like looks new
    pink orange violet beige golden silver shiny matte pale bright striped patterned
    walnut pine bamboo wicker glass stone marble cloth suede rubber aluminium material
    elegant pretty classic vintage rustic fancy luxury expensive futuristic traditional designer normal regular
    room kitchen garden home house seated people furniture
"""
UNSHAPING = (*ASIDES, *_UNSHAPING.split())


def stems(word: str) -> list[str]:
    """The words that this one may be a form of: "widest" may be "wid", "wide", "wi" or "wiy"."""
    stem = re.sub(r"(ened|est|er|ed|ing|ish|ly)$", "", word)
    return [stem, f"{stem}e", stem[:-1], f"{stem[:-1]}y"]
