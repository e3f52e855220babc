"""What a network is shown and asked, given the user's options and what a cloud seems to have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from partlab.errors import PartlabError
from partlab.inference.cleaning import MIN_POINTS
from partlab.inference.growing import BASE, prior_prompt
from partlab.inference.interpretation import Request
from partlab.inference.lengths import with_leg_length
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement
from partlab.inference.records import Options, PlacedCloud
from partlab.inference.wording import Phrasebook, Wording
from partlab.nets.partflow.lexicon import SlotReader
from partlab.shapes.categories import Category

# The share of the points from which a part is not just a stump.
MIN_WHOLE_PART_SHARE = 0.1
MIN_KIND_PROBABILITY = 0.05
CHAIR_WITHOUT_BACK = ("chair", "stool", "table")
NOTHING_MISSING = "no usual part is missing, so no points were added; name one with a prompt, or replace one"


class Plan(NamedTuple):
    """How one cloud's answers are made.

    Attributes:
        placement: What the network is shown.
        parts: Those that it grows.
        prompts: One for each sample; none if nothing is lacking.
        replaced, denied: The parts that are taken out of the input, and those that must not be added.
    """

    placement: Placement
    parts: Sequence[int] = ()
    prompts: Sequence[str | None] = ()
    replaced: Sequence[int] = ()
    denied: Sequence[int] = ()


def _phrasebook(prompted: Pipeline, known: dict[str, dict[str, Any]]) -> Phrasebook:
    text = prompted.text
    tables = (text.slots, text.guessed) if isinstance(text, SlotReader) else ((), ())
    return Phrasebook(prompted.category, known, *tables)


def _cautions(wording: Wording) -> list[str]:
    changes = [f"read {word!r} as {known!r}" for word, known in wording.guesses.items()]
    if wording.left_out:
        changes.append(f"left out {', '.join(map(repr, wording.left_out))}")
    if not changes:
        return []
    understood = repr(wording.text) if wording.text else "nothing to add"
    return [
        f"the model {' and '.join(changes)}, and understood {understood}; `partlab info` lists the words that it knows"
    ]


class Planner:
    """``about`` is what the model file says of its training, with the phrases of the pipeline and of its priors."""

    def __init__(self, pipeline: Pipeline, about: Mapping[str, Any]) -> None:
        self.pipeline = pipeline
        self.part_names = pipeline.category.part_names
        phrases = {pipeline.category.name: about["phrases"]} if pipeline.completes and pipeline.text else {}
        phrases |= {name: about["priors"][name]["phrases"] for name in pipeline.priors}
        self.phrasebooks = {name: _phrasebook(self._prompted(name), known) for name, known in phrases.items()}

    def _prompted(self, kind: str | None) -> Pipeline:
        """The pipeline that reads prompts about a kind of object."""
        return self.pipeline.prior_of(kind) or self.pipeline

    def phrasebook(self, kind: str | None) -> Phrasebook | None:
        return self.phrasebooks.get(self._prompted(kind).category.name)

    def check_prompt(self, prompt: str, kind: str | None) -> None:
        """Before the kind is known, a prompt must suit one."""
        if not self.phrasebooks:
            raise PartlabError("this model takes no prompt; leave it out, or use a partflow or p2m2 model")
        suited = [name for name, book in self.phrasebooks.items() if book.read(prompt).parts]
        book = self.phrasebook(kind) if kind else self.phrasebooks[(suited or list(self.phrasebooks))[0]]
        if book is None:
            raise PartlabError(
                f"this model takes prompts for {', '.join(self.phrasebooks)}, not for {kind}; leave the prompt out, "
                "or say what it is with --category (category=)"
            )
        if kind and suited and book.category.name not in suited:
            raise PartlabError(
                f"the prompt {prompt!r} names no part of a {kind}, which this was taken for; "
                f"if it is a {suited[0]}, give --category {suited[0]} (category=)"
            )
        book.check(prompt)

    def prompted_kind(self, prompt: str, placement: Placement) -> str | None:
        """The kind that an object may well be, and whose parts the prompt names, if its likeliest kind lacks them."""

        def suits(kind: str) -> bool:
            if (book := self.phrasebook(kind)) is None or not (request := book.read(prompt)).parts:
                return False
            return set(self._labels(book, request.wanted)) <= set(self.pipeline.completer.kinds[kind])

        odds = placement.kind_odds
        if placement.kind is None or suits(placement.kind):
            return None
        odds = odds | {"chair": sum(odds.get(kind, 0) for kind in CHAIR_WITHOUT_BACK)}
        likely = [kind for kind in self.phrasebooks if odds.get(kind, 0) > MIN_KIND_PROBABILITY and suits(kind)]
        return max(likely, key=odds.__getitem__, default=None)

    def find_part(self, name: str, kind: str | None) -> int:
        """A table's base is its legs, and a lamp's is not."""
        if kind is None:
            return self.pipeline.category.find_part(name)
        own = self.pipeline.completer.kinds[kind]
        return own[Category(kind, tuple(self.pipeline.category.parts[part] for part in own)).find_part(name)]

    def _labels(self, book: Phrasebook, parts: Iterable[int]) -> list[int]:
        """The model's own numbers for a phrasebook's parts."""
        return [self.part_names.index(book.category.part_names[part]) for part in parts]

    def plan(self, placed_cloud: PlacedCloud, options: Options) -> Plan:
        placement = placed_cloud.placement
        book = self.phrasebook(placement.kind)
        replaced = [self.find_part(name, placement.kind) for name in options.replace]
        request = Request()
        if options.prompt is not None:
            self.check_prompt(options.prompt, placement.kind)
            assert book is not None
            request = book.read(options.prompt)
            replaced += self._labels(book, request.removed)
        remains = ~np.isin(placed_cloud.sample_labels, replaced)
        if remains.sum() < MIN_POINTS:
            placed_cloud.cautions.append("nothing would be left without the replaced parts, so no points were added")
            return Plan(placement)
        placement = replace(placement, points=placement.points[remains], labels=placed_cloud.sample_labels[remains])
        plan = Plan(placement, range(len(self.part_names)), [None] * options.samples, replaced)
        plan = plan if book is None else self._worded(plan, book, request, placed_cloud, options)
        if self.pipeline.recognises and options.samples > 1 and not any(plan.prompts):
            placed_cloud.cautions.append("the scan leaves no part to the imagination, so its samples hardly differ")
        return plan

    def _worded(
        self, plan: Plan, book: Phrasebook, request: Request, placed_cloud: PlacedCloud, options: Options
    ) -> Plan:
        prompted = self._prompted(plan.placement.kind)
        names = book.category.part_names
        labels = self._labels(book, range(len(names)))
        shares = [float((placed_cloud.sample_labels == label).mean()) for label in labels]
        replaced = [labels.index(label) for label in plan.replaced]
        if prompted is not self.pipeline and BASE in names and names.index(BASE) in request.wanted:
            legs = request.parts[names.index(BASE)]
            placement, legs.traits = with_leg_length(plan.placement, legs.traits, self.part_names, options.unit)
            plan = plan._replace(placement=placement)
        if prompted.completer.chooses_parts:
            asked = [part for part in dict.fromkeys([*request.wanted, *replaced]) if part not in request.denied]
            wording = book.word(options.prompt or "", request, asked, request.denied)
            # Of the parts that a caption names, only this one is sure to be grown.
            parts = sorted(asked, key=lambda part: shares[part] * (part not in replaced))[:1]
        else:
            asked = parts = book.parts_to_grow(request, shares, replaced)
            wording = book.word(options.prompt or "", request, parts)
        placed_cloud.cautions += _cautions(wording)
        if not parts and not prompted.completer.chooses_parts:
            placed_cloud.cautions.append(NOTHING_MISSING)
            return Plan(plan.placement, replaced=plan.replaced)
        if present := [names[part] for part in parts if part not in replaced and shares[part] > MIN_WHOLE_PART_SHARE]:
            placed_cloud.cautions.append(
                f"it seems to have its {present[0]} already; to swap it, replace it (--replace {present[0]})"
            )
        if prompted is not self.pipeline:
            plan = plan._replace(denied=self._labels(book, request.denied))
            return self._for_prior(plan, book, wording.text, asked, options.samples)
        if prompted.completer.varies:
            return plan._replace(parts=parts, prompts=[wording.text] * options.samples)
        return plan._replace(parts=parts, prompts=book.variations(wording.text, parts, options.samples, options.seed))

    def _for_prior(self, plan: Plan, book: Phrasebook, text: str, asked: Sequence[int], samples: int) -> Plan:
        placement = plan.placement
        assert placement.kind is not None
        if not set(self._labels(book, asked)) <= set(self.pipeline.completer.kinds[placement.kind]):
            # A stool that is given a back is a chair.
            placement = replace(placement, kind=book.category.name)
        prompt = prior_prompt(self.pipeline, placement, text) or None
        return plan._replace(placement=placement, prompts=[prompt] * samples)
