"""What all networks share: sizes, and the types that completion networks take and give."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, ClassVar, Literal, get_args

import numpy as np
import torch
from torch import Tensor, nn

from partlab.errors import PartlabError

Size = Literal["smoke", "small", "paper"]
SizeTable = dict[str, tuple[int, int, int]]
MAX_LAYERS = 64
MAX_UNITS = 2**18
MIN_OUTPUT = 128


class Network(nn.Module):
    """A module that can be rebuilt from ``arguments``, whatever its size presets later become."""

    SIZES: ClassVar[SizeTable]

    def __init__(self, size: Size, dims: dict[str, int] | None, **options: Any) -> None:
        super().__init__()
        chosen = {name: values[get_args(Size).index(size)] for name, values in self.SIZES.items()}
        for name, value in (dims or {}).items():
            if name not in chosen:
                raise PartlabError(f"{type(self).__name__} has no dimension {name!r}; it has {', '.join(chosen)}")
            most = MAX_LAYERS if name.endswith("layers") else MAX_UNITS
            if not 0 <= value <= most:
                raise PartlabError(f"dims.{name} must be between 0 and {most}, not {value}")
            chosen[name] = value
        self.dims = SimpleNamespace(**chosen)
        self.arguments = {"dims": chosen, **options}


@dataclass
class Observation:
    """A network's input.

    Attributes:
        points: (B, N, 3), normalised.
        labels: (B, N) part of each point, or -1 where it is unsure; for networks that read parts.
        words: (B, T, C) encoded prompts; for networks that read text.
        word_mask: (B, T), false on padding.
        shares: (B, P) true share of the surface in each part, which training gives in place of the guess.
        answers: (B,) which of its answers a network that varies should give, 0 being the default. None in training.
        seeds: What each of those answers is drawn from.
        count: How many points are wanted of a network that can give any number.
        hedge: Asks PartFlow to blur over the likely answers, and not to give one of them.
    """

    points: Tensor
    labels: Tensor | None = None
    words: Tensor | None = None
    word_mask: Tensor | None = None
    shares: Tensor | None = None
    answers: Tensor | None = None
    seeds: list[int] = field(default_factory=list)
    count: int = 2048
    hedge: bool = False

    def noise(self, *shape: int) -> Tensor:
        """(B, *shape) normal noise: fresh in training, else a function of each row's seed and answer alone."""
        if self.answers is None:
            return torch.randn(len(self.points), *shape, device=self.points.device)
        pairs = zip(self.seeds, self.answers.tolist(), strict=True)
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
        lacking: (B, P) the parts that the points add to, if the network works out what its input lacks.
    """

    points: Tensor
    coarser: list[Tensor] = field(default_factory=list)
    labels: Tensor | None = None
    parts: PartPrediction | None = None
    penalty: Tensor | None = None
    lacking: Tensor | None = None


class CompletionNetwork(Network):
    """Maps an :class:`Observation` of ``dims.input_points`` points to a :class:`Prediction`."""

    reads_text: ClassVar[bool] = False
    reads_parts: ClassVar[bool] = False
    # Whether one input and prompt have several answers.
    varies: ClassVar[bool] = False
    # Whether it works out what its input lacks, and gives only that, in any number of points.
    chooses_parts: ClassVar[bool] = False


def check_multiple(output_points: int, factor: int) -> None:
    if output_points % factor or not MIN_OUTPUT <= output_points <= MAX_UNITS:
        raise PartlabError(
            f"output_points must be a multiple of {factor} from {MIN_OUTPUT} to {MAX_UNITS}, not {output_points}"
        )
