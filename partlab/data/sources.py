"""From a folder that the user names to cached shapes in partlab's frame."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from zlib import crc32

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from partlab import ops
from partlab.data.cache import CachedShapes, cached, digest, write_shapes
from partlab.data.readers import find_reader
from partlab.data.readers.base import Reader
from partlab.data.readers.builtin import Builtin
from partlab.errors import PartlabError
from partlab.inference.cleaning import MIN_POINTS
from partlab.shapes import furniture
from partlab.shapes.categories import Category
from partlab.shapes.frames import orientation, to_unit_sphere
from partlab.shapes.sampling import choose_rows
from partlab.shapes.shape import UNLABELLED, Shape

log = logging.getLogger(__name__)
BUILTIN = "builtin"
MAX_CACHED_POINTS = 10_000
MATCHED_SHAPES = 24
MATCHED_POINTS = 256


@dataclass
class Source:
    """A folder of shapes or scans.

    Args:
        path: The folder, or ``builtin`` for the generator.
        up: Its up axis, such as ``z``. Found when not given.
        front: The axis that its objects face, such as ``-y``. Found when not given.
        weight: How often each of its shapes is drawn, relative to those of other sources.
        simulate: For scans: the folder holds complete shapes, of which training sees only simulated scans.
    """

    path: str
    up: str | None = None
    front: str | None = None
    weight: float = 1.0
    simulate: bool = False


@cache
def code_version() -> str:
    """Changes whenever code that shapes the cache does."""
    package = Path(__file__).parents[1]
    patterns = ("shapes/**/*.py", "files/*.py", "data/**/*.py")
    return digest([crc32(path.read_bytes()) for pattern in patterns for path in sorted(package.glob(pattern))])


class SourceReader:
    """One source, with its splits prepared on demand so that fitting never touches the test split."""

    def __init__(
        self, source: Source, category: Category, builtin_shapes: int, skip_damaged: bool, scans: bool
    ) -> None:
        if not source.weight > 0:
            raise PartlabError(f"the weight of {source.path} must be above 0, not {source.weight}")
        self.source = source
        self.category = category
        self.skip_damaged = skip_damaged
        self.holds_scans = scans and not source.simulate
        self.builtin_shapes = builtin_shapes if source.path == BUILTIN else None
        self.reader: Reader = (
            Builtin(category, builtin_shapes)
            if source.path == BUILTIN
            else find_reader(Path(source.path).expanduser(), category, self.holds_scans)
        )
        given_up, given_front = (None if axis == "auto" else axis for axis in (source.up, source.front))
        self.up = given_up or self.reader.up
        self.front = given_front or (self.reader.front if self.up == self.reader.up else None)

    def split(self, split: str) -> CachedShapes:
        stamps = [
            (path.resolve(), path.exists() and (path.stat().st_size, path.stat().st_mtime_ns))
            for path in self.reader.files(split)
        ]
        settings = (self.category.name, self.category.part_names, self.builtin_shapes, self.up, self.front)
        key = digest(
            code_version(), type(self.reader).__name__, settings, self.holds_scans, self.skip_damaged, split, stamps
        )
        return CachedShapes(cached(key, lambda folder: write_shapes(self._prepared(split), folder)))

    def _checked(self, split: str) -> Iterator[Shape]:
        try:
            for place, read in self.reader.entries(split):
                try:
                    shape = read()
                    self._check(shape)
                except (ValueError, OSError, KeyError, IndexError, TypeError) as error:
                    cause = str(error) if place in str(error) else f"{place}: {error}"
                    if not self.skip_damaged:
                        raise PartlabError(f"{cause}. Repair it, or pass --data.skip_damaged true") from error
                    log.warning("Skipped %s", cause)
                else:
                    yield shape
        except (OSError, KeyError) as error:
            raise PartlabError(f"{self.source.path}: cannot read its {split} split ({error})") from error

    def _check(self, shape: Shape) -> None:
        for points in (shape.points, shape.complete):
            if points is not None and not (
                len(points) >= MIN_POINTS and np.isfinite(points).all() and np.ptp(points, axis=0).any()
            ):
                raise ValueError(f"a shape needs at least {MIN_POINTS} distinct, finite points")
        parts = len(self.category.parts)
        if self.holds_scans or self.source.simulate or self.category.clustered:
            shape.labels = None
        elif shape.labels is not None and not (shape.labels.min() >= UNLABELLED and shape.labels.max() < parts):
            raise ValueError(f"labels must run from 0 to {parts - 1}, for {', '.join(self.category.part_names)}")

    def _prepared(self, split: str) -> Iterator[Shape]:
        rotation = self._rotation
        console = Console(stderr=True)
        shapes = track(
            self._checked(split),
            f"Preparing {split} shapes",
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        for shape in shapes:
            rng = np.random.default_rng(crc32(shape.id.encode()))
            rows = rng.permutation(len(shape.points))[:MAX_CACHED_POINTS]
            clouds = [shape.points[rows]]
            if shape.complete is not None:
                clouds.append(shape.complete[rng.permutation(len(shape.complete))[:MAX_CACHED_POINTS]])
            both = np.concatenate(clouds).astype(np.float64) @ rotation.T
            both = both if self.reader.normalised else to_unit_sphere(both)
            labels, instances = (None if marks is None else marks[rows] for marks in (shape.labels, shape.instances))
            complete = both[len(rows) :] if clouds[1:] else None
            yield Shape(shape.id, both[: len(rows)], labels, shape.styles, complete, instances)

    @cached_property
    def _rotation(self) -> np.ndarray:
        """Scans each have a pose of their own, which the segmenter finds. Shapes share one."""
        if self.holds_scans or (self.up and self.front):
            return orientation(self.up or "y", self.front if self.up else None)
        if self.category.name not in furniture.DESIGNERS:
            if self.up is None:
                raise PartlabError(
                    f"{self.source.path}: cannot tell which way a {self.category.name} stands; "
                    f"give the source as '{{path: {self.source.path}, up: z}}', or with up: y"
                )
            return orientation(self.up)
        up, front = self._match_pose()
        log.info("%s: found %s up and %s front", self.source.path, up, front)
        return orientation(up, front)

    def _match_pose(self) -> tuple[str, str]:
        """The axes under which the source's shapes look most like generated ones."""

        def stacked(clouds: list[np.ndarray]) -> torch.Tensor:
            picked = [to_unit_sphere(cloud)[choose_rows(len(cloud), MATCHED_POINTS)] for cloud in clouds]
            return torch.tensor(np.stack(picked), dtype=torch.float32)

        # The test split is read only from a source that has no other, and so cannot be fitted on.
        fitted = islice(chain.from_iterable(map(self._checked, ("train", "val"))), MATCHED_SHAPES)
        first = list(fitted) or islice(self._checked("test"), MATCHED_SHAPES)
        theirs = stacked([shape.points for shape in first])
        ours = stacked(
            [furniture.generate(self.category.name, number, 1024).points for number in range(MATCHED_SHAPES)]
        )

        def mismatch(pose: tuple[str, str]) -> float:
            posed = theirs @ torch.tensor(orientation(*pose).T, dtype=torch.float32)
            distances = ops.chamfer(posed.repeat_interleave(len(ours), 0), ours.repeat(len(posed), 1, 1), squared=False)
            return float(distances.view(len(posed), -1).amin(1).mean())

        fronts = [self.front] if self.front else [sign + axis for axis in "zyx" for sign in "+-"]
        return min(
            ((up, f) for up in ([self.up] if self.up else ["y", "z"]) for f in fronts if f[-1] != up[-1]), key=mismatch
        )
