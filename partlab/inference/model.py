"""The Python API: :func:`load` a model, then complete and segment clouds in their own frame."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace as updated
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from partlab.errors import InputWarning, PartlabError
from partlab.files import Cloud
from partlab.files.objects import as_cloud
from partlab.inference import model_file
from partlab.inference.cautions import floor_cautions, input_cautions
from partlab.inference.evidence import camera_position, seen_through
from partlab.inference.growing import NOTHING, Grown, Order, grow
from partlab.inference.kinds import NetworkClasses
from partlab.inference.labelling import part_logits, resample, spread_labels
from partlab.inference.lengths import UNITS
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement, distinct_sample, place, recognise
from partlab.inference.placement import samples as sample_points
from partlab.inference.planning import MIN_KIND_PROBABILITY, NOTHING_MISSING, Plan, Planner
from partlab.inference.precision import fast_layers
from partlab.inference.records import Completion, Options, PlacedCloud
from partlab.nets import Observation
from partlab.ops.threads import serial_numpy
from partlab.shapes.frames import axis_name

MAX_SAMPLES = 100
MAX_NEW_POINTS = 10_000_000
ANSWERS_AT_ONCE = 32
# Past this many, further points are placed between those that the network draws.
MAX_DRAWN_POINTS = 2**16


class Model:
    """A trained model.

    Attributes:
        about: What its file says of its training: experiment, size, data, validation scores and phrases.
        categories: Those that it tells apart.
    """

    def __init__(self, pipeline: Pipeline, about: dict[str, Any]) -> None:
        self.pipeline = pipeline
        self.about = about
        self.category = pipeline.category.name
        self.part_names = pipeline.category.part_names
        self.completes = pipeline.completes
        self.categories = list(pipeline.completer.kinds) if pipeline.recognises else [self.category]
        self.varies = self.completes and (pipeline.completer.varies or len(pipeline.priors) > 0)
        self.planner = Planner(pipeline, about)

    def complete(
        self,
        points: Any,
        prompt: str | None = None,
        up: str | ArrayLike = "auto",
        front: str = "auto",
        samples: int = 1,
        seed: int = 0,
        replace: str | Sequence[str] = (),
        new_points: int | None = None,
        dataset_frame: bool = False,
        hedge: bool = False,
        category: str | None = None,
        unit: str = "m",
        floor: float | None = None,
        camera: ArrayLike | None = None,
    ) -> list[Completion]:
        """Complete an object in any units. Gives an :class:`InputWarning` if the input looks wrong.

        Args:
            points: (N, 3) numbers, what ``read_cloud`` gives, or a cloud or mesh of Open3D or trimesh.
            prompt: Describes the missing part. Without one, what seems to be missing is added.
            up: ``"y"``, ``"-z"`` or a vector. With ``"auto"`` a surface model finds any direction, and others y or z.
            front: The axis that the object faces; ``"auto"`` finds any heading.
            samples: How many answers. The first is the most typical; the others vary what the prompt leaves open.
            replace: Parts to remove first.
            new_points: How many points to add; by default as many as the network gives.
            dataset_frame: Says that the points are in the training data's frame, which some models require.
            hedge: For PartFlow: a blur over the likely answers, which lies nearer the truth on average than any one.
            category: One of :attr:`categories`, if the model is not to recognise it.
            unit: That of ``points``: m, cm, mm, in or ft. It matters only to a prompt that gives a length.
            floor: The height of the floor along ``up``, in the units of ``points``.
            camera: Where the one sensor stood that saw all the points.
        """
        parts = [replace] if isinstance(replace, str) else replace
        options = Options(
            prompt=prompt,
            up=axis_name(up),
            front=front,
            samples=samples,
            seed=seed,
            replace=parts,
            new_points=new_points,
            dataset_frame=dataset_frame,
            hedge=hedge,
            category=category,
            unit=unit,
            floor=floor,
            camera=None if camera is None else camera_position(camera),
        )
        self.check(options)
        source = as_cloud(points)
        placed_cloud = self._one(source, options)
        [answers] = self.complete_placed([placed_cloud], options)
        completions = [updated(answer, source=source) for answer in answers]
        _warn(placed_cloud)
        return completions

    def segment(
        self,
        points: Any,
        up: str = "auto",
        front: str = "auto",
        dataset_frame: bool = False,
        category: str | None = None,
    ) -> np.ndarray:
        """(N,) indices into :attr:`part_names`; -1 for floor and stray points. A mesh gets one for each vertex."""
        source = as_cloud(points)
        placed_cloud = self._one(source, Options(up=up, front=front, dataset_frame=dataset_frame, category=category))
        _warn(placed_cloud)
        if source.mesh is None:
            return placed_cloud.labels
        return spread_labels(placed_cloud.placement, placed_cloud.sample_labels, np.nan_to_num(source.mesh.points))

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
        placements = [self._one(as_cloud(cloud), Options(up=up, front=front)).placement for cloud in (points, donor)]
        seen, frame = self.pipeline.observe(sample_points(self.pipeline, placements))
        swapped = self.pipeline.completer.swap_part(seen, index)
        assert swapped.labels is not None
        return placements[0].leave(frame.leave(swapped.points)[0].cpu().numpy()), swapped.labels[0].cpu().numpy()

    def parts_of(self, kind: str | None) -> list[int]:
        """The indices into :attr:`part_names` that an object of a recognised kind, or of any, can have."""
        return list(self.pipeline.completer.kinds[kind] if kind else range(len(self.part_names)))

    def check(self, options: Options) -> None:
        """Refuse options that no input could satisfy."""
        if not self.completes:
            raise PartlabError(
                "this model cannot complete shapes; give the run of a completion stage, such as partflow"
            )
        if options.prompt is not None:
            self.planner.check_prompt(options.prompt, self._kind(options))
        if options.hedge and (options.samples > 1 or not self.pipeline.completer.hedges):
            raise PartlabError("hedging needs a partflow model, and gives one answer; leave out --hedge (hedge=)")
        for name in options.replace:
            self.pipeline.category.find_part(name)
        if not 1 <= options.samples <= MAX_SAMPLES:
            raise PartlabError(f"samples must be between 1 and {MAX_SAMPLES}, not {options.samples}")
        if options.new_points is not None and not 1 <= options.new_points <= MAX_NEW_POINTS:
            raise PartlabError(f"the number of new points must be between 1 and {MAX_NEW_POINTS:,}")
        if options.unit not in UNITS:
            raise PartlabError(f"--unit (unit=) must be one of {', '.join(UNITS)}, not {options.unit!r}")
        if options.floor is not None and not np.isfinite(options.floor):
            raise PartlabError(f"--floor (floor=) must be a finite height, not {options.floor}")
        if options.seed < 0:
            raise PartlabError(f"seed must be 0 or more, not {options.seed}")

    def _kind(self, options: Options) -> str | None:
        """What the network is told that the object is."""
        if options.category is None:
            return None
        known = {name.lower(): name for name in self.categories}
        if (kind := known.get(options.category.strip().lower())) is None:
            raise PartlabError(
                f"--category (category=) {options.category!r} is none of this model's: {', '.join(self.categories)}"
            )
        return kind if self.pipeline.recognises else None

    def _one(self, cloud: Cloud, options: Options) -> PlacedCloud:
        [placed_cloud] = self.prepare([cloud], options)
        if isinstance(placed_cloud, PartlabError):
            raise placed_cloud
        return placed_cloud

    @torch.no_grad()
    @serial_numpy
    def prepare(self, clouds: Sequence[Cloud], options: Options) -> list[PlacedCloud | PartlabError]:
        """Place and segment clouds as one batch. A cloud that cannot be used gives its error instead."""
        up = options.up
        front = options.front
        kind = self._kind(options)
        if self.pipeline.segmenter is None and len(self.part_names) > 1 and not self.pipeline.recognises:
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
                distinct[index] = distinct_sample(cloud.points, options.seed)
            except PartlabError as error:
                results[index] = error
        cameras = [clouds[index].camera if options.camera is None else options.camera for index in distinct]
        with fast_layers(self.pipeline.device, self.pipeline.network if self.pipeline.recognises else None):
            placements = place(self.pipeline, list(distinct.values()), up, front, True, kind, cameras)
        for index, placement in zip(distinct, placements, strict=True):
            try:
                cautions = input_cautions(self.pipeline, placement, kind_is_given=options.category is not None)
                if options.floor is not None:
                    placement.set_floor(options.floor)
                points = clouds[index].points
                results[index] = PlacedCloud(points, placement, *self._segmented(points, placement), cautions)
            except PartlabError as error:
                results[index] = error
        return [results[index] for index in range(len(clouds))]

    def _segmented(self, cloud: np.ndarray, placement: Placement) -> tuple[np.ndarray, np.ndarray]:
        """The labels of the placed sample, and of the whole cloud."""
        labels = placement.labels
        if labels is None:
            labels = part_logits(self.pipeline, placement.points).argmax(1)
        return labels, spread_labels(placement, labels, cloud)

    def _suit_kind_to_prompt(self, placed_cloud: PlacedCloud, options: Options) -> None:
        """A seat that is to get a back is a chair, although it looks like a stool or a table."""
        if options.prompt is None or options.category is not None:
            return
        if (kind := self.planner.prompted_kind(options.prompt, placed_cloud.placement)) is not None:
            placement = updated(placed_cloud.placement)
            if placement.kind_odds[kind] + placement.kind_odds.get("stool", 0) < MIN_KIND_PROBABILITY:
                placed_cloud.cautions.append(f"it looks like a {placement.kind}; the prompt makes it a {kind}")
            recognise(self.pipeline, [placement], placement.front_is_found, kind)
            placed_cloud.placement = placement
            placed_cloud.sample_labels, placed_cloud.labels = self._segmented(placed_cloud.cloud, placement)

    def _grow(self, requests: Sequence[tuple[Placement, str | None, int]], options: Options) -> Iterator[Grown]:
        """New points for each placed cloud, prompt and sample number."""
        count = min(options.new_points or Observation.count, MAX_DRAWN_POINTS)
        for start in range(0, len(requests), ANSWERS_AT_ONCE):
            orders = []
            for placement, prompt, sample in requests[start : start + ANSWERS_AT_ONCE]:
                [points] = sample_points(self.pipeline, [placement], seed=options.seed + sample)
                orders.append(Order(placement, points, prompt or "", sample, options.seed))
            with fast_layers(self.pipeline.device, self.pipeline.network):
                grown = grow(self.pipeline, orders, count, options.hedge)
            yield from grown

    def complete_placed(self, placed_clouds: Sequence[PlacedCloud], options: Options) -> list[Iterator[Completion]]:
        """Each cloud's answers. They are made as they are taken, so take them in order, cloud by cloud.

        Options that do not suit a cloud's kind are refused when its first answer is taken.
        """
        plans: dict[int, Plan] = {}
        errors: dict[int, PartlabError] = {}
        for number, placed_cloud in enumerate(placed_clouds):
            try:
                self._suit_kind_to_prompt(placed_cloud, options)
                plans[number] = self.planner.plan(placed_cloud, options)
            except PartlabError as error:
                errors[number] = error
        requests = [
            (plan.placement, text, sample) for plan in plans.values() for sample, text in enumerate(plan.prompts)
        ]
        owners = [number for number, plan in plans.items() for _ in plan.prompts]
        grown = zip(owners, self._grow(requests, options), strict=True)

        def answers(number: int) -> Iterator[Completion]:
            if number in errors:
                raise errors[number]
            placed_cloud = placed_clouds[number]
            plan = plans[number]
            if not plan.prompts:
                yield from [self._join(placed_cloud, plan, None, NOTHING, options)] * options.samples
            for sample, prompt in enumerate(plan.prompts):
                # An earlier cloud's answers may have been left untaken.
                new = next(new for owner, new in grown if owner == number)
                if not sample and not len(new.points):
                    placed_cloud.cautions.append(NOTHING_MISSING)
                yield self._join(placed_cloud, plan, prompt or None, new, options)

        return [answers(number) for number in range(len(placed_clouds))]

    @torch.no_grad()
    def _labels(self, new: Grown, plan: Plan) -> np.ndarray:
        if new.labels is not None:
            return new.labels
        if len(plan.parts) == 1:
            return np.full(len(new.points), plan.parts[0])
        context = sample_points(self.pipeline, [plan.placement], 2 * len(new.points))[0].cpu().numpy()
        logits = part_logits(self.pipeline, np.concatenate([new.points, context]))[: len(new.points)]
        return np.array(plan.parts)[logits[:, plan.parts].argmax(1)]

    @serial_numpy
    def _join(
        self, placed_cloud: PlacedCloud, plan: Plan, prompt: str | None, new: Grown, options: Options
    ) -> Completion:
        placement = plan.placement
        # A part that is asked for may well stand where the camera saw none.
        if placement.camera is not None and len(new.points) and options.prompt is None and not plan.replaced:
            returns = np.concatenate([placement.points, placement.clutter])
            new = new.only(~seen_through(new.points, returns, placement.enter(placement.camera), placement.diagonal))
        if options.floor is not None:
            placed_cloud.cautions += floor_cautions(placement, new.points)
        new_labels = self._labels(new, plan)
        rows = np.flatnonzero(~np.isin(new_labels, plan.denied))
        new_points = new.points[rows]
        if options.new_points is not None and len(rows):
            new_points, origins = resample(new_points, options.new_points, options.seed)
            rows = rows[origins]
        kept = ~np.isin(placed_cloud.labels, plan.replaced)
        given = placed_cloud.cloud if kept.all() else placed_cloud.cloud[kept]
        confidence = None
        if new.confidence is not None:
            confidence = np.concatenate([np.ones(len(given), np.float32), new.confidence[rows]], dtype=np.float32)
        return Completion(
            points=np.concatenate([given, placement.leave(new_points)]),
            generated=np.arange(len(given) + len(rows)) >= len(given),
            labels=np.concatenate([placed_cloud.labels[kept], new_labels[rows]], dtype=np.int32),
            kept=kept,
            prompt=prompt,
            up=placement.up,
            front=placement.rotation[2],
            category=placement.kind or self.category,
            confidence=confidence,
            part_names=self.part_names,
            source=Cloud(placed_cloud.cloud),
        )


def _warn(placed_cloud: PlacedCloud) -> None:
    for caution in placed_cloud.cautions:
        warnings.warn(caution, InputWarning, stacklevel=3)


def load(model: str | Path, device: str = "cpu", networks: NetworkClasses = ()) -> Model:
    """Open ``"furniture"``, a run folder or its ``model.safetensors``. No code from it runs; nothing is downloaded.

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
