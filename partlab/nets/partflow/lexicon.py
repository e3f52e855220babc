"""Prompts as a bag of known words for each part. A word that training never met may stand for one that it did."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from itertools import chain, count, pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from partlab.errors import PartlabError
from partlab.nets.base import MAX_UNITS, Network, Size
from partlab.nets.text import TextEncoder
from partlab.shapes.attributes import ATTRIBUTES
from partlab.shapes.categories import Category
from partlab.shapes.prompts import clauses, split_words, style_words
from partlab.shapes.thesaurus import thesaurus
from partlab.shapes.vocabulary import DEGREES, SYNONYMS, UNSHAPING, stems

# The slot that holds 1 for a part that is asked for, and -1 for one that is denied.
ASKED = 0
MIN_BERT_LIKENESS = 0.35
MIN_GROUP = 3
RIDGE = 0.7
MAX_OWN_WORDS = 4000
# The slots that each word fills.
Table = dict[str, list[int]]


def _nearest_slots(table: Table, known: Tensor, meanings: Tensor) -> list[list[int]]:
    """The slots that suit each of (W, C) meanings best, given the ``known`` meanings of the table's words."""
    own = list(table.values())
    filled = [own[row] for row in (meanings @ known.T).argmax(1).tolist()]
    if groups := [slot for slot, size in Counter(chain(*own)).items() if size >= MIN_GROUP]:
        # The nearest word is often an opposite. A ridge regression over the groups of synonyms tells those apart.
        members = torch.tensor([[slot in slots for slot in groups] for slots in own]).float()
        known = known[members.any(1)]
        members = members[members.any(1)]
        known, meanings = (functional.normalize(vectors - known.mean(0), dim=-1) for vectors in (known, meanings))
        weights = torch.linalg.solve(known @ known.T + RIDGE * torch.eye(len(known)), members - members.mean(0))
        chosen = (meanings @ known.T @ weights).argmax(1).tolist()
        filled = [[groups[g]] if set(slots) & set(groups) else slots for slots, g in zip(filled, chosen, strict=True)]
    return filled


class SlotReader:
    """Turns prompts into filled slots. A subclass says what unknown words mean.

    Args:
        category: The category as plain data.
        slots: For each part, the slots that each of its known words fills. Synonyms share some.
        width: How many slots there are.
        guessed: The same for words that training never met, as some files of format 3 hold.
    """

    # By how much a word scales the slots of the next.
    degrees: Mapping[str, float] = {}

    def __init__(self, category: dict[str, Any], slots: list[Table], width: int, guessed: list[Table] | None) -> None:
        self.category = Category.restore(category)
        self.slots = slots
        self.width = width
        self.guessed = guessed or [{} for _ in slots]
        last = max((slot for table in (*slots, *self.guessed) for own in table.values() for slot in own), default=ASKED)
        if not (len(slots) == len(self.guessed) == len(self.category.parts) and last < width <= MAX_UNITS):
            raise PartlabError(f"the lexicon's words do not fit {width} slots for each part")
        self.known = [{word: list[int]() for word in UNSHAPING} | table for table in slots]
        self.slots_of = lru_cache(maxsize=2**14)(self._slots_of)

    def guess(self, part: int, word: str) -> list[int]:
        return self.guessed[part].get(word) or self.slots[part].get(thesaurus().get(word, ""), [])

    def _slots_of(self, part: int, word: str) -> list[int]:
        table = self.known[part]
        if word in table:
            return table[word]
        # To a text encoder, "shortest" is about as near to "long" as to "short".
        return next((table[stem] for stem in stems(word) if table.get(stem)), None) or self.guess(part, word)

    def extended(self, other: SlotReader) -> Lexicon:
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
        return Lexicon(asdict(self.category), slots, self.width, graded=True)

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
        bags = torch.zeros(len(prompts), len(self.slots), self.width)
        for bag, prompt in zip(bags.numpy(), prompts, strict=True):
            for part, asked, _ in clauses(self.category, prompt):
                bag[part, ASKED] = 1 if asked else -1
            for part, words in self._clauses(prompt):
                for before, word in pairwise(["", *words]):
                    bag[part, self.slots_of(part, word)] = self.degrees.get(before, 1)
        return bags

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The bags as features, and (B, P) which parts are asked for."""
        return tokens, tokens[..., ASKED] > 0


class Lexicon(SlotReader, Network):
    """Looks every word up in its tables. It has no weights. A ``graded`` one reads "slightly" and "very"."""

    def __init__(
        self,
        category: dict[str, Any],
        slots: list[Table],
        width: int,
        guessed: list[Table] | None = None,
        graded: bool = False,
    ) -> None:
        Network.__init__(self)
        SlotReader.__init__(self, category, slots, width, guessed)
        self.degrees = DEGREES if graded else {}

    @classmethod
    def of(
        cls, category: Category, styles: Sequence[Iterable[str]], own: Sequence[Iterable[str]], width: int
    ) -> Lexicon:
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

        slots: list[Table] = []
        for index, part_groups in enumerate(groups):
            table: Table = {word: [] for word in split_words(category.name)}
            slots.append(table)
            for group in part_groups:
                for word in dict.fromkeys(group):
                    table.setdefault(word, []).append(slot(tuple(group)))
            # A word in several groups also needs a slot of its own, to say which of them it means.
            for word, filled in table.items():
                filled += [slot(word)] * (len(filled) > 1)
            for word in list(dict.fromkeys(split_words(" ".join(own[index] if own else ()))))[:MAX_OWN_WORDS]:
                table[word] = table.get(word) or [slot(word)]
        return cls(asdict(category), slots, width, graded=True)


class BertLexicon(SlotReader, TextEncoder):
    """The lexicon of formats 1 and 2. Its BERT places any word, so no table could answer as it does."""

    def __init__(
        self,
        tokenizer: str,
        category: dict[str, Any],
        slots: list[Table],
        width: int,
        size: Size = "paper",
        dims: dict[str, int] | None = None,
    ) -> None:
        TextEncoder.__init__(self, tokenizer, size, dims)
        SlotReader.__init__(self, category, slots, width, None)
        self._meanings: dict[int, Tensor] = {}

    def guess(self, part: int, word: str) -> list[int]:
        with torch.autocast(self.words.device.type, enabled=False):
            if part not in self._meanings:
                self._meanings[part] = self.meanings(list(self.known[part]))
            known = self._meanings[part]
            meaning = self.meanings([word])
            is_like = (meaning @ known.T).max() >= MIN_BERT_LIKENESS
            return _nearest_slots(self.known[part], known, meaning)[0] if is_like else []
