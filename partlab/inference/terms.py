"""Cutting a prompt into terms, each with its role and with what it means to a model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, NamedTuple

from partlab.inference import glossary
from partlab.shapes.categories import Category
from partlab.shapes.thesaurus import thesaurus
from partlab.shapes.vocabulary import STYLE_SYNONYMS, SYNONYMS, UNSHAPING

Key = tuple[str, ...]
_NUMBER = r"\d*\.\d+|\d+,\d+(?=\s*c?m\b)|\d+"
_TOKEN = re.compile(rf"{_NUMBER}|w/o?|[^\W\d_]+(?:'[^\W\d_]+)?|[,;.:!?&\"\n()]|(?<=\s)[-–—](?=\s)")
# A larger number before "long" is a length that lacks its unit.
MAX_COUNT = 12
_STYLE_NAMES = {words[0]: name for name, words in STYLE_SYNONYMS.items()}


class Role(StrEnum):
    PART = auto()
    FORM = auto()
    PIECE = auto()
    COUNT = auto()
    LENGTH = auto()
    DEGREE = auto()
    UNKNOWN = auto()
    STOP = auto()
    # The rest are the groups of glossary.GRAMMAR.
    DENIAL = auto()
    LESS = auto()
    ENOUGH = auto()
    REMOVAL = auto()
    REPLACEMENT = auto()
    COMPARISON = auto()
    LINK = auto()
    PLACE = auto()
    VERB = auto()
    WHOLE = auto()
    AGAIN = auto()
    FILLER = auto()
    MATERIAL = auto()


_RISKY = (Role.DENIAL, Role.LESS, Role.REMOVAL, Role.REPLACEMENT, Role.COMPARISON)


class Sense(NamedTuple):
    """What a term means for one part.

    Attributes:
        word: How training said it.
        name: The side of an attribute, or the style; empty for a word of the user's own texts.
        opposite: The attribute's other side; empty for a style.
        guessed: Whether only the thesaurus, or the model's own table, vouches for it.
    """

    word: str
    name: str = ""
    opposite: str = ""
    guessed: bool = False


@dataclass
class Term:
    """A word or a fixed expression, at ``start:end`` of the prompt.

    Attributes:
        senses: By part, where the model has learned it.
        style: The style that it names, learned or not.
        part: The part that it names or implies.
        value: A count, a degree, or a length in metres; None for a length that cannot be read.
        negator: The term that denies or removes it.
        doubtful: Whether it is unclear if it is wanted.
    """

    role: Role
    text: str = ""
    start: int = 0
    end: int = 0
    senses: dict[int, Sense] = field(default_factory=dict)
    style: str = ""
    part: int | None = None
    value: float | None = None
    dimension: str = ""
    negator: Term | None = None
    doubtful: bool = False


def _tokens(text: str) -> list[re.Match[str]]:
    # Character by character, so that places in the prompt stay as they are.
    plain = "".join({"’": "'", "`": "'", "”": '"', "″": '"'}.get(letter, letter.lower()[0]) for letter in text)
    return list(_TOKEN.finditer(plain))


def key_of(text: str) -> Key:
    return tuple(token[0] for token in _tokens(text))


def styles_of(known: Mapping[str, Any]) -> dict[str, str]:
    """The usual word for each style that a part has learned."""
    return {_STYLE_NAMES.get(word, word): word for word in known["styles"]}


def _inflections(word: str) -> list[str]:
    stems = (word, word + word[-1], word.removesuffix("e"), re.sub("y$", "i", word))
    return [stem + ending for stem in stems for ending in ("er", "est", "ish")]


def _misspellings(word: str) -> Iterator[str]:
    """With a letter dropped, doubled, or swapped with the next."""
    for at, letter in enumerate(word):
        before, after = word[:at], word[at + 1 :]
        yield from (before + after, before + 2 * letter + after, before + after[:1] + letter + after[1:])


def _number(word: str) -> float | None:
    return float(word.replace(",", ".")) if re.fullmatch(_NUMBER, word) else glossary.NUMBERS.get(word)


def _length(words: Sequence[str]) -> tuple[Term, int] | None:
    """The length that ``words`` begin with, as in "45 cm long" or "height of 0.45 m", and how many words it takes."""
    rest = [*words, "", "", "", "", ""]
    dimension = ""
    if glossary.DIMENSIONS.get(rest[0]) == rest[0]:
        dimension = rest.pop(0)
        if rest[0] in ("of", "is", ":"):
            rest.pop(0)
    number = _number(rest[0])
    if number is not None:
        rest.pop(0)
    unit = rest.pop(0) if rest[0] in glossary.METRES else ""
    if rest[0] == "in" and rest[1] in glossary.DIMENSIONS:
        rest.pop(0)
    if not dimension and rest[0] in glossary.DIMENSIONS:
        dimension = glossary.DIMENSIONS[rest.pop(0)]
    is_measure = number is not None and (number > MAX_COUNT or not float(number).is_integer())
    # "4 feet" and "3 in front" are counts.
    if unit in ("", "in", "foot", "feet", '"'):
        is_length = bool(unit and dimension and number is not None) or (is_measure and bool(unit or dimension))
    else:
        is_length = True
    if not is_length:
        return None
    metres = number * glossary.METRES[unit] if number is not None and unit else None
    return Term(Role.LENGTH, value=metres, dimension=dimension), len(words) + 5 - len(rest)


class Dictionary:
    """Every term that means something to one model.

    Args:
        known: For each part, what the model's file records of its phrases.
        own: For each part, the words of the user's training texts.
        guessed: For each part, words that the model's text encoder took for a word of training, with that word.
    """

    def __init__(
        self,
        category: Category,
        known: Sequence[Mapping[str, Any]],
        own: Sequence[Sequence[str]] = (),
        guessed: Sequence[Mapping[str, str]] = (),
    ) -> None:
        self.category = category
        self.terms: dict[Key, Term] = {}
        # A word keeps the first role that it is given.
        self._add_parts()
        for word, degree in glossary.DEGREES.items():
            self._add(word, Role.DEGREE).value = degree
        for role, words in glossary.GRAMMAR.items():
            for word in words:
                self._add(word, Role(role))
        for word, number in glossary.NUMBERS.items():
            for text in (word, str(number)):
                self._add(text, Role.COUNT).value = number
        self._add_pieces()
        for part, phrases in enumerate(known):
            self._add_forms(part, phrases)
        for word in (*UNSHAPING, category.name):
            self._add(word, Role.WHOLE if word == category.name else Role.MATERIAL)
        for word in glossary.MISSPELT_DENIALS:
            for misspelt in _misspellings(word):
                self._add(misspelt, Role.DENIAL)
        for part, own_words in enumerate(own):
            for word in own_words:
                if (term := self._add(word, Role.FORM)).role in (Role.FORM, Role.PIECE, Role.COUNT, Role.MATERIAL):
                    term.senses.setdefault(part, Sense(word))
        for part, meanings in (*enumerate(guessed), *enumerate([thesaurus()] * len(known))):
            for word, meaning in meanings.items():
                sense = self.terms.get(key_of(meaning), Term(Role.UNKNOWN)).senses.get(part)
                if sense and sense.opposite and (term := self._add(word, Role.FORM)).role == Role.FORM:
                    term.senses.setdefault(part, sense._replace(word=sense.name, guessed=True))
        self.longest = max(map(len, self.terms))

    def _add(self, text: str, role: Role) -> Term:
        return self.terms.setdefault(key_of(text), Term(role, text))

    def _find(self, names: Sequence[str]) -> int | None:
        return next((part for part, name in enumerate(self.category.part_names) if name in names), None)

    def _add_parts(self) -> None:
        parts = list(enumerate(self.category.parts))
        names = [(index, noun, noun) for index, part in parts for noun in part.nouns]
        names += [
            (index, other, part.nouns[0])
            for index, part in parts
            for other in (part.name, *(f"{noun}s" for noun in part.nouns), *glossary.PART_ALIASES.get(part.name, ()))
        ]
        for index, text, noun in names:
            self.terms.setdefault(key_of(text), Term(Role.PART, noun, part=index))

    def _add_pieces(self) -> None:
        for name, nouns in (*glossary.PIECES.items(), *glossary.UNLEARNED_PIECES.items()):
            for noun in nouns:
                for text in (noun, f"{noun}s"):
                    term = self._add(text, Role.PIECE)
                    if term.role == Role.PIECE and name in glossary.UNLEARNED_PIECES:
                        term.part = self._find([name])

    def _add_forms(self, part: int, known: Mapping[str, Any]) -> None:
        """A word that this model has not learned is added too, since it may imply a part, or be denied."""
        opposites = {a: b for pair in known["pairs"] for a, b in (pair, pair[::-1])}
        styles = styles_of(known)
        groups = [(name, SYNONYMS[name], name in opposites, False) for name in SYNONYMS]
        groups += [(name, STYLE_SYNONYMS.get(name, (name,)), name in styles, True) for name in STYLE_SYNONYMS | styles]
        # A word is its own attribute or style before it is a synonym: a "rounded" top need not be "curved".
        meanings = [(name, words[0], words[0], learned, is_style) for name, words, learned, is_style in groups]
        for (owner, word), name in glossary.PART_MEANINGS.items():
            if owner == self.category.part_names[part]:
                meanings[:0] = [(name, text, name, name in opposites, False) for text in (word, *_inflections(word))]
        meanings += [
            (name, word, word, learned, is_style) for name, words, learned, is_style in groups for word in words
        ]
        for name, words, learned, is_style in groups:
            others = [*glossary.ADJECTIVES.get(name, ())]
            others += [noun + ending for noun in glossary.PIECES.get(name, ()) for ending in ("", "s")]
            if not is_style:
                others += [form for word in words if word not in glossary.AMBIGUOUS for form in _inflections(word)]
            meanings += [(name, text, words[0], learned, is_style) for text in others]
        for name, text, word, learned, is_style in meanings:
            term = self._add(text, Role.FORM)
            if term.role not in (Role.FORM, Role.PIECE, Role.COUNT):
                continue
            # The network would take the "back" of "cut-back" for the part.
            said = name if not is_style and "-" in word else word
            if learned:
                term.senses.setdefault(part, Sense(said, name, "" if is_style else opposites[name]))
            if is_style and not term.style and not any(text in words for words in SYNONYMS.values()):
                term.style = name
                if term.role != Role.COUNT and text not in glossary.AMBIGUOUS:
                    term.part = self._find(glossary.HOMES.get(name, ()))

    def _look_up(self, words: Sequence[str]) -> tuple[list[Term], int]:
        """The terms that ``words`` begin with, and how many words they take."""
        if length := _length(words):
            return [length[0]], length[1]
        first = words[0]
        if not any(letter.isalnum() for letter in first) and first != "&":
            role = {",": Role.LINK, "?": Role.LINK, ":": Role.VERB, '"': Role.FILLER}.get(first, Role.STOP)
            return [Term(role if first not in "()-–—" else Role.LINK, ",")], 1
        for count in range(min(self.longest, len(words)), 0, -1):
            if term := self.terms.get(tuple(words[:count])):
                # "Arm-free", but not "legs less thick".
                lacking = term.role in (Role.PART, Role.PIECE) and words[count : count + 1] in (["less"], ["free"])
                after = self.terms.get(tuple(words[count + 1 : count + 2]))
                if lacking and (after is None or after.role != Role.FORM):
                    return [Term(Role.DENIAL, "without"), replace(term)], count + 1
                return [replace(term)], count
        for stem, roles in (
            (first.removesuffix("less"), (Role.PART, Role.PIECE)),
            (re.sub("^(un|non)", "", first), (Role.FORM,)),
            (first.removeprefix("no"), (Role.PART,)),
        ):
            if (term := self.terms.get((stem,))) and term.role in roles:
                return [Term(Role.DENIAL, "without"), replace(term)], 1
        if first in glossary.PARTICLE_VERBS and set(words) & set(glossary.PARTICLES):
            return [Term(Role(glossary.PARTICLE_VERBS[first]), first)], 1
        number = _number(first)
        return [Term(Role.UNKNOWN if number is None else Role.COUNT, first, value=number)], 1

    def cut(self, prompt: str) -> list[Term]:
        tokens = _tokens(prompt)
        words = [token[0] for token in tokens]
        terms: list[Term] = []
        at = 0
        while at < len(words):
            found, count = self._look_up(words[at : at + 8])
            for term in found:
                term.start, term.end = tokens[at].start(), tokens[at + count - 1].end()
            terms += found
            at += count
        _settle_by_neighbours(terms)
        self._settle_bars(terms)
        return terms

    def _settle_bars(self, terms: list[Term]) -> None:
        """The slats of a ladder back are its rungs, and rungs beside legs are stretchers."""
        rung = self.terms["rung",]
        parts = {term.part for term in terms if term.role == Role.PART}
        ladder = any(term.text == "ladder" for term in terms) and not any(term.role in _RISKY for term in terms)
        for term in terms:
            if term.text.removesuffix("s") == rung.text and parts and rung.part not in parts:
                term.senses, term.style, term.part = {}, "", self._find(["leg"])
            elif ladder and term.text.removesuffix("s") in glossary.PLAIN_BARS:
                term.senses, term.style = rung.senses, rung.style

    def is_plain(self, prompt: str) -> bool:
        """Whether it has nothing that a text encoder would misread: no negation, and no length."""
        return not any(term.role in (*_RISKY, Role.LENGTH) for term in self.cut(prompt))


def _settle_by_neighbours(terms: list[Term]) -> None:
    """Decide the terms whose role depends on their place."""
    edge = Term(Role.STOP)
    last_part = None
    for before, term, after in zip([edge, *terms], terms, [*terms[1:], edge], strict=False):
        if term.role == Role.AGAIN:
            term.role = Role.FILLER if last_part is None else Role.PART
            term.part, term.text = (last_part.part, last_part.text) if last_part else (None, "")
        elif term.role == Role.PART and term.text == "back" and after.role == Role.PART and "leg" in after.text:
            term.role, term.part = Role.UNKNOWN, None
        elif term.text == "off" and before.role in (Role.PART, Role.PIECE) and after.role in (Role.LINK, Role.STOP):
            term.role = Role.DENIAL
        elif term.role == Role.PIECE and after.text == "like" and not term.text.endswith("s"):
            # A "wheel-like thing" is no wheel.
            term.role, term.senses, term.style, term.part = Role.UNKNOWN, {}, "", None
        elif term.text == "one" and after.role not in (Role.PART, Role.PIECE, Role.FORM):
            term.role = Role.WHOLE
        elif term.role == Role.FORM:
            guessed = bool(term.senses) and all(sense.guessed for sense in term.senses.values())
            predicate = before.role in (Role.VERB, Role.DENIAL, Role.DEGREE, Role.LINK, Role.PART)
            adjective = after.role in (Role.FORM, Role.PART, Role.MATERIAL) or (
                after.role in (Role.LINK, Role.STOP) and after.text != "with" and (predicate or before is edge)
            )
            if (guessed or term.text in glossary.AMBIGUOUS) and not adjective:
                term.role, term.senses, term.style = Role.UNKNOWN, {}, ""
        if term.role == Role.PART:
            last_part = term
