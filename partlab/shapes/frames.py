"""Axes and normalisation. Inside partlab y is up and objects face +z."""

from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from math import ceil, pi, tau

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from partlab.errors import PartlabError

USUAL_FRONT = {"x": "+z", "y": "+z", "z": "-y"}
TRIMMED_SHARE = 0.01


def three_numbers(text: str) -> np.ndarray | None:
    with suppress(ValueError):
        vector = np.array(text.strip().strip("[]()").replace(",", " ").split(), float)
        if vector.shape == (3,) and np.isfinite(vector).all():
            return vector
    return None


def axis_vector(name: str, option: str) -> np.ndarray:
    """``"z"``, ``"-y"`` or ``"0.1,-0.8,0.6"`` as a unit vector."""
    text = name.strip().lower()
    if text in [sign + axis for sign in ("", "+", "-") for axis in "xyz"]:
        return np.eye(3)["xyz".index(text[-1])] * (-1 if text[0] == "-" else 1)
    if (vector := three_numbers(text)) is not None and 0 < (length := np.linalg.norm(vector)) < np.inf:
        return vector / length
    raise PartlabError(f"{option} must be x, y or z with an optional sign, three numbers, or auto; not {name!r}")


def axis_name(vector: ArrayLike) -> str:
    """The reverse of :func:`axis_vector`."""
    return (
        vector if isinstance(vector, str) else ",".join(f"{value:.4g}" for value in np.ravel(np.array(vector, float)))
    )


def usual_front(up: str) -> str:
    """Where objects mostly face in files with this up direction, or with the axis nearest to it."""
    return USUAL_FRONT["xyz"[np.abs(axis_vector(up, "up")).argmax()]]


def orientation(up: str, front: str | None = None) -> np.ndarray:
    """The (3, 3) rotation R for which ``points @ R.T`` has y up and faces +z, or as near to ``front`` as is level."""
    upward = axis_vector(up, "up")
    forward = axis_vector(front or usual_front(up), "front")
    forward = forward - upward * (upward @ forward)
    if (length := np.linalg.norm(forward)) < 0.1:
        raise PartlabError(f"up ({up}) and front ({front}) lie on one axis; give two different axes")
    return np.stack([np.cross(upward, forward / length), upward, forward / length])


def turn(points: Tensor, angles: Tensor) -> Tensor:
    """Rotate (B, N, 3) points about y. What faced +z then faces (sin, 0, cos) of its (B,) angle."""
    sin = angles.sin()[:, None]
    cos = angles.cos()[:, None]
    x, y, z = points.unbind(-1)
    return torch.stack([cos * x + sin * z, y, cos * z - sin * x], -1)


def product(*matrices: Tensor) -> Tensor:
    """Their matrix product, which autocast would round too coarsely for coordinates."""
    with torch.autocast(matrices[0].device.type, enabled=False):
        return reduce(torch.matmul, matrices)


def rotation_matrices(vectors: Tensor) -> Tensor:
    """(B, 3, 3) rotations by (B, 3) rotation vectors, for column vectors. One along y is that of :func:`turn`."""
    angles = vectors.norm(dim=-1)[:, None, None]
    identity = torch.eye(3, device=vectors.device)
    skew = torch.linalg.cross(identity[None], vectors[:, None])
    return identity + (angles / pi).sinc() * skew + (angles / tau).sinc().square() / 2 * product(skew, skew)


def quaternion_matrices(quaternions: Tensor) -> Tensor:
    """(B, 3, 3) rotations by (B, 4) quaternions of any length, the real part first. Normal ones give uniform ones."""
    axes = quaternions[:, 1:]
    lengths = axes.norm(dim=-1, keepdim=True)
    return rotation_matrices(axes / lengths.clamp(min=1e-12) * 2 * lengths.atan2(quaternions[:, :1]))


def even_directions(count: int, device: torch.device) -> Tensor:
    """(count, 3) unit vectors on a Fibonacci spiral."""
    numbers = torch.arange(count, device=device)
    y = (2 * numbers + 1) / count - 1
    angles = numbers * (pi * (3 - 5**0.5))
    radii = (1 - y.square()).sqrt()
    return torch.stack([radii * angles.sin(), y, radii * angles.cos()], -1)


def wrap_angle(angles: Tensor, period: float = tau) -> Tensor:
    """Into the period around zero."""
    return (angles + period / 2) % period - period / 2


def bounds(points: Tensor) -> tuple[Tensor, Tensor]:
    """(B, 3) low and high corners: means of the outermost 1% on each axis, so one stray point matters little."""
    count = ceil(points.shape[1] * TRIMMED_SHARE)
    axes = points.transpose(1, 2).contiguous()
    return axes.topk(count, largest=False).values.mean(-1), axes.topk(count).values.mean(-1)


@dataclass
class Frame:
    """A (B, 1, 3) centre and (B, 1, 1) scale."""

    centre: Tensor
    scale: Tensor

    @classmethod
    def of(cls, points: Tensor) -> Frame:
        """The frame that networks work in: the middle and half diagonal of the cloud's own bounds."""
        low, high = bounds(points)
        return cls(((low + high) / 2)[:, None], ((high - low).norm(dim=-1) / 2).clamp(min=1e-12)[:, None, None])

    @classmethod
    def cube(cls, points: Tensor) -> Frame:
        """PPCC's frame, in which the cloud just fits [-1, 1]³."""
        low = points.amin(1, keepdim=True)
        high = points.amax(1, keepdim=True)
        return cls((low + high) / 2, ((high - low).amax(-1, keepdim=True) / 2).clamp(min=1e-12))

    @classmethod
    def unchanged(cls, points: Tensor) -> Frame:
        return cls(torch.zeros_like(points[:, :1]), torch.ones_like(points[:, :1, :1]))

    def enter(self, points: Tensor) -> Tensor:
        return (points - self.centre) / self.scale

    def leave(self, points: Tensor) -> Tensor:
        return points * self.scale + self.centre


def to_unit_sphere(points: np.ndarray) -> np.ndarray:
    """PartNet's frame: centred on the bounding box, radius 1."""
    centred = points - (points.min(0) + points.max(0)) / 2
    return centred / np.linalg.norm(centred, axis=1).max()
