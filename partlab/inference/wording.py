"""What a prompt-guided model is asked, in words that it learned, given the user's request and what the input lacks."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

from partlab.errors import PartlabError
from partlab.inference import glossary
from partlab.inference.interpretation import PartRequest, Request, Span, Trait, interpret
from partlab.inference.terms import Dictionary, Sense, key_of, styles_of
from partlab.shapes.categories import Category
from partlab.shapes.prompts import named_parts, phrase, split_words
from partlab.shapes.vocabulary import BAR_STYLES, DEGREES, SYNONYMS

MAX_CHARACTERS = 2000
PRESENT_SHARE = 0.015
# A part that fewer training shapes have, such as a chair's armrests, is added only on request.
USUAL_SHARE = 0.8
ADVERBS = {degree: adverb for adverb, degree in DEGREES.items()}
Slots = Sequence[Mapping[str, Sequence[int]]]


class Wording(NamedTuple):
    """The text for the network, the pieces of the prompt that it leaves out, and the words that were guessed."""

    text: str
    left_out: list[str]
    guesses: dict[str, str]


def _quotes(prompt: str, spans: Iterable[Span]) -> list[str]:
    """The prompt's text at ``spans``, with neighbours joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not prompt[joined[-1][1] : start].strip(" -"):
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return list(dict.fromkeys(prompt[start:end] for start, end in joined))


def _implied_style(noun: str, said: Iterable[tuple[Trait, Sense]]) -> str:
    """The style that an attribute needs to mean what people mean by it."""
    for trait, sense in said:
        if sense.name == "open":
            return glossary.OPEN_BACKS[trait.degree]
        if sense.name in glossary.LEGGED_SIDES and noun == "legs":
            return "four-leg"
    return ""


class Phrasebook:
    """The parts and phrases that a model learned.

    Args:
        known: What its file records for each part.
        slots, guessed: Its lexicon's tables, if it has one.
    """

    def __init__(
        self, category: Category, known: dict[str, dict[str, Any]], slots: Slots = (), guessed: Slots = ()
    ) -> None:
        self.category = category
        self.known = [known[part.name] for part in category.parts]
        self.slots = slots
        self.guessed = guessed

    @cached_property
    def dictionary(self) -> Dictionary:
        own = [split_words(" ".join(known["texts"])) for known in self.known]
        guessed = []
        for words, slots, guesses in zip(own, self.slots, self.guessed, strict=False):
            # The file lists only the first of the user's texts, but the lexicon has the words of all.
            words += [word for word, filled in slots.items() if filled] if words else []
            first = {filled[0]: word for word, filled in reversed(list(slots.items())) if filled}
            guessed.append({word: first[own[0]] for word, own in guesses.items() if own and own[0] in first})
        return Dictionary(self.category, self.known, own, guessed)

    def phrases(self, part: int) -> list[str]:
        known = self.known[part]
        words = dict.fromkeys([*known["styles"], *(word for pair in known["pairs"] for word in pair)])
        return [*known["texts"], *(phrase(self.category.parts[part], word) for word in words)]

    def _trained_on(self, prompt: str) -> list[int]:
        """The parts for which this is one of the user's own texts."""
        return [part for part, known in enumerate(self.known) if key_of(prompt) in map(key_of, known["texts"])]

    def read(self, prompt: str) -> Request:
        if len(prompt) > MAX_CHARACTERS:
            raise PartlabError(f"the prompt has {len(prompt)} characters and the limit is {MAX_CHARACTERS}; shorten it")
        if parts := self._trained_on(prompt):
            return Request({part: PartRequest() for part in named_parts(self.category, prompt) or parts})
        return interpret(prompt, self.dictionary)

    def named(self, prompt: str) -> list[int]:
        return sorted(self.read(prompt).wanted)

    def check(self, prompt: str) -> None:
        if (request := self.read(prompt)).parts:
            return
        examples = [text for part in range(len(self.known)) for text in self.phrases(part)[-2:]]
        unclear = ", ".join(map(repr, _quotes(prompt, request.unplaced)))
        raise PartlabError(
            f"the prompt {prompt!r} asks for no part of a {self.category.name}"
            f"{f' (not understood: {unclear})' if unclear else ''}; name one of "
            f"{', '.join(self.category.part_names)}, as in: {', '.join(map(repr, examples))}"
        )

    def parts_to_grow(self, request: Request, shares: Sequence[float], replaced: Sequence[int]) -> list[int]:
        """For a network that must be told. ``shares`` holds each part's share of the input's points."""
        lacking = [part for part, share in enumerate(shares) if share < PRESENT_SHARE]
        if named := request.wanted:
            # A caption also names parts that are there. If all seem to be, it means the one with the least.
            parts = [part for part in named if part in (*lacking, *replaced)] or [min(named, key=shares.__getitem__)]
        else:
            parts = [part for part in lacking if self.known[part]["share"] >= USUAL_SHARE]
        return sorted({*parts, *replaced} - set(request.denied))

    def _other_style(self, part: int, denied: Collection[str], sides: Collection[str]) -> str | None:
        """The word for the plainest style that is none of the ``denied``."""
        ruled_out = {*denied, *(style for kin in glossary.RELATED_STYLES if set(kin) & set(denied) for style in kin)}
        ruled_out |= set(glossary.CLOSED_STYLES if "open" in sides else ())
        styles = styles_of(self.known[part])
        return next((styles[s] for s in (*glossary.PLAIN_STYLES, *styles) if s in styles and s not in ruled_out), None)

    def _grades(self, part: int, trait: Trait) -> bool:
        """Whether the model has learned the degree that a trait has."""
        if trait.denied or not (trait.sense and trait.sense.opposite) or trait.sense.name in glossary.ABSOLUTES:
            return False
        return trait.degree in ADVERBS and self.known[part].get("degrees", False)

    def _words(self, part: int, asked: PartRequest) -> tuple[list[str], list[Trait]]:
        """The words that describe a part, and the traits that they do not express."""
        styles = styles_of(self.known[part])
        unmet: list[Trait] = []
        said: list[tuple[Trait, Sense]] = []
        denied: dict[Trait, str] = {}
        for trait in asked.traits:
            sense = trait.sense
            if trait.denied and sense and sense.opposite:
                said.append((trait, Sense(sense.opposite, sense.opposite, sense.name)))
            elif trait.denied and (style := sense.name if sense else trait.style):
                denied[trait] = style
            elif sense and not trait.denied:
                said.append((trait, sense))
            else:
                unmet.append(trait)
        sides = {sense.name for _, sense in said if sense.opposite}
        chosen = ""
        words: dict[str, str] = {}
        for trait, sense in said:
            is_style = bool(sense.name) and not sense.opposite
            # A part has one style. "Solid" is one too, and an open back may have it.
            if is_style:
                clashes = sense.name in denied.values() or chosen not in ("", sense.name)
            else:
                clashes = sense.opposite in sides and not ("solid" in styles and {"open", "solid"} >= {sense.name})
            if clashes:
                unmet.append(trait)
                continue
            chosen = sense.name if is_style else chosen
            word = styles[sense.name] if is_style and not asked.noun else sense.word
            word = f"{ADVERBS[trait.degree]} {word}" if self._grades(part, trait) else word
            words.setdefault(f"{is_style} {sense.name or word}", word)
        learned = {count: style for (bars, count), style in BAR_STYLES.items() if bars == chosen and style in styles}
        counts = [trait for trait in unmet if trait.style == chosen and trait.count and not trait.denied]
        if len(counts) == 1 and counts[0].count in learned:
            words[f"True {chosen}"] = learned[counts[0].count]
            unmet.remove(counts[0])
        elif glossary.USUAL_BARS.get(chosen) in learned:
            words[f"True {chosen}"] = learned[glossary.USUAL_BARS[chosen]]
        if denied and not chosen:
            if other := self._other_style(part, denied.values(), sides):
                words.setdefault(f"False {other}", other)
            else:
                unmet += denied
        elif not chosen and self.known[part].get("degrees"):
            met = [(trait, sense) for trait, sense in said if trait not in unmet]
            if (implied := _implied_style(asked.noun, met)) in styles:
                words[f"True {implied}"] = styles[implied]
        return list(words.values()), unmet

    def _is_own_wording(self, prompt: str, request: Request) -> bool:
        """A text encoder has learned the user's own sentences, of which the file lists only the first."""
        if self._trained_on(prompt):
            return True
        if self.slots or not any(self.known[part]["texts"] for part in request.wanted):
            return False
        return self.dictionary.is_plain(prompt) and named_parts(self.category, prompt) == sorted(request.wanted)

    def word(self, prompt: str, request: Request, parts: Sequence[int], denied: Sequence[int] = ()) -> Wording:
        """Ask for ``parts`` as the request describes them, and rule out the ``denied``."""
        left_out = list(request.unplaced)
        left_out += [trait.span for part in request.denied for trait in request.parts[part].traits if not trait.denied]
        guesses = {}
        texts = []
        described = [part for part in request.wanted if part in parts]
        if described and self._is_own_wording(prompt, request):
            left_out = []
            named = named_parts(self.category, prompt)
            texts = [prompt] if named else [phrase(self.category.parts[part], prompt) for part in described]
        else:
            for part in described:
                asked = request.parts[part]
                words, unmet = self._words(part, asked)
                # "A non-swivel base" becomes "four legs", not "four base".
                as_typed = asked.noun and not (words and all(trait.denied for trait in asked.traits))
                texts.append(" ".join([*words, asked.noun]) if as_typed else phrase(self.category.parts[part], *words))
                left_out += [trait.span for trait in unmet]
                for trait in asked.traits:
                    if trait.adverb and (trait in unmet or not self._grades(part, trait)):
                        left_out.append(trait.adverb)
                    if trait.sense and trait.sense.guessed and trait not in unmet:
                        guesses[re.split(r"\W", prompt[slice(*trait.span)])[-1]] = trait.sense.name
        texts += [phrase(self.category.parts[part]) for part in parts if part not in described]
        texts += [phrase(self.category.parts[part], "no") for part in denied]
        return Wording(" and ".join(texts), _quotes(prompt, left_out), guesses)

    def variations(self, text: str, parts: Sequence[int], count: int, seed: int) -> list[str]:
        """``text``, then versions that add a word on something that it leaves open."""
        typed = set(text.lower().replace(",", " ").split())
        random = Random(seed)
        pairs = self.known[parts[0]]["pairs"]
        words = [word for pair in pairs if not any(typed & set(SYNONYMS[w]) for w in pair) for word in pair]
        random.shuffle(words)
        return [text, *(f"{words[i % len(words)]} {text}" if words else text for i in range(count - 1))]
