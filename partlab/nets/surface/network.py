"""Completion by the surface field: find the pose and the whole box, then put points where surface is lacking."""

from collections.abc import Sequence
from math import log
from typing import ClassVar

import torch
from torch import Tensor

from partlab.errors import PartlabError
from partlab.nets.base import CompletionNetwork, Minimums, Observation, Prediction, Recognition, Size, SizeTable
from partlab.nets.segmenter import HEADING_BINS, bin_angles, peak_angle
from partlab.nets.surface.field import Features, Reading, SurfaceField
from partlab.nets.surface.hidden_base import MIN_HIDDEN_HEIGHT, HiddenBase, whole_box
from partlab.nets.surface.recogniser import PATCH_POINTS, THINNING, UP_BINS, Overview, Recogniser
from partlab.nets.surface.selection import select
from partlab.nets.surface.volume import Volume
from partlab.shapes.frames import bounds, even_directions, product, quaternion_matrices, rotation_matrices, turn
from partlab.shapes.sampling import pick, subsample

MAX_FLOOR_SURPRISE = 0.8
# The field is too sure of designs that it never saw. Fitted on validation scans of real ones.
CONFIDENCE_TEMPERATURE = 1.7
HEADING_VIEWS = 12
# A seat that is said to be a chair may show no front. The way that it already faces is then so many times as likely.
FRONT_ODDS = 8.0
UP_VIEWS = 12
# Interpolates between the bins of the up direction.
UP_SHARPNESS = 60.0
QUERIES_PER_INPUT_POINT = 4
QUERIES_PER_VOXEL = 5
# A voxel is searched from the first probability, and in full from the second.
SEARCHED = (0.02, 0.2)
# Steps that fill the unit cube evenly, however many are taken.
EVEN_STEPS = (0.8191725134, 0.6710436067, 0.5497004779)


def _mirrored(points: Tensor) -> Tensor:
    return points * points.new_tensor([-1, 1, 1])


def _mirrored_box(box: Tensor) -> Tensor:
    return _mirrored(box).sort(1).values


def _mirrored_overview(overview: Overview) -> Overview:
    """What holds for the mirror image of a posed cloud."""
    return overview._replace(rotation=-_mirrored(overview.rotation), box=_mirrored_box(overview.box))


def _mean(*overviews: Overview) -> Overview:
    return Overview(*(torch.stack(outputs).mean(0) for outputs in zip(*overviews, strict=True)))


class SurfaceNet(CompletionNetwork):
    """Says where the surface of a scanned object is, and adds points there where the scan has none.

    Args:
        part_count: Set from the data.
        kinds: Set from the data: the kinds of object that it tells apart, and the parts of each.
        size: Set by the experiment's ``size``.
        dims: Overrides of single dimensions, such as ``{grid: 48}``.
        threshold: How likely a new point must be to lie on the surface, given the size that the object was taken for.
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
        "anchors": (8, 56, 96),
        "recogniser_width": (16, 128, 384),
        "recogniser_layers": (1, 4, 8),
    }
    MINIMUMS: ClassVar[Minimums] = {"input_points": (THINNING * PATCH_POINTS,), "recogniser_width": (4,)}
    MULTIPLE_OF: ClassVar[dict[str, str]] = {"coarse_width": "heads", "recogniser_width": "heads"}
    SAMPLER_ARGUMENTS = ("threshold",)
    LARGE_SIZES = ("small", "paper")
    # The features of more clouds' queries would not stay in a CPU's cache.
    CLOUDS_AT_ONCE = 2
    chooses_parts = recognises = True

    def __init__(
        self,
        part_count: int = 1,
        kinds: dict[str, list[int]] | None = None,
        size: Size = "paper",
        dims: dict[str, int] | None = None,
        threshold: float = 0.32,
    ) -> None:
        super().__init__(size, dims)
        if self.dims.grid % 8 or self.dims.grid > 256:
            raise PartlabError(f"dims.grid must be a multiple of 8 up to 256, not {self.dims.grid}")
        if not 0 <= threshold <= 1:
            raise PartlabError(f"threshold must be between 0 and 1, not {threshold}")
        self.kinds = kinds or {"object": list(range(part_count))}
        self.threshold = threshold
        self.field = SurfaceField(part_count, len(self.kinds), self.dims)
        self.recogniser = Recogniser(len(self.kinds), self.dims)

    def _parts(self, logits: Tensor, kinds: Sequence[str]) -> Tensor:
        """(B, N) the likeliest of the parts that each object's kind has."""
        allowed = [[part in self.kinds[kind] for part in range(logits.shape[-1])] for kind in kinds]
        return logits.masked_fill(~logits.new_tensor(allowed, dtype=torch.bool)[:, None], -torch.inf).argmax(-1)

    def _thinned(self, points: Tensor, start: int) -> Tensor:
        return subsample(points.roll(-start, 1), self.dims.input_points // THINNING)

    def _overview(self, points: Tensor) -> Overview:
        """Of posed clouds: the mean over two samples of their points and two of their mirror images."""
        clouds = [self._thinned(points if start < 2 else _mirrored(points), start) for start in range(4)]
        outputs = (output.chunk(4) for output in self.recogniser(torch.cat(clouds)))
        views = [Overview(*view) for view in zip(*outputs, strict=True)]
        return _mean(*views[:2], *map(_mirrored_overview, views[2:]))

    def _both_ways(self, points: Tensor, box: Tensor, on_floor: Tensor) -> tuple[Features, Features]:
        """The field of each cloud, and that of its mirror image. ``on_floor`` is (2B,)."""
        # In one batch, since torch convolves a single cloud three times as slowly on a CPU.
        volume = Volume(torch.cat([box, _mirrored_box(box)]), on_floor)
        both = self.field(torch.cat([points, _mirrored(points)]), volume)
        return both.only(slice(len(points))), both.only(slice(len(points), None))

    def _review(self, points: Tensor) -> tuple[Overview, Tensor, Features]:
        """The overview as the field corrects it, the (B,) probability that nothing is lacking, and that field."""
        guess = self._overview(points)
        no_floor = points.new_zeros(2 * len(points), dtype=torch.bool)
        features, mirrored = self._both_ways(points, whole_box(guess, points), no_floor)
        plain, whole = self.field.review(features, guess)
        image, whole_image = self.field.review(mirrored, _mirrored_overview(guess))
        return _mean(plain, _mirrored_overview(image)), ((whole + whole_image) / 2).sigmoid(), features

    def _heading(self, points: Tensor, rounds: int = 2, front_odds: float = 1.0) -> Tensor:
        """By the vote of views at several turns, and then by what is still off."""
        steps = range(0, HEADING_BINS, HEADING_BINS // HEADING_VIEWS)
        angles = bin_angles(points.device)
        views = [turn(self._thinned(points, i), angles[step].expand(len(points))) for i, step in enumerate(steps)]
        votes = self.recogniser(torch.cat(views)).heading.log_softmax(-1).split(len(points))
        scores = torch.stack([vote.roll(-step, -1) for vote, step in zip(votes, steps, strict=True)]).mean(0)
        heading = peak_angle(scores + log(front_odds) * (angles.cos() > 0.7))
        for _ in range(rounds):
            heading = heading + self._overview(turn(points, -heading)).rotation[:, 1]
        return heading

    def up_scores(self, points: Tensor, directions: Tensor) -> Tensor:
        quaternions = torch.randn(UP_VIEWS, 4, generator=torch.Generator().manual_seed(0))
        rotations = quaternion_matrices(quaternions).to(points)
        views = [product(self._thinned(points, start), rotation.T) for start, rotation in enumerate(rotations)]
        votes = self.recogniser(torch.cat(views)).up.softmax(-1).unflatten(0, (UP_VIEWS, -1))
        nearness = (UP_SHARPNESS * product(even_directions(UP_BINS, points.device), rotations, directions.T)).softmax(1)
        return product(votes, nearness).clamp(min=1e-9).log().mean(0)

    def pose_error(self, points: Tensor, closely: bool = False) -> Tensor:
        heading = self._heading(points, rounds=int(closely))
        posed = turn(points, -heading)
        rotation = (self._review(posed)[0] if closely else self._overview(posed)).rotation
        return product(rotation_matrices(heading[:, None] * heading.new_tensor([0, 1, 0])), rotation_matrices(rotation))

    def kind_odds(self, points: Tensor) -> Tensor:
        """(B, K) of upright clouds at any heading, by the recogniser alone, which is far quicker than the field."""
        return self._overview(points).kinds.softmax(-1)

    def recognise(self, points: Tensor, find_heading: bool, kind: str | None = None) -> Recognition:
        front_odds = FRONT_ODDS if kind else 1.0
        heading = self._heading(points, front_odds=front_odds) if find_heading else points.new_zeros(len(points))
        posed = turn(points, -heading)
        overview, _, features = self._review(posed)
        kinds = [kind or list(self.kinds)[index] for index in overview.kinds.argmax(-1).tolist()]
        return Recognition(
            heading + find_heading * overview.rotation[:, 1],
            kinds,
            overview.kinds.softmax(-1),
            self._parts(self.field.read(features, posed).labels, kinds),
            HiddenBase.of(overview.floor, posed).probability()[:, 0],
        )

    def _read(self, views: tuple[Features, Features], points: Tensor) -> Reading:
        """The mean of what the scan and its mirror image say."""
        plain = self.field.read(views[0], points)
        image = self.field.read(views[1], _mirrored(points))
        offsets = (plain.offsets + _mirrored(image.offsets)) / 2
        return Reading((plain.near + image.near) / 2, offsets, plain.labels + image.labels)

    def _views(self, points: Tensor, box: Tensor, on_floor: Tensor) -> tuple[Features, Features]:
        """The field; and that of the mirror image, which takes the floor for known so that legs reach it."""
        return self._both_ways(points, box, torch.cat([on_floor, torch.ones_like(on_floor)]))

    def _box(self, seen: Observation, overview: Overview) -> tuple[Tensor, Tensor]:
        """The whole object's, and (B,) whether it stands on a known floor."""
        low, high = whole_box(overview, seen.points).unbind(1)
        if seen.proposal is not None:
            least, most = bounds(torch.cat([seen.points, seen.proposal], 1))
            grows_down = least[:, 1] < bounds(seen.points)[0][:, 1] - MIN_HIDDEN_HEIGHT
            low = low.minimum(least)
            low[:, 1] = least[:, 1].where(grows_down, low[:, 1])
            high = high.maximum(most)
        on_floor = torch.zeros_like(low[:, 1], dtype=torch.bool)
        if seen.floor is not None:
            # Far above a floor, an object hangs or stands on something else.
            on_floor = seen.floor > low[:, 1] - MAX_FLOOR_SURPRISE * (high - low).norm(dim=-1)
            low[:, 1] = seen.floor.where(on_floor, low[:, 1])
        return torch.stack([low, high], 1), on_floor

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
        overview, whole, _ = self._review(seen.points)
        box, on_floor = self._box(seen, overview)
        shown = seen.points if seen.proposal is None else torch.cat([seen.points, seen.proposal], 1)
        views = self._views(shown, box, on_floor)
        queries, kept = self._queries(views[0], seen.points)
        points = queries + self._read(views, queries).offsets
        reading = self._read(views, points)
        points = points + reading.offsets
        near = reading.near
        base = HiddenBase.of(overview.floor, seen.points)
        kept = select(points, near.sigmoid() * kept, seen, views[0].volume, base, whole, self.threshold)
        if seen.proposal is not None:
            # A proposal is no evidence.
            near = self._read(self._views(seen.points, box, on_floor), points).near
        reached = base.reaches(points[..., 1]).masked_fill(on_floor[:, None], 1)
        confidence = (near / CONFIDENCE_TEMPERATURE).sigmoid() * reached
        kinds = seen.kinds or [list(self.kinds)[index] for index in overview.kinds.argmax(-1).tolist()]
        return Prediction(points, labels=self._parts(reading.labels, kinds), kept=kept, confidence=confidence)
