"""Which way is up, anywhere on the sphere, for a network that recognises objects."""

from math import acos, cos, degrees, radians
from typing import NamedTuple

import numpy as np
import torch

from partlab.inference.cleaning import supporting_planes
from partlab.inference.pipeline import Pipeline
from partlab.shapes.frames import axis_name, axis_vector, even_directions, orientation, product
from partlab.shapes.sampling import choose_rows

# How often files have each axis up. The rest are in a camera's frame, and may have any direction.
AXIS_PRIORS = {"y": 0.36, "z": 0.36, "-y": 0.05, "-z": 0.01, "x": 0.01, "-x": 0.01}
TILTED_PRIOR = 0.2
CAMERA_FRAME_PRIOR = 2.0
PLANE_PRIOR = 0.2
# Most tilted files come from a camera that was held with x about level, and that looked ahead or down.
HELD_LEVEL_SHARE = 0.8
ROLL_SPREAD = 0.13
MAX_PITCH = cos(radians(70))
FROM_BELOW_ODDS = 0.05
# The tangent of half the widest field of view.
FIELD_OF_VIEW = 1.2
SAME_AXIS = cos(radians(2))
SEARCHED_DIRECTIONS = 600
# Up to these degrees of tilt, a file is taken to be level. With y or z up it is more likely that the object leans.
MAX_LEVEL_TILTS = {"y": 20, "z": 20}
MAX_LEVEL_TILT = 7
MAX_CAMERA_TILT = 2
LEVELLING_ROUNDS = 3
SAME_DIRECTION = cos(radians(35))


class UpGuess(NamedTuple):
    """An axis or a vector as ``--up`` takes it, and its probability."""

    up: str
    probability: float


def in_camera_frame(points: np.ndarray) -> bool:
    """Whether the points lie in the field of view of a camera at the origin, which looks along z or -z."""
    depths = points[:, 2] * np.sign(np.median(points[:, 2]))
    return bool((np.abs(points[:, :2]).max(1) < FIELD_OF_VIEW * depths).mean() > 0.98)


def _held_level(directions: np.ndarray) -> np.ndarray:
    """From 0 to 1, how well each suits such a camera. Looking down, OpenCV's has -y and -z up, and OpenGL's y and z."""
    x, y, z = directions.T
    return np.asarray(np.exp(-np.square(x / ROLL_SPREAD) / 2) * (y * z > -0.15) * (np.abs(y) > MAX_PITCH))


def _tilted_odds(directions: np.ndarray) -> np.ndarray:
    held_level = _held_level(directions)
    return (1 - HELD_LEVEL_SHARE) / len(directions) + HELD_LEVEL_SHARE * held_level / held_level.sum()


def _sample(pipeline: Pipeline, points: np.ndarray) -> torch.Tensor:
    cloud = torch.from_numpy(points[choose_rows(len(points), pipeline.sample_points)])[None]
    return pipeline.frame_of(cloud).enter(cloud).to(pipeline.device, torch.float32)


def nearest_axis(direction: np.ndarray) -> str:
    """The axis that a floor's normal is, but for noise; or else that normal."""
    axes = (name for name in AXIS_PRIORS if direction @ axis_vector(name, "up") > SAME_AXIS)
    return next(axes, axis_name(direction.round(5) + 0))


def guess_up(
    pipeline: Pipeline, points: np.ndarray, camera: np.ndarray | None, plane: np.ndarray | None = None
) -> UpGuess:
    """The likeliest up direction of an object's (N, 3) points, with the probability of those around it.

    ``plane`` is the normal of a large plane beside them, which is level whether it is a floor or a table's top.
    """
    priors = dict(AXIS_PRIORS)
    for name in () if plane is None else (nearest_axis(plane), nearest_axis(-plane)):
        priors[name] = priors.get(name, 0) + PLANE_PRIOR
    if plane is None:
        # A tilted face of the object itself may be its top.
        for normal in supporting_planes(points):
            if (name := nearest_axis(-normal)) not in priors:
                priors[name] = PLANE_PRIOR * float(_held_level(-normal))
    axes = np.stack([axis_vector(name, "up") for name in priors])
    searched = even_directions(SEARCHED_DIRECTIONS, torch.device("cpu")).double().numpy()
    cloud = _sample(pipeline, points)
    directions = np.concatenate([axes, searched])
    likelihoods = pipeline.completer.up_scores(cloud, cloud.new_tensor(directions))[0].softmax(0).cpu().numpy()
    tilted = CAMERA_FRAME_PRIOR if in_camera_frame(points) else TILTED_PRIOR
    masses = likelihoods * np.r_[list(priors.values()), tilted * _tilted_odds(searched)]
    if camera is not None:
        masses *= np.where(directions @ camera > np.quantile(points @ directions.T, 0.25, axis=0), 1, FROM_BELOW_ODDS)
    masses = masses / masses.sum()
    near = directions @ directions.T > SAME_DIRECTION
    group = near[(near @ masses).argmax()]
    best = (masses * group).argmax()
    name = list(priors)[best] if best < len(axes) else axis_name(directions[best])
    return UpGuess(name, float(masses[group].sum()))


def levelled(pipeline: Pipeline, points: np.ndarray, up: str) -> tuple[str, str | None]:
    """``up``, corrected by the tilt that the network still sees; and a correction that is in doubt, and not made."""
    cloud = _sample(pipeline, points)

    def corrected(rotation: torch.Tensor, closely: bool) -> torch.Tensor:
        return product(pipeline.completer.pose_error(product(cloud, rotation.T), closely)[0].T, rotation)

    rotation = cloud.new_tensor(orientation(up))
    for _ in range(LEVELLING_ROUNDS):
        rotation = corrected(rotation, closely=False)
        found = rotation[1].cpu().double().numpy()
        tilt = degrees(acos(min(found @ axis_vector(up, "up"), 1)))
        if up in AXIS_PRIORS and tilt < MAX_CAMERA_TILT:
            break
    # In a file whose floor is at the origin's height, no camera stood at the origin.
    by_camera = in_camera_frame(points) and np.median(points @ found) < 0
    if up in AXIS_PRIORS and tilt <= (MAX_CAMERA_TILT if by_camera else MAX_LEVEL_TILTS.get(up, MAX_LEVEL_TILT)):
        return up, axis_name(found) if tilt > MAX_LEVEL_TILT else None
    rotation = corrected(rotation, closely=True)
    return axis_name(rotation[1].cpu().numpy()), None
