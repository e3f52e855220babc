"""The words of training prompts. The first of each group is the one that evaluation uses."""

SYNONYMS = {
    "tall": ("tall", "high", "long", "extended", "towering"),
    "low": ("low", "short", "stubby", "squat"),
    "long": ("long", "tall", "high", "extended", "towering"),
    "short": ("short", "low", "stubby", "squat"),
    "wide": ("wide", "broad", "wide-set"),
    "narrow": ("narrow", "tight", "close-set"),
    "deep": ("deep", "far-reaching"),
    "shallow": ("shallow", "compact"),
    "thick": ("thick", "chunky", "heavy", "bulky", "padded", "fat"),
    "thin": ("thin", "slim", "slender", "fine", "delicate"),
    "inclined": ("inclined", "reclined", "slanted", "tilted", "leaning", "reclining"),
    "upright": ("upright", "vertical", "straight"),
    "curved": ("curved", "rounded", "bent", "contoured", "curvy"),
    "flat": ("flat", "planar", "level"),
    "solid": ("solid", "closed", "filled", "full"),
    "open": ("open", "airy", "hollow", "see-through"),
    "splayed": ("splayed", "spread", "flared", "angled"),
    "straight": ("straight", "vertical", "upright"),
}

# Never trained on: obedience in these words measures how well free wording works.
HELD_OUT = {
    "tall": "lofty",
    "low": "shortened",
    "long": "lengthy",
    "short": "shortened",
    "wide": "widened",
    "narrow": "narrowed",
    "deep": "deepened",
    "shallow": "shallower",
    "thick": "hefty",
    "thin": "skinny",
    "inclined": "sloping",
    "upright": "erect",
    "curved": "arched",
    "flat": "flattened",
    "solid": "enclosed",
    "open": "opened",
    "splayed": "spreading",
    "straight": "straightened",
}

STYLE_SYNONYMS = {
    "four-leg": ("four", "4", "four regular", "four-legged"),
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
