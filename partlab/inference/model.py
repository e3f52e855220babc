"""The Python API: :func:`load` a model, then complete and segment clouds in their own frame."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from partlab.errors import InputWarning, PartlabError, UnclearUpError
from partlab.inference import model_file
from partlab.inference.cleaning import MIN_POINTS
from partlab.inference.kinds import NetworkClasses
from partlab.inference.labelling import part_logits, resample, spread_labels
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement, distinct_sample, place
from partlab.inference.placement import samples as sample_points
from partlab.inference.precision import fast_layers
from partlab.inference.wording import Phrasebook
from partlab.nets import Observation
from partlab.nets.segmenter import Verdict

# The share of the points from which a part is not just a stump.
MIN_WHOLE_PART_SHARE = 0.1
MAX_SAMPLES = 100
MAX_NEW_POINTS = 10_000_000
# Past this many, further points are placed between those that the network draws.
CLOUDS_AT_ONCE = 32
MAX_DRAWN_POINTS = 2**16
# New points as placed, and their labels if the network gives any.
Grown = tuple[np.ndarray, np.ndarray | None]
NOTHING: Grown = np.empty((0, 3)), np.empty(0, int)
NOTHING_MISSING = "no usual part is missing, so no points were added; name one with a prompt, or replace one"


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
    """

    points: np.ndarray
    generated: np.ndarray
    labels: np.ndarray
    kept: np.ndarray
    prompt: str | None
    up: str
    front: np.ndarray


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


@dataclass
class PlacedCloud:
    """A cloud that has been placed and segmented. ``cautions`` are reasons not to trust what follows."""

    cloud: np.ndarray
    placement: Placement
    sample_labels: np.ndarray
    labels: np.ndarray
    cautions: list[str] = field(default_factory=list)


class _Plan(NamedTuple):
    """What the network is shown, the parts that it grows, and one prompt per sample; none if nothing is lacking."""

    placement: Placement
    parts: list[int]
    prompts: Sequence[str | None]


def _as_cloud(points: ArrayLike) -> np.ndarray:
    cloud = np.asarray(points.detach().cpu() if isinstance(points, torch.Tensor) else points, np.float64)
    if cloud.ndim != 2 or cloud.shape[1] != 3:
        raise PartlabError(f"points must have shape (N, 3), not {cloud.shape}")
    if not np.isfinite(cloud).all():
        raise PartlabError("points must be finite; drop the rows that hold NaN or infinity")
    return cloud


class Model:
    """A trained model.

    Attributes:
        about: What its file says of its training: experiment, size, data, validation scores and phrases.
    """

    def __init__(self, pipeline: Pipeline, about: dict[str, Any]) -> None:
        self.pipeline = pipeline
        self.about = about
        self.category = pipeline.category.name
        self.part_names = pipeline.category.part_names
        self.completes = pipeline.network is not None and pipeline.network.completes
        self.varies = self.completes and pipeline.completer.varies
        self.phrasebook = Phrasebook(pipeline.category, about["phrases"]) if self.completes and pipeline.text else None

    def complete(
        self,
        points: ArrayLike,
        prompt: str | None = None,
        up: str = "auto",
        front: str = "auto",
        samples: int = 1,
        seed: int = 0,
        replace: str | Sequence[str] = (),
        new_points: int | None = None,
        dataset_frame: bool = False,
        hedge: bool = False,
    ) -> list[Completion]:
        """Complete (N, 3) points in any units. Gives an :class:`InputWarning` if the input looks wrong.

        Args:
            prompt: Describes the missing part. Without one, what seems to be missing is added.
            up: ``"y"``, ``"-z"`` and so on; ``"auto"`` chooses between y and z.
            front: The axis that the object faces; ``"auto"`` finds any heading.
            samples: How many answers. The first is the most typical; the others vary what the prompt leaves open.
            replace: Parts to remove first.
            new_points: How many points to add; by default as many as the network gives.
            dataset_frame: Says that the points are in the training data's frame, which some models require.
            hedge: For PartFlow: a blur over the likely answers, which lies nearer the truth on average than any one.
        """
        parts = [replace] if isinstance(replace, str) else replace
        options = Options(prompt, up, front, samples, seed, parts, new_points, dataset_frame, hedge)
        self.check(options)
        placed_cloud = self._one(points, options)
        [answers] = self.complete_placed([placed_cloud], options)
        completions = list(answers)
        _warn(placed_cloud)
        return completions

    def segment(
        self, points: ArrayLike, up: str = "auto", front: str = "auto", dataset_frame: bool = False
    ) -> np.ndarray:
        """(N,) indices into :attr:`part_names`; -1 for floor and stray points."""
        placed_cloud = self._one(points, Options(up=up, front=front, dataset_frame=dataset_frame))
        _warn(placed_cloud)
        return placed_cloud.labels

    @torch.no_grad()
    def swap_part(
        self, points: ArrayLike, donor: ArrayLike, part: str, up: str = "auto", front: str = "auto"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Complete ``points`` with one part's feature taken from ``donor``. Needs a PPCC model.

        Returns:
            (2048, 3) points in the frame of ``points``, without the input, and their (2048,) labels.
        """
        self.check(Options())
        index = self.pipeline.category.find_part(part)
        placements = [self._one(cloud, Options(up=up, front=front)).placement for cloud in (points, donor)]
        seen, frame = self.pipeline.observe(sample_points(self.pipeline, placements))
        swapped = self.pipeline.completer.swap_part(seen, index)
        assert swapped.labels is not None
        return placements[0].leave(frame.leave(swapped.points)[0].cpu().numpy()), swapped.labels[0].cpu().numpy()

    def check(self, options: Options) -> None:
        """Refuse options that no input could satisfy."""
        if not self.completes:
            raise PartlabError(
                "this model cannot complete shapes; give the run of a completion stage, such as partflow"
            )
        if options.prompt is not None:
            if self.phrasebook is None:
                raise PartlabError("this model takes no prompt; leave it out, or use a partflow or p2m2 model")
            self.phrasebook.check(options.prompt, denials=self.pipeline.completer.chooses_parts)
        if options.hedge and (options.samples > 1 or not self.pipeline.completer.hedges):
            raise PartlabError("hedging needs a partflow model, and gives one answer; leave out --hedge (hedge=)")
        for name in options.replace:
            self.pipeline.category.find_part(name)
        if not 1 <= options.samples <= MAX_SAMPLES:
            raise PartlabError(f"samples must be between 1 and {MAX_SAMPLES}, not {options.samples}")
        if options.new_points is not None and not 1 <= options.new_points <= MAX_NEW_POINTS:
            raise PartlabError(f"the number of new points must be between 1 and {MAX_NEW_POINTS:,}")
        if options.seed < 0:
            raise PartlabError(f"seed must be 0 or more, not {options.seed}")

    def _one(self, points: ArrayLike, options: Options) -> PlacedCloud:
        [placed_cloud] = self.prepare([_as_cloud(points)], options)
        if isinstance(placed_cloud, PartlabError):
            raise placed_cloud
        return placed_cloud

    @torch.no_grad()
    def prepare(self, clouds: Sequence[np.ndarray], options: Options) -> list[PlacedCloud | PartlabError]:
        """Place and segment clouds as one batch. A cloud that cannot be used gives its error instead."""
        up = options.up
        front = options.front
        if self.pipeline.segmenter is None and len(self.part_names) > 1:
            raise PartlabError("this model has no segmenter; give the run of a segmentation or completion stage")
        if self.pipeline.frame == "dataset" and self.completes:
            if not options.dataset_frame:
                raise PartlabError(
                    "this model was trained with --data.frame dataset and needs its input centred and scaled like the "
                    "complete shape; if it is, pass --dataset-frame (dataset_frame=True), else train a default model"
                )
            up = self.pipeline.up if up == "auto" else up
            front = self.pipeline.front if front == "auto" else front
        results: dict[int, PlacedCloud | PartlabError] = {}
        distinct = {}
        for index, cloud in enumerate(clouds):
            try:
                distinct[index] = distinct_sample(cloud, options.seed)
            except PartlabError as error:
                results[index] = error
        placements = place(self.pipeline, list(distinct.values()), up, front, with_verdict=True) if distinct else []
        for index, placement in zip(distinct, placements, strict=True):
            results[index] = self._segment_placed(clouds[index], placement)
        return [results[index] for index in range(len(clouds))]

    def _segment_placed(self, cloud: np.ndarray, placement: Placement) -> PlacedCloud | PartlabError:
        verdict = Verdict.UPRIGHT if placement.verdict is None else Verdict(int(placement.verdict.argmax()))
        caution = {
            Verdict.TIPPED: f"it does not seem upright with {placement.up} up; check the up axis, or level it",
            Verdict.FOREIGN: f"it does not look like one {self.category}: another object, a fragment, a whole room? "
            "Crop it to the object, or use a model of its category",
        }.get(verdict)
        if not placement.up_is_sure:
            also = f" Also, {caution}" if caution else ""
            return UnclearUpError(f"cannot tell whether y or z is up; give --up y or --up z (up= in Python).{also}")
        labels = part_logits(self.pipeline, placement.points).argmax(1)
        return PlacedCloud(
            cloud, placement, labels, spread_labels(placement, labels, cloud), [caution] if caution else []
        )

    def _plan(self, placed_cloud: PlacedCloud, options: Options) -> _Plan:
        replaced = [self.pipeline.category.find_part(name) for name in options.replace]
        remaining = placed_cloud.placement.points[~np.isin(placed_cloud.sample_labels, replaced)]
        if len(remaining) < MIN_POINTS:
            placed_cloud.cautions.append("nothing would be left without the replaced parts, so no points were added")
            return _Plan(placed_cloud.placement, [], [])
        placement = replace(placed_cloud.placement, points=remaining)
        if self.phrasebook is None:
            return _Plan(placement, list(range(len(self.part_names))), [None] * options.samples)
        shares = np.bincount(placed_cloud.sample_labels, minlength=len(self.part_names)) / len(
            placed_cloud.sample_labels
        )
        if self.pipeline.completer.chooses_parts:
            text, parts = self.phrasebook.as_typed(options.prompt, shares.tolist(), replaced)
        else:
            text, parts = self.phrasebook.request(options.prompt, shares.tolist(), replaced)
            if not parts:
                placed_cloud.cautions.append(NOTHING_MISSING)
                return _Plan(placement, [], [])
        assert self.pipeline.text is not None
        if guesses := [f"{word!r} as {known!r}" for word, known in self.pipeline.text.guesses(text).items()]:
            placed_cloud.cautions.append(
                f"the model read {', '.join(guesses)}; `partlab info` lists the words that it knows"
            )
        if present := [self.part_names[p] for p in parts if p not in replaced and shares[p] > MIN_WHOLE_PART_SHARE]:
            placed_cloud.cautions.append(
                f"it seems to have its {present[0]} already; to swap it, replace it (--replace {present[0]})"
            )
        if self.varies:
            return _Plan(placement, parts, [text] * options.samples)
        return _Plan(placement, parts, self.phrasebook.variations(text, parts, options.samples, options.seed))

    def _grow(self, requests: Sequence[tuple[Placement, str | None, int]], options: Options) -> Iterator[Grown]:
        """New points for each placed cloud, prompt and sample number."""
        count = min(options.new_points or Observation.count, MAX_DRAWN_POINTS)
        for start in range(0, len(requests), CLOUDS_AT_ONCE):
            batch = requests[start : start + CLOUDS_AT_ONCE]
            clouds = [sample_points(self.pipeline, [p], seed=options.seed + sample) for p, _, sample in batch]
            prompts = [prompt or "" for _, prompt, _ in batch]
            samples = [sample for *_, sample in batch]
            seeds = [options.seed] * len(batch)
            with torch.no_grad(), fast_layers(self.pipeline.device, self.about.get("size")):
                prediction = self.pipeline(torch.cat(clouds), prompts, samples, seeds, count, options.hedge)
            for row, points in enumerate(prediction.points.cpu().numpy()):
                if prediction.lacking is not None and not prediction.lacking[row].any():
                    yield NOTHING
                else:
                    yield points, None if prediction.labels is None else prediction.labels[row].cpu().numpy()

    def complete_placed(self, placed_clouds: Sequence[PlacedCloud], options: Options) -> list[Iterator[Completion]]:
        """Each cloud's answers. They are made as they are taken, so take them in order, cloud by cloud."""
        plans = [self._plan(placed_cloud, options) for placed_cloud in placed_clouds]
        requests = [(plan.placement, prompt, sample) for plan in plans for sample, prompt in enumerate(plan.prompts)]
        owners = [number for number, plan in enumerate(plans) for _ in plan.prompts]
        grown = zip(owners, self._grow(requests, options), strict=True)

        def answers(number: int) -> Iterator[Completion]:
            placed_cloud = placed_clouds[number]
            plan = plans[number]
            if not plan.prompts:
                unchanged = self._join(placed_cloud, plan, None, NOTHING, replace(options, replace=()))
                yield from [unchanged] * options.samples
            for sample, prompt in enumerate(plan.prompts):
                # An earlier cloud's answers may have been left untaken.
                new = next(new for owner, new in grown if owner == number)
                if not sample and not len(new[0]):
                    placed_cloud.cautions.append(NOTHING_MISSING)
                yield self._join(placed_cloud, plan, prompt or None, new, options)

        return [answers(number) for number in range(len(plans))]

    @torch.no_grad()
    def _join(
        self, placed_cloud: PlacedCloud, plan: _Plan, prompt: str | None, grown: Grown, options: Options
    ) -> Completion:
        placement, parts, _ = plan
        new, labels = grown
        if labels is None and len(parts) == 1:
            labels = np.full(len(new), parts[0])
        elif labels is None:
            context = sample_points(self.pipeline, [placement], 2 * len(new))[0].cpu().numpy()
            logits = part_logits(self.pipeline, np.concatenate([new, context]))[: len(new)]
            labels = np.array(parts)[logits[:, parts].argmax(1)]
        if options.new_points is not None and len(new):
            new, labels = resample(new, labels, options.new_points, options.seed)
        kept = ~np.isin(placed_cloud.labels, [self.pipeline.category.find_part(name) for name in options.replace])
        given = placed_cloud.cloud if kept.all() else placed_cloud.cloud[kept]
        points = np.concatenate([given, placement.leave(new)])
        generated = np.arange(len(points)) >= len(given)
        labels = np.concatenate([placed_cloud.labels[kept], labels], dtype=np.int32)
        return Completion(points, generated, labels, kept, prompt, placement.up, placement.rotation[2])


def _warn(placed_cloud: PlacedCloud) -> None:
    for caution in placed_cloud.cautions:
        warnings.warn(caution, InputWarning, stacklevel=3)


def load(model: str | Path, device: str = "cpu", networks: NetworkClasses = ()) -> Model:
    """Open a run folder or its ``model.safetensors``. No code from the file runs, and nothing is downloaded.

    Args:
        networks: Your own network classes, if the model was trained with any.
    """
    pipeline, about, _ = model_file.read(model, networks)
    try:
        pipeline = pipeline.to(device)
    except (RuntimeError, AssertionError) as error:
        raise PartlabError(f"the device {device!r} is not available; use cpu") from error
    try:
        return Model(pipeline, about)
    except (KeyError, TypeError) as error:
        raise PartlabError(f"{model}: its list of phrases is damaged; copy or train it again") from error
