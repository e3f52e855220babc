"""Bringing a user's cloud into the networks' frame, and results back out of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.errors import PartlabError
from partlab.inference.cleaning import MIN_POINTS, object_rows, supporting_planes, without_strays
from partlab.inference.pipeline import Pipeline
from partlab.inference.upright import SAME_DIRECTION, guess_up, in_camera_frame, levelled, nearest_axis
from partlab.nets.segmenter import Verdict
from partlab.ops.threads import side_by_side
from partlab.shapes.frames import axis_name, axis_vector, orientation, usual_front
from partlab.shapes.sampling import choose_rows

PLACED_POINTS = 16384
MIN_DISTINCT_SHARE = 0.9
# The better of y and z must look this many times as upright as the other.
UP_ODDS = 2.0
# Under the first probability of its up direction a cloud is refused, and under the second it gets a warning.
MIN_UP_PROBABILITY = 0.6
SURE_UP_PROBABILITY = 0.8
# Seen from the wrong side a floor is a wall, which is set aside too; so finding a floor counts as evidence.
MIN_CLUTTER_SHARE = 0.1
FLOOR_ODDS = 10.0
# A given floor may cut off this share of the object, and lie so many of its diagonals below it.
MAX_SHARE_UNDER_FLOOR = 0.1
MAX_FLOOR_GAP = 3.0
# In diagonals: nearer to the floor than this, an object stands on it.
STANDING_GAP = 0.05
# In diagonals: an object is in a room's frame if the origin lies so far to its side, and it ends so near height 0.
MIN_ROOM_OFFSET = 0.35
ROOM_FLOOR_GAPS = (-0.05, 0.08)
# That may be chance, so a base that is this likely to be hidden is still grown.
SURELY_HIDDEN = 0.9


@dataclass
class Placement:
    """Where an object stands in its file.

    Attributes:
        origin: (3,) the file's point that becomes the origin.
        size: The file's length that becomes 1.
        rotation: (3, 3) from the file's axes to y up, facing +z.
        up: The file's up axis, given or found.
        points: (N, 3) a cleaned sample of the object, placed.
        clutter: (M, 3) the floor, walls and stray points of that sample, placed.
        verdict: The segmenter's probability of each :class:`Verdict`, if it was asked.
        up_is_known: False when two directions looked about equally upright, or none did.
        up_is_doubtful: Whether another direction was not much less likely.
        tilted_up: The up direction if the file is tilted, where the object may as well lean.
        floor: Its height as placed, if it was seen or given, or the file's frame suggests it.
        camera: (3,) its place in the file, if that was given or stored.
        front_is_found: Whether the network's recognition chose its front.
        kind, kind_odds, labels, hidden_base: The :class:`Recognition` of ``points``, if the network gives one.
    """

    origin: np.ndarray
    size: float
    rotation: np.ndarray
    up: str
    points: np.ndarray
    clutter: np.ndarray
    verdict: np.ndarray | None = None
    up_is_known: bool = True
    up_is_doubtful: bool = False
    tilted_up: str | None = None
    floor: float | None = None
    camera: np.ndarray | None = None
    front_is_found: bool = False
    kind: str | None = None
    kind_odds: dict[str, float] = field(default_factory=dict)
    labels: np.ndarray | None = None
    hidden_base: float = 0.0

    def turn_to_front(self, heading: float) -> None:
        sin = np.sin(heading)
        cos = np.cos(heading)
        unturn = np.array([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]])
        self.rotation = unturn @ self.rotation
        self.points = self.points @ unturn.T
        self.clutter = self.clutter @ unturn.T

    def enter(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ (self.rotation.T / self.size)

    def set_floor(self, height: float) -> None:
        """From its height along the file's up direction."""
        self.floor = float(height - self.origin @ self.rotation[1]) / self.size
        lowest, low = np.quantile(self.points[:, 1], [0, MAX_SHARE_UNDER_FLOOR])
        if not lowest - MAX_FLOOR_GAP * self.diagonal < self.floor < low + STANDING_GAP * self.diagonal:
            raise PartlabError(
                f"--floor (floor=) {height:g} is not under the object, whose lowest point is at "
                f"{height + (lowest - self.floor) * self.size:.4g} along {self.up}; give it in the file's units, "
                "and check --up"
            )

    def leave(self, points: np.ndarray) -> np.ndarray:
        return points.astype(np.float64) @ (self.rotation * self.size) + self.origin

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(np.ptp(self.points, axis=0)))

    @property
    def upright(self) -> float:
        """How strongly the cloud speaks for this up axis."""
        on_floor = self.floor is not None and len(self.clutter) > MIN_CLUTTER_SHARE * len(self.points)
        return (1.0 if self.verdict is None else float(self.verdict[Verdict.UPRIGHT])) * FLOOR_ODDS**on_floor


def _first_rows(points: np.ndarray) -> np.ndarray:
    """The row at which each distinct point first stands, in order."""
    rows = np.ascontiguousarray(points, np.float64).view([("", "V24")])[:, 0]
    return np.sort(np.unique(rows, return_index=True)[1])


def distinct_sample(cloud: np.ndarray, seed: int = 0) -> np.ndarray:
    """A sample of a cloud's distinct points, large enough to stand for it."""
    points = cloud[choose_rows(len(cloud), min(len(cloud), PLACED_POINTS), seed)]
    rows = _first_rows(points)
    if len(cloud) > len(points) and len(rows) < MIN_DISTINCT_SHARE * len(points):
        # Repeats, such as a depth frame's invalid pixels, have crowded the object out of the sample.
        keys = np.asarray(cloud, np.float64) @ np.sqrt([2.0, 3.0, 5.0])
        distinct = np.unique(keys, return_index=True)[1]
        points = cloud[distinct[choose_rows(len(distinct), min(len(distinct), PLACED_POINTS), seed)]]
        points = np.random.default_rng(seed).permutation(points)
        rows = _first_rows(points)
    if len(rows) < MIN_POINTS:
        raise PartlabError(f"only {len(rows)} distinct points; at least {MIN_POINTS} are needed")
    return np.asarray(points[rows], np.float64)


def samples(pipeline: Pipeline, placements: Sequence[Placement], count: int | None = None, seed: int = 0) -> Tensor:
    """(B, N, 3) shuffled points of placed objects, on the pipeline's device."""
    clouds = [p.points[choose_rows(len(p.points), count or pipeline.sample_points, seed)] for p in placements]
    return torch.from_numpy(np.stack(clouds)).to(pipeline.device, torch.float32)


def _stand(pipeline: Pipeline, points: np.ndarray, up: str, front: str | None) -> Placement:
    rotation = orientation(up, front)
    # A segmenter alone normalises its own input, whatever frame its run was given.
    if pipeline.frame == "dataset" and pipeline.network is not None:
        return Placement(np.zeros(3), 1.0, rotation, up, points @ rotation.T, points[:0])
    origin = np.median(points, axis=0)
    size = float(np.median(np.linalg.norm(points - origin, axis=1)))
    placement = Placement(origin, size, rotation, up, points, points)
    placed = placement.enter(points)
    rows, placement.floor = object_rows(placed, pipeline.segmenter)
    placement.points = placed[rows]
    placement.clutter = np.delete(placed, rows, 0)
    return placement


def _face_front(pipeline: Pipeline, placements: list[Placement], turn: bool) -> None:
    assert pipeline.segmenter is not None
    headings, verdicts = pipeline.segmenter.find_pose(samples(pipeline, placements))
    for placement, heading, verdict in zip(placements, headings.tolist(), verdicts.cpu().numpy(), strict=True):
        placement.verdict = verdict
        if turn:
            placement.turn_to_front(heading)


def _viewpoint(points: np.ndarray, camera: np.ndarray | None) -> np.ndarray | None:
    """Where a file's points were probably seen from."""
    return np.zeros(3) if camera is None and in_camera_frame(points) else camera


def _likely_heading(placement: Placement) -> float:
    """Towards the camera, or else the way that objects mostly face in such files."""
    camera = _viewpoint(placement.leave(placement.points), placement.camera)
    x, _, z = placement.rotation @ orientation(placement.up)[2] if camera is None else placement.enter(camera)
    return float(np.arctan2(x, z))


def recognise(pipeline: Pipeline, placements: list[Placement], turn: bool, kind: str | None) -> None:
    """Find what placed objects are, unless ``kind`` says so, and their parts. With ``turn``, face them to the front."""
    network = pipeline.completer

    def recognise_batch(batch: Sequence[Placement]) -> None:
        for placement in batch if turn else ():
            placement.turn_to_front(_likely_heading(placement))
        points = samples(pipeline, batch, network.dims.input_points)
        found = network.recognise(pipeline.frame_of(points).enter(points), turn, kind)
        for row, placement in enumerate(batch):
            nearest = ops.knn_indices(torch.from_numpy(placement.points).to(points)[None], points[row, None], 1)
            placement.labels = found.labels[row, nearest[0, :, 0]].cpu().numpy()
            placement.kind = found.kinds[row]
            placement.kind_odds = dict(zip(network.kinds, found.kind_odds[row].tolist(), strict=True))
            placement.front_is_found = turn
            placement.hidden_base = float(found.hidden_base[row])
            placement.turn_to_front(float(found.heading[row]))

    side_by_side(recognise_batch, list(batched(placements, network.CLOUDS_AT_ONCE, strict=False)), pipeline.device)


def _room_floor(placement: Placement) -> float | None:
    """Scans of rooms put their floor at height 0. Cut out without it, a table looks like a taller one's top part."""
    low, high = placement.points.min(0), placement.points.max(0)
    origin = placement.enter(np.zeros(3))
    x, _, z = (origin - (low + high) / 2) / placement.diagonal
    gap = (low[1] - origin[1]) / placement.diagonal
    # A cloud that begins at exactly 0 was moved there by its own bounds.
    near = ROOM_FLOOR_GAPS[0] < gap < ROOM_FLOOR_GAPS[1] and abs(gap) > 1e-6
    if near and np.hypot(x, z) > MIN_ROOM_OFFSET and placement.hidden_base < SURELY_HIDDEN:
        return float(min(low[1], origin[1]))
    return None


def _assumed_axes(pipeline: Pipeline, up: str, front: str) -> tuple[str, str]:
    """Without a segmenter, an input is taken to lie as the training files did."""
    up = pipeline.up if up.lower() == "auto" else up
    if front.lower() != "auto":
        return up, front
    as_trained = np.array_equal(axis_vector(up, "up"), axis_vector(pipeline.up, "up"))
    return up, pipeline.front if as_trained else usual_front(up)


def _better_of_y_and_z(
    pipeline: Pipeline, distinct: Sequence[np.ndarray], facing: str | None, turn: bool
) -> list[Placement]:
    ups = [axis for axis in "yz" if facing is None or abs(axis_vector(facing, "front")["xyz".index(axis)]) < 0.8]
    options = [_stand(pipeline, points, axis, facing) for points in distinct for axis in ups]
    _face_front(pipeline, options, turn)
    chosen = []
    for start in range(0, len(options), len(ups)):
        best, *others = sorted(options[start : start + len(ups)], key=lambda option: -option.upright)
        tipped = best.verdict is not None and best.verdict.argmax() == Verdict.TIPPED
        best.up_is_known = all(best.upright >= UP_ODDS * other.upright and not tipped for other in others)
        chosen.append(best)
    return chosen


def _stand_any_way_up(pipeline: Pipeline, points: np.ndarray, camera: np.ndarray | None) -> Placement:
    """On its floor, if there is one on which the object looks upright; or else as the object alone suggests."""
    camera = _viewpoint(points, camera)
    kept = points[without_strays(points)]
    stood = cache(lambda up: _stand(pipeline, points, up, None))
    for normal in supporting_planes(points):
        placement = stood(nearest_axis(normal))
        if placement.floor is None:
            continue
        # A table's top, seen as a floor, leaves legs that speak for no direction.
        rest = placement.leave(placement.points)
        guess = guess_up(pipeline, rest, camera, normal)
        upward = axis_vector(guess.up, "up") @ normal
        if guess.probability >= MIN_UP_PROBABILITY and upward > SAME_DIRECTION:
            return placement
        # If that was a wall, the object is easier to judge without it.
        if guess.probability >= MIN_UP_PROBABILITY and abs(upward) < 1 - SAME_DIRECTION:
            standing = stood(axis_name(axis_vector(guess.up, "up") - upward * normal))
            kept = standing.leave(standing.points)
    best = guess_up(pipeline, kept, camera)
    up, tilted_up = levelled(pipeline, kept, best.up)
    placement = stood(up)
    placement.tilted_up = tilted_up
    placement.up_is_known = best.probability >= MIN_UP_PROBABILITY
    placement.up_is_doubtful = best.probability < SURE_UP_PROBABILITY
    return placement


@torch.no_grad()
def place(
    pipeline: Pipeline,
    distinct: Sequence[np.ndarray],
    up: str = "auto",
    front: str = "auto",
    with_verdict: bool = False,
    kind: str | None = None,
    cameras: Sequence[np.ndarray | None] = (),
) -> list[Placement]:
    """Clean and pose sampled clouds. ``with_verdict`` asks for a verdict even where the pose is given."""
    if not distinct:
        return []
    cameras = cameras or [None] * len(distinct)
    finds_front = front.lower() == "auto"
    if pipeline.segmenter is None:
        up, front = _assumed_axes(pipeline, up, front)
    facing = None if front.lower() == "auto" else front
    if up.lower() != "auto":
        placements = side_by_side(lambda points: _stand(pipeline, points, up, facing), distinct, pipeline.device)
    elif pipeline.recognises and finds_front:
        views = list(zip(distinct, cameras, strict=True))
        placements = side_by_side(lambda view: _stand_any_way_up(pipeline, *view), views, pipeline.device)
    else:
        placements = _better_of_y_and_z(pipeline, distinct, facing, finds_front)
    for placement, camera in zip(placements, cameras, strict=True):
        placement.camera = camera
    turn = finds_front and not pipeline.recognises
    if pipeline.segmenter is not None and placements[0].verdict is None and (with_verdict or turn):
        _face_front(pipeline, placements, turn)
    if pipeline.recognises:
        recognise(pipeline, placements, finds_front, kind)
        for placement in placements:
            if placement.floor is None:
                placement.floor = _room_floor(placement)
    return placements
