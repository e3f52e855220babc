"""What a network is shown and asked, given the user's options and what a cloud seems to have."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from partlab.errors import PartlabError
from partlab.inference.cleaning import MIN_POINTS
from partlab.inference.growing import prior_prompt
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement
from partlab.inference.records import Options, PlacedCloud
from partlab.inference.wording import Phrasebook
from partlab.shapes.categories import Category
from partlab.shapes.prompts import clauses

# The share of the points from which a part is not just a stump.
MIN_WHOLE_PART_SHARE = 0.1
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


class Planner:
    """``about`` is what the model file says of its training, with the phrases of the pipeline and of its priors."""

    def __init__(self, pipeline: Pipeline, about: Mapping[str, Any]) -> None:
        self.pipeline = pipeline
        self.part_names = pipeline.category.part_names
        completes = pipeline.network is not None and pipeline.network.completes
        phrases = {pipeline.category.name: about["phrases"]} if completes and pipeline.text else {}
        phrases |= {name: about["priors"][name]["phrases"] for name in pipeline.priors}
        self.phrasebooks = {name: Phrasebook(self._prompted(name).category, known) for name, known in phrases.items()}

    def _prompted(self, kind: str | None) -> Pipeline:
        """The pipeline that reads prompts about a kind of object."""
        return self.pipeline.prior_of(kind) or self.pipeline

    def phrasebook(self, kind: str | None) -> Phrasebook | None:
        return self.phrasebooks.get(self._prompted(kind).category.name)

    def check_prompt(self, prompt: str, kind: str | None) -> None:
        """Before the kind is known, a prompt must suit one."""
        if not self.phrasebooks:
            raise PartlabError("this model takes no prompt; leave it out, or use a partflow or p2m2 model")
        books = [self.phrasebook(kind)] if kind else list(self.phrasebooks.values())
        book = next((book for book in books if book and clauses(book.category, prompt)), books[0])
        if book is None:
            raise PartlabError(
                f"this model takes prompts for {', '.join(self.phrasebooks)}, not for {kind}; leave the prompt out, "
                "or say what it is with --category (category=)"
            )
        book.check(prompt, denials=self._prompted(book.category.name).completer.chooses_parts)

    def find_part(self, name: str, kind: str | None) -> int:
        """A table's base is its legs, and a lamp's is not."""
        if kind is None:
            return self.pipeline.category.find_part(name)
        own = self.pipeline.completer.kinds[kind]
        return own[Category(kind, tuple(self.pipeline.category.parts[part] for part in own)).find_part(name)]

    def plan(self, placed_cloud: PlacedCloud, options: Options) -> Plan:
        placement = placed_cloud.placement
        if options.prompt is not None:
            self.check_prompt(options.prompt, placement.kind)
        replaced = [self.find_part(name, placement.kind) for name in options.replace]
        remains = ~np.isin(placed_cloud.sample_labels, replaced)
        if remains.sum() < MIN_POINTS:
            placed_cloud.cautions.append("nothing would be left without the replaced parts, so no points were added")
            return Plan(placement)
        placement = replace(placement, points=placement.points[remains], labels=placed_cloud.sample_labels[remains])
        plan = Plan(placement, range(len(self.part_names)), [None] * options.samples, replaced)
        book = self.phrasebook(placement.kind)
        plan = plan if book is None else self._worded(plan, book, placed_cloud, options)
        if self.pipeline.recognises and options.samples > 1 and not any(plan.prompts):
            placed_cloud.cautions.append("the scan leaves no part to the imagination, so its samples hardly differ")
        return plan

    def _worded(self, plan: Plan, book: Phrasebook, placed_cloud: PlacedCloud, options: Options) -> Plan:
        prompted = self._prompted(plan.placement.kind)
        names = book.category.part_names
        # The model's own number for each part that the phrasebook has.
        labels = [self.part_names.index(name) for name in names]
        shares = [float((placed_cloud.sample_labels == label).mean()) for label in labels]
        replaced = [labels.index(label) for label in plan.replaced]
        if prompted.completer.chooses_parts:
            text, parts = book.as_typed(options.prompt, shares, replaced)
        else:
            text, parts = book.request(options.prompt, shares, replaced)
            if not parts:
                placed_cloud.cautions.append(NOTHING_MISSING)
                return Plan(plan.placement)
        assert prompted.text is not None
        if guesses := [f"{word!r} as {known!r}" for word, known in prompted.text.guesses(text).items()]:
            placed_cloud.cautions.append(
                f"the model read {', '.join(guesses)}; `partlab info` lists the words that it knows"
            )
        if present := [names[part] for part in parts if part not in replaced and shares[part] > MIN_WHOLE_PART_SHARE]:
            placed_cloud.cautions.append(
                f"it seems to have its {present[0]} already; to swap it, replace it (--replace {present[0]})"
            )
        if prompted is not self.pipeline:
            return self._for_prior(plan, book, text, labels, options.samples)
        if prompted.completer.varies:
            return plan._replace(parts=parts, prompts=[text] * options.samples)
        return plan._replace(parts=parts, prompts=book.variations(text, parts, options.samples, options.seed))

    def _for_prior(self, plan: Plan, book: Phrasebook, text: str, labels: Sequence[int], samples: int) -> Plan:
        placement = plan.placement
        assert placement.kind is not None
        if not {labels[part] for part in book.named(text)} <= set(self.pipeline.completer.kinds[placement.kind]):
            # A stool that is given a back is a chair.
            placement = replace(placement, kind=book.category.name)
        denied = [labels[part] for part, asked, _ in clauses(book.category, text) if not asked]
        prompt = prior_prompt(self.pipeline, placement, text) or None
        return plan._replace(placement=placement, prompts=[prompt] * samples, denied=denied)
