"""Which way is up, anywhere on the sphere, for a network that recognises objects."""

from math import acos, cos, degrees, radians
from typing import NamedTuple

import numpy as np
import torch

from partlab.inference.pipeline import Pipeline
from partlab.shapes.frames import axis_name, axis_vector, even_directions, orientation
from partlab.shapes.sampling import choose_rows

# How often files have each axis up. The rest are in a camera's frame, and may have any direction.
AXIS_PRIORS = {"y": 0.36, "z": 0.36, "-y": 0.05, "-z": 0.01, "x": 0.01, "-x": 0.01}
TILTED_PRIOR = 0.2
PLANE_PRIOR = 0.2
SAME_AXIS = cos(radians(2))
SEARCHED_DIRECTIONS = 600
# Up to these degrees of tilt, a file is taken to be level. With y or z up it is more likely that the object leans.
MAX_LEVEL_TILTS = {"y": 20, "z": 20}
MAX_LEVEL_TILT = 7
LEVELLING_ROUNDS = 3
SAME_DIRECTION = cos(radians(35))


class UpGuess(NamedTuple):
    """An axis or a vector as ``--up`` takes it, and its probability."""

    up: str
    probability: float


def _sample(pipeline: Pipeline, points: np.ndarray) -> torch.Tensor:
    cloud = torch.from_numpy(points[choose_rows(len(points), pipeline.sample_points)])[None]
    return pipeline.frame_of(cloud).enter(cloud).to(pipeline.device, torch.float32)


def nearest_axis(direction: np.ndarray) -> str:
    """The axis that a floor's normal is, but for noise; or else that normal."""
    return next((name for name in AXIS_PRIORS if direction @ axis_vector(name, "up") > SAME_AXIS), axis_name(direction))


def guess_up(pipeline: Pipeline, points: np.ndarray, plane: np.ndarray | None = None) -> UpGuess:
    """The likeliest up direction of an object's (N, 3) points, with the probability of those around it.

    ``plane`` is the normal of a large plane beside them, which is level whether it is a floor or a table's top.
    """
    priors = dict(AXIS_PRIORS)
    for name in () if plane is None else (nearest_axis(plane), nearest_axis(-plane)):
        priors[name] = priors.get(name, 0) + PLANE_PRIOR
    axes = np.stack([axis_vector(name, "up") for name in priors])
    searched = even_directions(SEARCHED_DIRECTIONS, torch.device("cpu")).double().numpy()
    cloud = _sample(pipeline, points)
    directions = np.concatenate([axes, searched])
    likelihoods = pipeline.completer.up_scores(cloud, cloud.new_tensor(directions))[0].softmax(0).cpu().numpy()
    masses = likelihoods * np.r_[list(priors.values()), np.full(len(searched), TILTED_PRIOR / len(searched))]
    masses = masses / masses.sum()
    near = directions @ directions.T > SAME_DIRECTION
    group = near[(near @ masses).argmax()]
    best = (masses * group).argmax()
    name = list(priors)[best] if best < len(axes) else axis_name(directions[best])
    return UpGuess(name, float(masses[group].sum()))


def levelled(pipeline: Pipeline, points: np.ndarray, up: str) -> tuple[str, str | None]:
    """``up``, corrected by the tilt that the network still sees; and a correction that is in doubt, and not made."""
    cloud = _sample(pipeline, points)
    rotation = cloud.new_tensor(orientation(up))
    for _ in range(LEVELLING_ROUNDS):
        rotation = pipeline.completer.pose_error(cloud @ rotation.T)[0].T @ rotation
    found = rotation[1].double().cpu().numpy()
    tilt = degrees(acos(min(found @ axis_vector(up, "up"), 1)))
    if up not in AXIS_PRIORS or tilt > MAX_LEVEL_TILTS.get(up, MAX_LEVEL_TILT):
        return axis_name(found), None
    return up, axis_name(found) if tilt > MAX_LEVEL_TILT else None
