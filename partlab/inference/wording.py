"""What a prompt-guided model is asked, given what the user typed and what the input lacks."""

from collections.abc import Sequence
from random import Random
from typing import Any

from partlab.errors import PartlabError
from partlab.shapes.categories import Category
from partlab.shapes.prompts import clauses, is_caption, named_parts, phrase, words_about
from partlab.shapes.vocabulary import STYLE_SYNONYMS, SYNONYMS

MAX_CHARACTERS = 2000
PRESENT_SHARE = 0.015
# A part that fewer training shapes have, such as a chair's armrests, is added only on request.
USUAL_SHARE = 0.8


class Phrasebook:
    """The parts and phrases that a model learned. ``known`` is what its file records for each part."""

    def __init__(self, category: Category, known: dict[str, dict[str, Any]]) -> None:
        self.category = category
        self.known = [known[part.name] for part in category.parts]

    def phrases(self, part: int) -> list[str]:
        known = self.known[part]
        words = dict.fromkeys([*known["styles"], *(word for pair in known["pairs"] for word in pair)])
        return [*known["texts"], *(phrase(self.category.parts[part], word) for word in words)]

    def check(self, prompt: str, denials: bool) -> None:
        """With ``denials``, a prompt such as "no arms" is enough."""
        if len(prompt) > MAX_CHARACTERS:
            raise PartlabError(f"the prompt has {len(prompt)} characters and the limit is {MAX_CHARACTERS}; shorten it")
        if not self.named(prompt) and not (denials and clauses(self.category, prompt)):
            examples = [text for part in range(len(self.known)) for text in self.phrases(part)[-2:]]
            raise PartlabError(
                f"the prompt {prompt!r} asks for no part of a {self.category.name}; name one of "
                f"{', '.join(self.category.part_names)}, as in: {', '.join(map(repr, examples))}"
            )

    def named(self, prompt: str) -> list[int]:
        own = [part for part, known in enumerate(self.known) if prompt in known["texts"]]
        return named_parts(self.category, prompt) or own

    def _wording(self, prompt: str, parts: Sequence[int]) -> str:
        """A phrase goes to the network as typed. A caption is mostly about other things, which mislead it."""
        if any(known["texts"] for known in self.known) or not is_caption(self.category, prompt, parts):
            return prompt
        phrases = []
        for part in parts:
            groups = [SYNONYMS[word] for pair in self.known[part]["pairs"] for word in pair]
            groups += [words for words in STYLE_SYNONYMS.values() if words[0] in self.known[part]["styles"]]
            known = {word for group in (*groups, self.known[part]["styles"]) for text in group for word in text.split()}
            phrases.append(phrase(self.category.parts[part], *words_about(self.category, prompt, part, known)))
        return " and ".join(phrases)

    def request(self, prompt: str | None, shares: Sequence[float], replaced: Sequence[int]) -> tuple[str, list[int]]:
        """The text for the network, and the parts that it will grow; none if nothing is wanted.

        ``shares`` holds each part's share of the input's points.
        """
        lacking = [part for part, share in enumerate(shares) if share < PRESENT_SHARE]
        if prompt is None:
            parts = [part for part in lacking if self.known[part]["share"] >= USUAL_SHARE]
            texts = []
        else:
            # A caption also names parts that are there. If all seem to be, it means the one with the least.
            named = self.named(prompt)
            parts = [part for part in named if part in (*lacking, *replaced)] or [min(named, key=shares.__getitem__)]
            texts = [self._wording(prompt, parts)]
        wanted = sorted({*parts, *replaced})
        bare = [phrase(self.category.parts[part]) for part in wanted if not texts or part not in parts]
        return " and ".join(texts + bare), wanted

    def as_typed(self, prompt: str | None, shares: Sequence[float], replaced: Sequence[int]) -> tuple[str, list[int]]:
        """The same for a network that chooses its parts: the text, and the asked part that it will surely grow."""
        named = self.named(prompt or "")
        mentioned = [*named, *(part for part, *_ in clauses(self.category, prompt or ""))]
        unnamed = [part for part in replaced if part not in mentioned]
        # One of the user's own texts may name no part.
        texts = (
            []
            if not prompt
            else [prompt]
            if clauses(self.category, prompt)
            else [phrase(self.category.parts[p], prompt) for p in named]
        )
        least = sorted([*named, *unnamed], key=lambda part: shares[part] * (part not in replaced))[:1]
        return " and ".join([*texts, *(phrase(self.category.parts[part]) for part in unnamed)]), least

    def variations(self, text: str, parts: Sequence[int], count: int, seed: int) -> list[str]:
        """``text``, then versions that add a word on something that it leaves open."""
        typed = set(text.lower().replace(",", " ").split())
        random = Random(seed)
        pairs = self.known[parts[0]]["pairs"]
        words = [word for pair in pairs if not any(typed & set(SYNONYMS[w]) for w in pair) for word in pair]
        random.shuffle(words)
        return [text, *(f"{words[i % len(words)]} {text}" if words else text for i in range(count - 1))]
