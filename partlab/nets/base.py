"""What all networks share: sizes, and the types that completion networks take and give."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from inspect import Parameter, signature
from types import SimpleNamespace
from typing import Any, ClassVar, Literal, NamedTuple, Self, get_args

import numpy as np
import torch
from torch import Tensor, nn

from partlab.errors import PartlabError

Size = Literal["smoke", "small", "paper"]
SizeTable = dict[str, tuple[int, int, int]]
Minimums = dict[str, tuple[int | str, ...]]
MAX_LAYERS = 64
MAX_UNITS = 2**18
MIN_OUTPUT_POINTS = 128
DEFAULT_OUTPUT_POINTS = 1024


class Network(nn.Module):
    """A module that a model file can rebuild from its constructor's arguments, which must be plain data.

    Attributes:
        SIZES: Each dimension at the smoke, small and paper size.
        MINIMUMS: For a dimension, the numbers and other dimensions that it may not be below. By default 1.
        MULTIPLE_OF: For a dimension, the other one that must divide it.
        SAMPLER_ARGUMENTS: The arguments that change answers but not training, so a test may set them freely.
        LARGE_SIZES: Those at which it answers faster in bf16.
        dims: The dimensions that were chosen.
    """

    SIZES: ClassVar[SizeTable] = {}
    MINIMUMS: ClassVar[Minimums] = {}
    MULTIPLE_OF: ClassVar[dict[str, str]] = {}
    SAMPLER_ARGUMENTS: ClassVar[tuple[str, ...]] = ()
    LARGE_SIZES: ClassVar[tuple[str, ...]] = ("paper",)
    completes: ClassVar[bool] = False
    _given: dict[str, Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        network = super().__new__(cls)
        constructor = signature(cls.__init__)
        bound = constructor.bind_partial(network, *args, **kwargs)
        bound.apply_defaults()
        given: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[1:]:
            kind = constructor.parameters[name].kind
            if kind is Parameter.VAR_KEYWORD:
                given |= {"dims": None, **value}
            elif kind is not Parameter.VAR_POSITIONAL:
                given[name] = value
        network.__dict__["_given"] = given
        return network

    def __init__(self, size: Size = "paper", dims: dict[str, int] | None = None, **chosen: Any) -> None:
        """``chosen`` holds the values that a subclass settled on for arguments that it was given as None."""
        super().__init__()
        self.size = size
        self.dims = SimpleNamespace(**self._choose_dims(size, dims or {}))
        self._given |= {name: value for name, value in chosen.items() if self._given.get(name, 0) is None}

    @property
    def arguments(self) -> dict[str, Any]:
        """What builds this network again, whatever its sizes and defaults later become."""
        return self._given | ({"dims": dict(vars(self.dims))} if "dims" in self._given else {})

    @property
    def sampler_settings(self) -> dict[str, Any]:
        return {name: self.arguments.get(name) for name in self.SAMPLER_ARGUMENTS}

    def dims_for(self, other: type[Network]) -> dict[str, int]:
        """Those of its dimensions that another kind of network has too."""
        return {name: value for name, value in vars(self.dims).items() if name in other.SIZES}

    @classmethod
    def _choose_dims(cls, size: Size, overrides: dict[str, int]) -> dict[str, int]:
        dims = {name: values[get_args(Size).index(size)] for name, values in cls.SIZES.items()}
        if unknown := sorted(overrides.keys() - dims.keys()):
            raise PartlabError(f"{cls.__name__} has no dimension {unknown[0]!r}; it has {', '.join(dims)}")
        dims |= overrides
        for name, value in dims.items():
            counts_layers = name.endswith("layers")
            if value > (limit := MAX_LAYERS if counts_layers else MAX_UNITS):
                raise PartlabError(f"dims.{name} must be at most {limit}, not {value}")
            for bound in cls.MINIMUMS.get(name, (0 if counts_layers or 0 in cls.SIZES[name] else 1,)):
                minimum = dims[bound] if isinstance(bound, str) else bound
                if value < minimum:
                    named = f"dims.{bound} ({minimum})" if isinstance(bound, str) else minimum
                    raise PartlabError(f"dims.{name} of {cls.__name__} must be at least {named}, not {value}")
        for name, divisor in cls.MULTIPLE_OF.items():
            if dims[name] % dims[divisor]:
                raise PartlabError(
                    f"dims.{name} ({dims[name]}) of {cls.__name__} must be a multiple of dims.{divisor} "
                    f"({dims[divisor]}); change one of them"
                )
        return dims


@dataclass
class Observation:
    """A network's input.

    Attributes:
        points: (B, N, 3), normalised.
        labels: (B, N) part of each point, or -1 where it is unsure; for networks that read parts.
        words: (B, T, C) encoded prompts; for networks that read text.
        word_mask: (B, T), false on padding.
        shares: (B, P) true share of the surface in each part, which training gives in place of the guess.
        samples: (B,) which of its answers a network that varies should give, 0 being the default. None in training.
        seeds: What each of those answers is drawn from.
        count: How many points are wanted of a network that can give any number.
        hedge: Asks a network that ``hedges`` to blur over the likely answers, and not to give one of them.
        kinds: What each object is, for a network that ``recognises`` objects.
        proposal: (B, M, 3) points that a prior proposes for parts that are wholly unseen, for such a network.
        floor: (B,) the height of the floor, for such a network; NaN where it is not known.
    """

    points: Tensor
    labels: Tensor | None = None
    words: Tensor | None = None
    word_mask: Tensor | None = None
    shares: Tensor | None = None
    samples: Tensor | None = None
    seeds: list[int] = field(default_factory=list)
    count: int = 2048
    hedge: bool = False
    kinds: list[str] = field(default_factory=list)
    proposal: Tensor | None = None
    floor: Tensor | None = None

    def noise(self, *shape: int) -> Tensor:
        """(B, *shape) normal noise: fresh in training, else a function of each row's seed and sample alone."""
        if self.samples is None:
            return torch.randn(len(self.points), *shape, device=self.points.device)
        pairs = zip(self.seeds, self.samples.tolist(), strict=True)
        rows = [np.random.default_rng(pair).standard_normal(shape, np.float32) for pair in pairs]
        return torch.from_numpy(np.stack(rows)).to(self.points.device)


@dataclass
class PartPrediction:
    """Per part: (B, P, n, 3) clouds from coarse to dense, (B, P, C) features, (B, P) logits and a (B, P) mask."""

    clouds: list[Tensor]
    features: Tensor
    existence: Tensor
    share: Tensor
    visible: Tensor


@dataclass
class Prediction:
    """(B, M, 3) new points, the coarser clouds on the way to them, and (B, M) labels if the network has them.

    Attributes:
        penalty: A term that the network adds to its loss.
        own_terms: Gives further terms, from the (B, N, 3) true answers in the network's frame.
        lacking: (B, P) the parts that the points add to, if the network works out what its input lacks.
        absent: (B, P) the parts of which such a network finds next to nothing in its input.
        kept: (B, M) which of the points count, if the network decides how many to add.
        confidence: (B, M) how likely each point is to lie on the object.
    """

    points: Tensor
    coarser: list[Tensor] = field(default_factory=list)
    labels: Tensor | None = None
    parts: PartPrediction | None = None
    penalty: Tensor | None = None
    lacking: Tensor | None = None
    absent: Tensor | None = None
    kept: Tensor | None = None
    confidence: Tensor | None = None
    own_terms: Callable[[Tensor], dict[str, Tensor]] | None = None

    def rows(self, index: int) -> Tensor:
        """(M,) which points of one cloud are its answer."""
        kept = torch.ones_like(self.points[index, :, 0], dtype=torch.bool) if self.kept is None else self.kept[index]
        return kept if self.lacking is None else kept & self.lacking[index].any()


class Recognition(NamedTuple):
    """What a network makes of (B, N, 3) points.

    Attributes:
        heading: (B,) the angle by which each object is turned from facing +z.
        kinds, kind_odds: What each is, and the (B, K) probabilities of the network's kinds.
        labels: (B, N) parts.
        hidden_base: (B,) the probability that the object goes on below its points.
    """

    heading: Tensor
    kinds: list[str]
    kind_odds: Tensor
    labels: Tensor
    hidden_base: Tensor


class CompletionNetwork(Network):
    """Maps an :class:`Observation` of ``dims.input_points`` points to a :class:`Prediction`.

    Attributes:
        CLOUDS_AT_ONCE: The most that inference gives it in one batch. Further batches may run in other threads.
        reads_text, reads_parts: Whether the observation must hold words, and part labels.
        varies: Whether one input and prompt have several answers.
        chooses_parts: Whether it works out what its input lacks, and gives only that, in any number of points.
        hedges: Whether it also has a blurred answer that minimises the expected error.
        recognises: Whether it finds an object's heading, kind and parts itself, in :meth:`recognise`.
        kinds: The kinds that it then tells apart, and the parts of each.
    """

    CLOUDS_AT_ONCE: ClassVar[int] = 64
    completes = True
    reads_text: ClassVar[bool] = False
    reads_parts: ClassVar[bool] = False
    varies: ClassVar[bool] = False
    chooses_parts: ClassVar[bool] = False
    hedges: ClassVar[bool] = False
    recognises: ClassVar[bool] = False
    kinds: dict[str, list[int]]

    def __init__(self, size: Size = "paper", dims: dict[str, int] | None = None, **chosen: Any) -> None:
        super().__init__(size, dims, **chosen)
        if "input_points" not in self.SIZES:
            raise PartlabError(f"{type(self).__name__}.SIZES must hold input_points, as in (128, 1024, 2048)")

    def memorise(self, examples: Iterable[tuple[Observation, Tensor]]) -> None:
        """Before each validation, is offered endless batches of training inputs with their true answers."""

    def recognise(self, points: Tensor, find_heading: bool, kind: str | None = None) -> Recognition:
        """Of normalised points that stand upright. ``kind`` says what they are."""
        raise NotImplementedError

    def up_scores(self, points: Tensor, directions: Tensor) -> Tensor:
        """(B, D) log likelihoods that each of (D, 3) directions is up, for a network that ``recognises``."""
        raise NotImplementedError

    def pose_error(self, points: Tensor, closely: bool = False) -> Tensor:
        """(B, 3, 3) the rotations that took about upright clouds off their pose; ``closely``, nearly level ones."""
        raise NotImplementedError

    def swap_part(self, seen: Observation, part: int) -> Prediction:
        """Complete two inputs, the first with one part's feature taken from the second."""
        raise PartlabError(f"{type(self).__name__} has no part features to swap; use a PPCC model")


def checked_output_points(output_points: int | None, factor: int = 1) -> int:
    count = DEFAULT_OUTPUT_POINTS if output_points is None else output_points
    if count % factor or not MIN_OUTPUT_POINTS <= count <= MAX_UNITS:
        raise PartlabError(
            f"output_points must be a multiple of {factor} from {MIN_OUTPUT_POINTS} to {MAX_UNITS}, not {count}"
        )
    return count
