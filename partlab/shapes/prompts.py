"""Writing prompts from a part's description, and finding the parts that a typed prompt names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from torch import Tensor

from partlab.shapes.attributes import ATTRIBUTES
from partlab.shapes.categories import Category, Part
from partlab.shapes.vocabulary import ASIDES, STYLE_SYNONYMS, SYNONYMS, TEMPLATES

# A little above the promised 15%, since inputs that lack several parts dilute it.
BARE_SHARE = 0.18
_DENIAL = re.compile(r"\b(no|without|not)\s+(any\s+|have\s+|an?\s+)*$", re.IGNORECASE)
_SEPARATORS = (",", ";", ".", "and", "with", "but")


def side_word(attribute: int, side: int) -> str:
    return ATTRIBUTES[attribute].high if side > 0 else ATTRIBUTES[attribute].low


def style_words(style: str) -> tuple[str, ...]:
    return STYLE_SYNONYMS.get(style, (style,))


def phrase(part: Part, *words: str) -> str:
    return " ".join([*words, part.nouns[0]])


@dataclass
class Description:
    """What is known of one shape's part.

    Attributes:
        sides: For each of ``ATTRIBUTES``, -1 or 1 where its low or high word applies, else 0.
        style: Its structure, if the source knows it.
        texts: The user's own phrases, which take precedence.
    """

    part: Part
    sides: Sequence[int]
    style: str = ""
    texts: Sequence[str] = ()

    def bears_out(self, named: Sequence[int]) -> bool:
        """Whether every side that a prompt names is one that applies."""
        return all(asked in (0, side) for asked, side in zip(named, self.sides, strict=True))

    def true_prompt(self) -> str:
        """The prompt that names everything that applies."""
        if self.texts:
            return self.texts[0]
        words = [side_word(attribute, side) for attribute, side in enumerate(self.sides) if side]
        return phrase(self.part, *words, *(style_words(self.style)[:1] if self.style else ()))

    def draw(
        self, category: str, rng: Random, max_words: int = 8, plain: bool = False, full_share: float = 0
    ) -> tuple[str, list[int], bool]:
        """A training prompt, the sides that it names, and whether it names the style.

        A ``plain`` one has no template. A further ``full_share`` of them name every attribute that applies.
        """
        named = [0] * len(self.sides)
        noun = self.part.nouns[0] if rng.random() < 0.5 else rng.choice(self.part.nouns)
        if rng.random() < BARE_SHARE:
            return noun, named, False
        if self.texts:
            return rng.choice(self.texts), named, False
        applying = [attribute for attribute, side in enumerate(self.sides) if side]
        styled = bool(self.style) and rng.random() < 0.75
        count = rng.choice([not styled, 1, 2, 3, max_words, max_words])
        if full_share and rng.random() < full_share:
            count = max_words
        words = []
        for attribute in rng.sample(applying, min(count, max_words, len(applying))):
            named[attribute] = self.sides[attribute]
            words.append(_any(SYNONYMS[side_word(attribute, named[attribute])], rng))
        if styled:
            words.insert(rng.choice([0, len(words), len(words)]), _any(style_words(self.style), rng))
        if rng.random() < 0.15 or not words:
            words.insert(rng.randint(0, len(words)), rng.choice(ASIDES))
        template = rng.choice(TEMPLATES) if not plain and max_words > 2 and rng.random() < 0.3 else "{phrase}"
        joined = (rng.choice([", ", " and "]) if len(words) < 4 and rng.random() < 0.2 else " ").join(words)
        text = template.format(
            phrase=f"{joined} {noun}", words=joined, noun=noun, category=category, aside=rng.choice(ASIDES)
        )
        return text, named, styled


def _any(synonyms: Sequence[str], rng: Random) -> str:
    return synonyms[0] if rng.random() < 0.4 else rng.choice(synonyms)


def _mentions(category: Category, text: str) -> list[tuple[int, re.Match[str]]]:
    """Each mention of a part, in order. The longest noun wins, so "seat back" is not a seat."""
    owners = {
        " ".join(re.findall(r"[^\W_]+", noun.lower())): index
        for index, part in enumerate(category.parts)
        for noun in (part.name, *part.nouns)
    }
    nouns = sorted(owners, key=len, reverse=True)
    pattern = "|".join(f"({noun.replace(' ', '[ _-]+')})" for noun in nouns)
    # In "back legs" the first noun only says which legs.
    found = re.finditer(rf"\b(?:{pattern})(?:s|g?ed)?\b(?<!\bback(?= legs?\b))", text, re.IGNORECASE)
    return [(owners[nouns[(match.lastindex or 1) - 1]], match) for match in found]


def named_parts(category: Category, text: str) -> list[int]:
    """The parts that ``text`` asks for. "No arms" and "without arms" do not ask for arms."""
    return sorted({part for part, match in _mentions(category, text) if not _DENIAL.search(text[: match.start()])})


def split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:-[^\W_]+)*|[,;.]", text.lower())


def clauses(category: Category, text: str) -> list[tuple[int, bool, list[str]]]:
    """For each mention of a part: the part, whether it is asked for or denied, and the words said of it.

    Words go with the next name, as in "tall back and thin, long legs", unless they continue the last one, as in
    "the back is tall and the legs are thin".
    """
    found: list[tuple[int, bool, list[str]]] = []
    start = 0
    for part, match in _mentions(category, text):
        words = split_words(text[start : match.start()])
        breaks = [index for index, word in enumerate(words) if word in _SEPARATORS]
        if found and breaks and breaks[0]:
            found[-1][2].extend(words[: breaks[-1]])
            words = words[breaks[-1] :]
        found.append((part, not _DENIAL.search(text[: match.start()]), words))
        start = match.end()
    if found:
        found[-1][2].extend(split_words(text[start:]))
    return found


def fitting_pairs(claims: Tensor, facts: Tensor) -> Tensor:
    """(T, S): whether each phrase's (T, K) claims are among a part's (S, K) facts, or it was written for that part."""
    agree = (claims[:, None] == facts[None]) | (claims[:, None] == 0)
    return agree[..., :-1].all(-1) | agree[..., -1]
