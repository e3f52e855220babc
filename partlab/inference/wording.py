"""What a prompt-guided model is asked, given what the user typed and what the input lacks."""

from collections.abc import Sequence
from random import Random
from typing import Any

from partlab.errors import PartlabError
from partlab.shapes.categories import Category
from partlab.shapes.prompts import keep_clauses, named_parts, phrase
from partlab.shapes.vocabulary import SYNONYMS

MOST_CHARACTERS = 2000
# A part that fewer training shapes have, such as a chair's armrests, is added only on request.
USUAL_SHARE = 0.8


class Phrasebook:
    """The parts and phrases that a model learned. ``known`` is what its file records for each part."""

    def __init__(self, category: Category, known: dict[str, dict[str, Any]]) -> None:
        self.category, self.known = category, [known[part.name] for part in category.parts]

    def phrases(self, part: int) -> list[str]:
        known = self.known[part]
        words = dict.fromkeys([*known["styles"], *(word for pair in known["pairs"] for word in pair)])
        return [*known["texts"], *(phrase(self.category.parts[part], word) for word in words)]

    def check(self, prompt: str) -> None:
        if len(prompt) > MOST_CHARACTERS:
            raise PartlabError(
                f"the prompt has {len(prompt)} characters and the limit is {MOST_CHARACTERS}; shorten it"
            )
        if not self._named(prompt):
            examples = [text for part in range(len(self.known)) for text in self.phrases(part)[-2:]]
            raise PartlabError(
                f"the prompt {prompt!r} asks for no part of a {self.category.name}; name one of "
                f"{', '.join(self.category.part_names)}, as in: {', '.join(map(repr, examples))}"
            )

    def _named(self, prompt: str) -> list[int]:
        own = [part for part, known in enumerate(self.known) if prompt in known["texts"]]
        return named_parts(self.category, prompt) or own

    def request(self, prompt: str | None, missing: Sequence[int], replaced: Sequence[int]) -> tuple[str, list[int]]:
        """The text for the network, and the parts that it will grow; none if nothing is wanted."""
        if prompt is None:
            parts, texts = [part for part in missing if self.known[part]["share"] >= USUAL_SHARE], []
        else:
            named = self._named(prompt)
            # A description of the whole object also speaks of parts that are there already.
            parts = [part for part in named if part in missing or part in replaced] or named
            texts = [keep_clauses(self.category, prompt, parts)]
        unworded = sorted({*replaced, *parts} - set(parts if texts else ()))
        return " and ".join(texts + [phrase(self.category.parts[part]) for part in unworded]), sorted(
            {*parts, *replaced}
        )

    def variations(self, text: str, parts: Sequence[int], count: int, seed: int) -> list[str]:
        """``text``, then versions that add a word on something that it leaves open."""
        typed, random = set(text.lower().replace(",", " ").split()), Random(seed)
        pairs = self.known[parts[0]]["pairs"]
        words = [word for pair in pairs if not any(typed & set(SYNONYMS[w]) for w in pair) for word in pair]
        random.shuffle(words)
        return [text, *(f"{words[i % len(words)]} {text}" if words else text for i in range(count - 1))]
