"""Prompts as a bag of known words for each part. A word that training never met stands for the nearest that it did."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import lru_cache
from itertools import chain, count
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from partlab.errors import PartlabError
from partlab.nets.base import MAX_UNITS, Size
from partlab.nets.text import TextEncoder, pool_words
from partlab.shapes.attributes import ATTRIBUTES
from partlab.shapes.categories import Category
from partlab.shapes.prompts import clauses, split_words, style_words
from partlab.shapes.vocabulary import SYNONYMS, UNSHAPING, stems

# The slot that holds 1 for a part that is asked for, and -1 for one that is denied.
ASKED = 0
MIN_LIKENESS = 0.35
MIN_GROUP = 3
RIDGE = 0.7
MAX_OWN_WORDS = 4000


class Lexicon(TextEncoder):
    """Turns prompts into filled slots. Its BERT is used only to place unknown words.

    Args:
        category: The category as plain data.
        slots: For each part, the slots that each of its known words fills. Synonyms share some.
        width: How many slots there are.
    """

    def __init__(
        self,
        tokenizer: str,
        category: dict[str, Any],
        slots: list[dict[str, list[int]]],
        width: int,
        size: Size = "paper",
        dims: dict[str, int] | None = None,
    ) -> None:
        super().__init__(tokenizer, size, dims)
        self.category = Category.restore(category)
        self.slots = slots
        self.width = width
        filled = (slot for table in slots for own in table.values() for slot in own)
        if len(slots) != len(self.category.parts) or not max(filled, default=ASKED) < width <= MAX_UNITS:
            raise PartlabError(f"the lexicon's words do not fit {width} slots for each part")
        self.slots_of = lru_cache(maxsize=2**14)(self._slots_of)
        self._meanings: dict[int, Tensor] = {}

    @classmethod
    def of(
        cls,
        encoder: TextEncoder,
        category: Category,
        styles: Sequence[Iterable[str]],
        own: Sequence[Iterable[str]],
        width: int,
    ) -> "Lexicon":
        """The lexicon of a training set, given each part's styles and the user's own texts for it."""
        groups: list[list[Sequence[str]]] = []
        for index, part in enumerate(category.parts):
            pairs = [(a.low, a.high) for a in ATTRIBUTES if a.name in part.attributes]
            phrases = [style_words(style) for style in (styles[index] if styles else ())]
            groups.append(
                [SYNONYMS[word] for pair in pairs for word in pair] + [split_words(" ".join(p)) for p in phrases]
            )
        numbers: dict[Any, int] = {}

        def slot(key: Any) -> int:
            return 1 + numbers.setdefault(key, len(numbers)) % (width - 1)

        slots: list[dict[str, list[int]]] = []
        for index, part_groups in enumerate(groups):
            table: dict[str, list[int]] = {word: [] for word in split_words(category.name)}
            slots.append(table)
            for group in part_groups:
                for word in dict.fromkeys(group):
                    table.setdefault(word, []).append(slot(tuple(group)))
            # A word in several groups also needs a slot of its own, to say which of them it means.
            for word, filled in table.items():
                filled += [slot(word)] * (len(filled) > 1)
            for word in list(dict.fromkeys(split_words(" ".join(own[index] if own else ()))))[:MAX_OWN_WORDS]:
                table[word] = table.get(word) or [slot(word)]
        lexicon = cls(encoder.arguments["tokenizer"], asdict(category), slots, width, dims=encoder.arguments["dims"])
        lexicon.load_state_dict(encoder.state_dict())
        return lexicon

    def extended(self, other: "Lexicon") -> "Lexicon":
        """This lexicon with the words that only ``other`` knows. Known words keep the slots that a network learned."""
        slots = [dict(table) for table in self.slots]
        pairs = list(zip(slots, other.slots, strict=True))
        last_used = max((slot for table in slots for filled in table.values() for slot in filled), default=ASKED)
        # A slot of theirs that a shared word fills alone is that word's slot here.
        ours = {
            theirs[word][0]: table[word][0]
            for table, theirs in pairs
            for word in table
            if len(table[word]) == len(theirs.get(word, ())) == 1
        }
        free = (1 + number % (self.width - 1) for number in count(last_used))
        for table, theirs in pairs:
            for word, filled in theirs.items():
                if not table.get(word):
                    ours |= {slot: next(free) for slot in filled if slot not in ours}
                    table[word] = [ours[slot] for slot in filled]
        arguments: dict[str, Any] = {**self.arguments, "slots": slots}
        lexicon = Lexicon(**arguments)
        lexicon.load_state_dict(self.state_dict())
        return lexicon

    @torch.no_grad()
    def _meaning(self, words: Sequence[str]) -> Tensor:
        encoded = super().forward(super().tokenise(words).to(self.words.device))
        return functional.normalize(pool_words(*encoded), dim=-1).cpu()

    def _slots_of(self, part: int, word: str) -> list[int]:
        table = {word: list[int]() for word in UNSHAPING} | self.slots[part]
        if word in table:
            return table[word]
        # To a text encoder, "shortest" is about as near to "long" as to "short".
        if known_stems := [stem for stem in stems(word) if table.get(stem)]:
            return table[known_stems[0]]
        if part not in self._meanings:
            self._meanings[part] = self._meaning(list(table))
        known = self._meanings[part]
        meaning = self._meaning([word])
        filled = list(table.values())
        likeness, nearest = (known @ meaning[0]).max(0)
        groups = [slot for slot, words in Counter(chain(*filled)).items() if words >= MIN_GROUP]
        if likeness < MIN_LIKENESS or not set(filled[nearest]) & set(groups):
            return filled[nearest] if likeness >= MIN_LIKENESS else []
        # The nearest word is often an opposite. A ridge regression over the groups of synonyms tells those apart.
        members = torch.tensor([[slot in slots for slot in groups] for slots in filled]).float()
        known = known[members.any(1)]
        members = members[members.any(1)]
        known, meaning = (functional.normalize(vectors - known.mean(0), dim=-1) for vectors in (known, meaning))
        weights = torch.linalg.solve(known @ known.T + RIDGE * torch.eye(len(known)), members - members.mean(0))
        return [groups[(meaning @ known.T @ weights).argmax()]]

    def _clauses(self, prompt: str) -> list[tuple[int, list[str]]]:
        """A text that names no part is said of all."""
        said = [(part, words) for part, _, words in clauses(self.category, prompt)]
        return said or [(part, split_words(prompt)) for part in range(len(self.slots))]

    def guesses(self, prompt: str) -> dict[str, str]:
        """The prompt's unknown words that were given a meaning, and a known word with that meaning."""
        return {
            word: next(known for known, own in self.slots[part].items() if filled[0] in own)
            for part, words in self._clauses(prompt)
            for word in words
            if word not in self.slots[part] and (filled := self.slots_of(part, word))
        }

    def tokenise(self, prompts: Sequence[str]) -> Tensor:
        """(B, P, width) filled slots."""
        bags = torch.zeros(len(prompts), len(self.slots), self.width, dtype=torch.int8)
        for bag, prompt in zip(bags.numpy(), prompts, strict=True):
            for part, asked, _ in clauses(self.category, prompt):
                bag[part, ASKED] = 1 if asked else -1
            for part, words in self._clauses(prompt):
                with torch.autocast(self.words.device.type, enabled=False):
                    bag[part, [slot for word in words for slot in self.slots_of(part, word)]] = 1
        return bags

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The bags as features, and (B, P) which parts are asked for."""
        return tokens.float(), tokens[..., ASKED] > 0
