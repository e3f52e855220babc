"""Completion by the surface field: find the pose and the whole box, then put points where surface is lacking."""

from collections.abc import Sequence
from math import pi
from typing import ClassVar

import torch
from torch import Tensor

from partlab import ops
from partlab.errors import PartlabError
from partlab.nets.base import CompletionNetwork, Minimums, Observation, Prediction, Recognition, Size, SizeTable
from partlab.nets.surface.field import Features, Reading, SurfaceField
from partlab.nets.surface.volume import Volume
from partlab.shapes.frames import bounds, turn
from partlab.shapes.sampling import pick

HEADING_LOOKS = 2
# Only so sure a network overrules the front that it was given.
MIN_QUARTER_PROBABILITY = 0.6
QUERIES_PER_INPUT_POINT = 2
QUERIES_PER_VOXEL = 3
# A voxel is searched from the first probability, and in full from the second.
SEARCHED = (0.02, 0.2)
# New points keep this many times the scan's spacing away from it, within these shares of the diagonal.
GAP_SPACINGS = 3.0
GAP = (0.012, 0.028)
SPACING_POINTS = 256
# Steps that fill the unit cube evenly, however many are taken.
EVEN_STEPS = (0.8191725134, 0.6710436067, 0.5497004779)


def _mirrored(points: Tensor) -> Tensor:
    return points * points.new_tensor([-1, 1, 1])


def _volume(box: Tensor, framed: bool, on_floor: bool = False) -> Volume:
    return Volume(box, *(torch.full((len(box),), flag, device=box.device) for flag in (framed, on_floor)))


def _own_volume(points: Tensor) -> Volume:
    return _volume(torch.stack(bounds(points), 1), framed=False)


def _around(box: Tensor, points: Tensor) -> Tensor:
    low, high = bounds(points)
    return torch.stack([box[:, 0].minimum(low), box[:, 1].maximum(high)], 1)


def _spacing(points: Tensor) -> Tensor:
    """(B, 1) the median distance to the nearest other point. A sparse cloud repeats its points, side by side."""
    repeated = (points[:, 1:] == points[:, :-1]).all(-1)
    distinct = torch.cat([points[:, :1], points[:, 1:].masked_fill(repeated[..., None], 1e3)], 1)
    queries = ops.gather(points[:, 1:], pick(~repeated, SPACING_POINTS))
    return ops.knn(queries, distinct, 2)[0][..., 1].median(1, keepdim=True).values


class SurfaceNet(CompletionNetwork):
    """Says where the surface of a scanned object is, and adds points there where the scan has none.

    Args:
        part_count: Set from the data.
        kinds: Set from the data: the kinds of object that it tells apart, and the parts of each.
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{grid: 48}``.
        threshold: The least confidence of a new point.
    """

    SIZES: ClassVar[SizeTable] = {
        "input_points": (512, 4096, 4096),
        "grid": (16, 40, 64),
        "fine_width": (8, 32, 64),
        "middle_width": (16, 64, 192),
        "middle_layers": (1, 2, 3),
        "coarse_width": (32, 192, 384),
        "heads": (2, 4, 6),
        "layers": (1, 4, 8),
        "decoder_width": (16, 96, 256),
    }
    MINIMUMS: ClassVar[Minimums] = {"input_points": (64,), "grid": (8,)}
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"coarse_width": "heads"}
    SAMPLER_ARGUMENTS = ("threshold",)
    CLOUDS_AT_ONCE = 8
    chooses_parts = recognises = True

    def __init__(
        self,
        part_count: int = 1,
        kinds: dict[str, list[int]] | None = None,
        size: Size = "paper",
        dims: dict[str, int] | None = None,
        threshold: float = 0.45,
    ) -> None:
        super().__init__(size, dims)
        if self.dims.grid % 8 or self.dims.grid > 256:
            raise PartlabError(f"dims.grid must be a multiple of 8 up to 256, not {self.dims.grid}")
        if not 0 <= threshold <= 1:
            raise PartlabError(f"threshold must be between 0 and 1, not {threshold}")
        self.kinds = kinds or {"object": list(range(part_count))}
        self.threshold = threshold
        self.field = SurfaceField(part_count, len(self.kinds), self.dims)

    def _parts(self, logits: Tensor, kinds: Sequence[str]) -> Tensor:
        """(B, N) the likeliest of the parts that each object's kind has."""
        allowed = [[part in self.kinds[kind] for part in range(logits.shape[-1])] for kind in kinds]
        return logits.masked_fill(~logits.new_tensor(allowed, dtype=torch.bool)[:, None], -torch.inf).argmax(-1)

    def recognise(self, points: Tensor, find_heading: bool, kind: str | None = None) -> Recognition:
        heading = points.new_zeros(len(points))
        for look in range(HEADING_LOOKS if find_heading else 0):
            posed = turn(points, -heading)
            overview = self.field.overview(posed, _own_volume(posed))
            probability, quarter = overview.quarter.softmax(-1).max(-1)
            turns = quarter * (probability > MIN_QUARTER_PROBABILITY) * (look == HEADING_LOOKS - 1)
            heading = heading + overview.rotation[:, 1] + turns * (pi / 2)
        posed = turn(points, -heading)
        overview, features = self.field(posed, _own_volume(posed))
        kinds = [kind or list(self.kinds)[index] for index in overview.kinds.argmax(-1).tolist()]
        labels = self._parts(self.field.read(features, posed).labels, kinds)
        hidden = (features.volume.box[:, 0, 1] - overview.box[:, 0, 1]) / features.volume.diagonal.flatten()
        return Recognition(heading + find_heading * overview.rotation[:, 1], kinds, labels, hidden)

    def _read(self, views: tuple[Features, Features], points: Tensor) -> Reading:
        """The mean of what the scan and its mirror image say."""
        plain = self.field.read(views[0], points)
        image = self.field.read(views[1], _mirrored(points))
        offsets = (plain.offsets + _mirrored(image.offsets)) / 2
        return Reading((plain.near + image.near) / 2, offsets, plain.labels + image.labels)

    def _views(self, points: Tensor) -> tuple[Features, Features]:
        """The field in the whole object's box; and that of the mirror image, which takes the floor for known."""
        box = _around(self.field.overview(points, _own_volume(points)).box, points)
        overview, features = self.field(points, _volume(box, framed=True))
        low, high = _mirrored(_around(overview.box, points)).unbind(1)
        box = torch.stack([low.minimum(high), low.maximum(high)], 1)
        return features, self.field(_mirrored(points), _volume(box, framed=True, on_floor=True))[1]

    def _queries(self, features: Features, points: Tensor) -> tuple[Tensor, Tensor]:
        """(B, Q, 3) points spread over the voxels that may hold unseen surface, and (B, Q) which are needed."""
        side = self.dims.grid
        count = QUERIES_PER_INPUT_POINT * self.dims.input_points
        probability = self.field.cell_logits(features).sigmoid() * (1 - features.volume.occupancy(points, side))
        odds = (probability / SEARCHED[1]).clamp(max=1) * (probability > SEARCHED[0])
        numbers = torch.arange(count, device=points.device)
        within = (numbers[:, None] * points.new_tensor(EVEN_STEPS)).frac() - 0.5
        share = QUERIES_PER_VOXEL * odds.sum(1, keepdim=True) / count
        needed = ((numbers + 1) * share).floor() > (numbers * share).floor()
        return features.volume.centres(pick(odds, count), side, within), needed

    def forward(self, seen: Observation) -> Prediction:
        views = self._views(seen.points if seen.proposal is None else torch.cat([seen.points, seen.proposal], 1))
        queries, needed = self._queries(views[0], seen.points)
        points = queries + self._read(views, queries).offsets
        reading = self._read(views, points)
        points = points + reading.offsets
        confidence = reading.near.sigmoid()
        diagonal = views[0].volume.diagonal[:, 0]
        gap = (GAP_SPACINGS * _spacing(seen.points)).clamp(GAP[0] * diagonal, GAP[1] * diagonal)
        kept = needed & (confidence > self.threshold) & (ops.nearest_distances(points, seen.points) > gap)
        if seen.proposal is not None:
            # A proposal is no evidence.
            confidence = self._read(self._views(seen.points), points).near.sigmoid()
        labels = self._parts(reading.labels, seen.kinds or self.recognise(seen.points, False).kinds)
        return Prediction(points, labels=labels, kept=kept, confidence=confidence)
