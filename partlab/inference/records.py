"""What goes into a completion, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from partlab.inference.placement import Placement


@dataclass
class Completion:
    """One answer, in the input's units, position and heading.

    Attributes:
        points: (M, 3) float64: every input point, then the new ones.
        generated: (M,) true for the new points.
        labels: (M,) indices into ``Model.part_names``; -1 for floor and stray points.
        kept: (N,) which input points are in ``points``: all, unless a part was replaced.
        prompt: What the network was asked, if it takes a prompt.
        up: The up axis, as given or found.
        front: (3,) the direction that the object faces.
        category: What the object was taken for.
        confidence: (M,) how likely each point is to lie on the object, and 1 for the input's; None if the model
            cannot tell.
    """

    points: np.ndarray
    generated: np.ndarray
    labels: np.ndarray
    kept: np.ndarray
    prompt: str | None
    up: str
    front: np.ndarray
    category: str = ""
    confidence: np.ndarray | None = None


@dataclass
class Options:
    """The arguments of :meth:`Model.complete` besides the points."""

    prompt: str | None = None
    up: str = "auto"
    front: str = "auto"
    samples: int = 1
    seed: int = 0
    replace: Sequence[str] = ()
    new_points: int | None = None
    dataset_frame: bool = False
    hedge: bool = False
    category: str | None = None


@dataclass
class PlacedCloud:
    """A cloud that has been placed and segmented. ``cautions`` are reasons not to trust what follows."""

    cloud: np.ndarray
    placement: Placement
    sample_labels: np.ndarray
    labels: np.ndarray
    cautions: list[str] = field(default_factory=list)
