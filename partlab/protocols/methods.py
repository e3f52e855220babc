"""A completion method as a benchmark sees it: a function from inputs and prompts to clouds."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from partlab import ops
from partlab.errors import PartlabError
from partlab.inference.growing import Order, grow
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement, distinct_sample, place, samples
from partlab.metrics.unseen import COPY_DISTANCE
from partlab.protocols.base import Case, as_batch


class Request(NamedTuple):
    """Sample 0 is the default answer; the others are drawn from ``seed``."""

    case: Case
    prompt: str = ""
    sample: int = 0
    seed: int = 0


class Answer(NamedTuple):
    """(N, 3) points in the frame of the input, and their parts if the method has any."""

    points: np.ndarray
    labels: np.ndarray | int = 0


def _without_copies(answer: Answer, given: np.ndarray) -> Answer:
    new = ops.nearest_distances(as_batch([answer.points]), as_batch([given]))[0].numpy() > COPY_DISTANCE
    return Answer(answer.points[new], answer.labels if isinstance(answer.labels, int) else answer.labels[new])


class Method:
    """Subclasses implement :meth:`answer`.

    Attributes:
        takes_prompts: Whether it can be asked in other words than a case's own.
        takes_new_inputs: Whether it can be given other inputs than the cases' own.
        sample_count: How many answers it has for a request; None for any number.
        hedges: Whether it also has an answer that blurs over the likely ones.
    """

    takes_prompts = False
    takes_new_inputs = True
    sample_count: int | None = 1
    hedges = False

    def answer(self, requests: Sequence[Request], count: int, hedge: bool) -> list[Answer]:
        """``count`` points are scored, whatever number it gives. It may give none."""
        raise NotImplementedError

    def mirrored(self, case: Case) -> np.ndarray | None:
        """The input's mirror image, if the method finds which way it faces."""
        return None

    def __call__(
        self, requests: Sequence[Request], count: int, hedge: bool = False, new_only: bool = False
    ) -> list[Answer]:
        """The answers as scored: one that adds nothing is the input. ``new_only`` drops copies of its points."""
        answers = []
        for request, answer in zip(requests, self.answer(requests, count, hedge), strict=True):
            if not np.isfinite(answer.points).all():
                raise PartlabError(
                    f"the answer to {request.case.name} is not finite, and leaving it out would flatter the means; "
                    "mend the method, or if it diverged, train it at a lower rate"
                )
            scored = _without_copies(answer, request.case.input) if new_only and len(answer.points) else answer
            answers.append(scored if len(scored.points) else Answer(request.case.input))
        return answers


def place_cases(pipeline: Pipeline, cases: Sequence[Case]) -> list[Placement]:
    return [
        placement
        for axes, group in groupby(cases, lambda case: (case.up, case.front))
        for placement in place(pipeline, [distinct_sample(case.input) for case in group], *axes)
    ]


class PipelineMethod(Method):
    """A model of partlab's. Inputs are placed by the code of `complete`, so a user's file gives what is scored."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.takes_prompts = pipeline.completer.reads_text
        self.sample_count = None if pipeline.completer.varies else 1
        self.hedges = pipeline.completer.hedges
        # By the identity of the case, which is kept so that no other takes its place.
        self._placed: dict[int, tuple[Case, Placement]] = {}

    def _placements(self, cases: Sequence[Case]) -> list[Placement]:
        new = list({id(case): case for case in cases if id(case) not in self._placed}.values())
        for case, placement in zip(new, place_cases(self.pipeline, new), strict=True):
            self._placed[id(case)] = case, placement
        return [self._placed[id(case)][1] for case in cases]

    def answer(self, requests: Sequence[Request], count: int, hedge: bool) -> list[Answer]:
        placements = self._placements([request.case for request in requests])
        orders = [
            Order(placement, samples(self.pipeline, [placement])[0], request.prompt, request.sample, request.seed)
            for placement, request in zip(placements, requests, strict=True)
        ]
        return [
            Answer(placement.leave(new.points), 0 if new.labels is None else new.labels)
            for placement, new in zip(placements, grow(self.pipeline, orders, count, hedge), strict=True)
        ]

    def mirrored(self, case: Case) -> np.ndarray:
        [placement] = self._placements([case])
        image = placement.points.copy()
        image[:, 0] = image[:, 0].min() + image[:, 0].max() - image[:, 0]
        return placement.leave(image)
