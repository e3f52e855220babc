"""The networks that travel together, and the one path from posed points to a prediction."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from typing import Any, Literal

import torch
from torch import Tensor, nn

from partlab.inference.kinds import NetworkClasses, build_network, kind_of
from partlab.nets import CompletionNetwork, Lexicon, Network, Observation, Prediction, Segmenter, TextEncoder
from partlab.nets.segmenter import confident_labels
from partlab.shapes.categories import Category
from partlab.shapes.frames import Frame
from partlab.shapes.sampling import subsample

FrameName = Literal["input", "dataset"]
ROLES = ("network", "text", "segmenter")
PRIOR_CATEGORIES = {"stool": "chair"}


class Pipeline(nn.Module):
    """A stage's network, with the text encoder and segmenter that it relies on.

    Attributes:
        frame: ``input`` normalises each cloud by its own points; ``dataset`` takes it as it is.
        sample_points: How many points stand for a cloud.
        dropped_share: The share of least certain labels that a part-aware network does not see.
        up, front: The axes that an input is taken to have where there is no segmenter to find them.
        priors: By category, the prompt-guided pipelines that propose wholly unseen parts to the network.
    """

    def __init__(
        self,
        category: Category,
        frame: FrameName = "input",
        sample_points: int = 2048,
        dropped_share: float = 0.0,
        up: str = "y",
        front: str = "+z",
    ) -> None:
        super().__init__()
        self.category = category
        self.frame = frame
        self.sample_points = sample_points
        self.dropped_share = dropped_share
        self.up = up
        self.front = front
        self.network: Network | None = None
        self.text: TextEncoder | Lexicon | None = None
        self.segmenter: Segmenter | None = None
        self.priors = nn.ModuleDict()

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    @property
    def completer(self) -> CompletionNetwork:
        assert isinstance(self.network, CompletionNetwork)
        return self.network

    @property
    def completes(self) -> bool:
        return self.network is not None and self.network.completes

    @property
    def recognises(self) -> bool:
        return self.completes and self.completer.recognises

    def prior_of(self, kind: str | None) -> Pipeline | None:
        priors: dict[str, Any] = dict(self.priors.items())
        return priors.get(PRIOR_CATEGORIES.get(kind or "", kind or ""))

    def networks(self) -> dict[str, Network]:
        return {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}

    def blueprint(self) -> dict[str, Any]:
        """Plain data from which :meth:`build` makes a pipeline that this one's weights fit."""
        settings = ("frame", "sample_points", "dropped_share", "up", "front")
        return {
            "category": asdict(self.category),
            "settings": {name: getattr(self, name) for name in settings},
            "modules": {
                role: {"kind": kind_of(type(network)), "arguments": network.arguments}
                for role, network in self.networks().items()
            },
            "priors": {name: prior.blueprint() for name, prior in self.priors.items() if isinstance(prior, Pipeline)},
        }

    @classmethod
    def _unfilled(cls, blueprint: dict[str, Any], networks: NetworkClasses) -> Pipeline:
        pipeline = cls(Category.restore(blueprint["category"]), **blueprint["settings"])
        for role in ROLES:
            if module := blueprint["modules"].get(role):
                setattr(pipeline, role, build_network(module["kind"], module["arguments"], networks))
        pipeline.priors.update({name: cls._unfilled(b, networks) for name, b in blueprint.get("priors", {}).items()})
        return pipeline

    @classmethod
    def build(cls, blueprint: dict[str, Any], weights: dict[str, Tensor], networks: NetworkClasses = ()) -> Pipeline:
        """``networks`` are the caller's own classes, which the blueprint may name."""
        pipeline = cls._unfilled(blueprint, networks)
        pipeline.load_state_dict(weights, assign=True)
        return pipeline

    def frame_of(self, points: Tensor) -> Frame:
        return Frame.of(points) if self.frame == "input" else Frame.unchanged(points)

    def decompose(self, points: Tensor) -> Tensor:
        """The (B, N) labels that a part-aware network is given for posed clouds."""
        assert self.segmenter is not None
        with torch.no_grad():
            return confident_labels(self.segmenter.label(points), self.dropped_share)

    def observe(
        self, points: Tensor, tokens: Tensor | None = None, labels: Tensor | None = None
    ) -> tuple[Observation, Frame]:
        """What the network sees of shuffled, posed (B, N, 3) clouds, and the frame that it sees them in."""
        frame = self.frame_of(points)
        count = self.completer.dims.input_points
        seen = Observation(frame.enter(subsample(points, count)))
        if self.completer.reads_parts:
            seen.labels = self.decompose(seen.points) if labels is None else subsample(labels, count)
        if self.text is not None and tokens is not None:
            seen.words, seen.word_mask = self.text(tokens.to(points.device))
        return seen, frame

    def forward(
        self,
        points: Tensor,
        prompts: Sequence[str] = (),
        samples: Sequence[int] = (),
        seeds: Sequence[int] = (),
        count: int = Observation.count,
        hedge: bool = False,
        kinds: Sequence[str] = (),
        proposal: Tensor | None = None,
        floor: Tensor | None = None,
    ) -> Prediction:
        """New points for posed clouds, in those clouds' coordinates. See :class:`Observation` for the rest."""
        tokens = None if self.text is None else self.text.tokenise(prompts or [""] * len(points))
        seen, frame = self.observe(points, tokens)
        seen.samples = torch.tensor(samples or [0] * len(points), device=points.device)
        seen.seeds = list(seeds or [0] * len(points))
        seen.count = count
        seen.hedge = hedge
        seen.kinds = list(kinds)
        seen.proposal = None if proposal is None else frame.enter(proposal)
        seen.floor = None if floor is None else (floor - frame.centre[:, 0, 1]) / frame.scale[:, 0, 0]
        prediction = self.completer(seen)
        return replace(prediction, points=frame.leave(prediction.points), coarser=[], parts=None)
