"""From a folder that the user names to cached shapes in partlab's frame."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import torch
from rich.console import Console
from rich.progress import track

from partlab import ops
from partlab.data.cached_shapes import CachedShapes, SignedShape, cache_shapes
from partlab.data.readers import Role, find_reader, named_reader
from partlab.data.readers.base import Entry, Reader
from partlab.data.readers.builtin import Assorted, Builtin, Restyled
from partlab.data.workers import in_parallel
from partlab.digests import code_digest, digest
from partlab.errors import PartlabError
from partlab.inference.cleaning import MIN_POINTS
from partlab.shapes import furniture
from partlab.shapes.categories import FURNITURE, Category
from partlab.shapes.frames import orientation, to_unit_sphere, usual_front
from partlab.shapes.furniture.assortment import FURNITURE_POINTS
from partlab.shapes.sampling import choose_rows
from partlab.shapes.shape import UNLABELLED, Shape
from partlab.shapes.signatures import shape_signatures

log = logging.getLogger(__name__)
BUILTIN = "builtin"
ASSORTED = "assorted"
RESTYLED = "restyled"
GENERATORS = {
    BUILTIN: "the built-in generated furniture",
    ASSORTED: "the assorted generated furniture",
    RESTYLED: "the restyled generated furniture",
}
MAX_CACHED_POINTS = 10_000
MAX_PAIR_POINTS = 2**17
MATCHED_SHAPES = 24
MATCHED_POINTS = 256


@dataclass
class Source:
    """A folder of shapes or scans.

    Args:
        path: The folder, or a generator: ``builtin``, the far wider ``assorted``, or ``restyled``.
        up: Its up axis, such as ``z``. Found when not given.
        front: The axis that its objects face, such as ``-y``. Found when not given.
        weight: How often each of its shapes is drawn, relative to those of other sources.
        simulate: For scans and pairs: the folder holds complete shapes, of which simulated scans are made.
        reader: Your own reader of the folder: a class, its path, or ``{class_path, init_args}``.
    """

    path: str
    up: str | None = None
    front: str | None = None
    weight: float = 1.0
    simulate: bool = False
    reader: type[Reader] | dict[str, Any] | None = None


@cache
def code_version() -> str:
    """Changes whenever code that shapes the cache does."""
    package = Path(__file__).parents[1]
    patterns = ("shapes/**/*.py", "files/*.py", "data/**/*.py")
    return digest([crc32(path.read_bytes()) for pattern in patterns for path in sorted(package.glob(pattern))])


class SourceReader:
    """One source, with its splits prepared on demand so that fitting never touches the test split.

    Args:
        role: What the source is wanted for. One that is to be scanned in simulation must hold complete shapes.
    """

    def __init__(self, source: Source, category: Category, builtin_shapes: int, skip_damaged: bool, role: Role) -> None:
        if not source.weight > 0:
            raise PartlabError(f"the weight of {source.path} must be above 0, not {source.weight}")
        if source.simulate and role == "shapes":
            raise PartlabError(f"{source.path}: simulate is for --data.scans and for pairs; leave it out here")
        self.source = source
        self.category = category
        self.skip_damaged = skip_damaged
        self.simulated = source.simulate or (role == "pairs" and source.path in GENERATORS)
        self.role: Role = "shapes" if self.simulated else role
        self.reads_labels = role == "shapes" and not category.clustered
        self.holds_scans = self.role == "scans"
        self.builtin_shapes = builtin_shapes if source.path in GENERATORS else None
        self.reader: Reader
        if source.reader is not None:
            self.reader = named_reader(source.reader, Path(source.path).expanduser(), category)
        elif source.path == ASSORTED or (source.path == BUILTIN and category == FURNITURE):
            self.reader = Assorted(category, builtin_shapes)
        elif source.path == RESTYLED:
            self.reader = Restyled(category, builtin_shapes)
        elif source.path == BUILTIN:
            self.reader = Builtin(category, builtin_shapes)
        else:
            self.reader = find_reader(Path(source.path).expanduser(), category, self.role)
        given_up, given_front = (None if axis == "auto" else axis for axis in (source.up, source.front))
        self.up = given_up or self.reader.up
        self.front = given_front or (self.reader.front if self.up == self.reader.up else None)

    def split(self, split: str) -> CachedShapes:
        category = (self.category.name, self.category.part_names)
        use = (self.role, self.reads_labels, self.skip_damaged, self.up, self.front)
        origin = (self.reader.LAYOUT, self.builtin_shapes) if self.builtin_shapes else self.reader.root.resolve()
        subject = digest(origin, self.source.reader, category, use, split)
        stamps = [
            (path.resolve(), path.exists() and (path.stat().st_size, path.stat().st_mtime_ns))
            for path in self.reader.files(split)
        ]
        version = digest(code_version(), code_digest([type(self.reader)]), stamps)
        return cache_shapes(subject, version, lambda: self._prepared(split))

    def _read(self, entry: Entry) -> Shape | None:
        """The entry's shape, checked, or None if it is left out."""
        place, read = entry
        try:
            shape = read()
            if shape is None:
                return None
            self._check(shape)
        except (ValueError, OSError, KeyError, IndexError, TypeError) as error:
            cause = str(error) if place in str(error) else f"{place}: {error}"
            if not self.skip_damaged:
                raise PartlabError(f"{cause}. Repair it, or pass --data.skip_damaged true") from error
            log.warning("Skipped %s", cause)
            return None
        self._check_role(place, shape)
        return shape

    def _entries(self, split: str) -> Iterator[Entry]:
        try:
            yield from self.reader.entries(split)
        except (OSError, KeyError) as error:
            raise PartlabError(f"{self.source.path}: cannot read its {split} split ({error})") from error

    def _checked(self, split: str) -> Iterator[Shape]:
        return filter(None, map(self._read, self._entries(split)))

    def _check_role(self, place: str, shape: Shape) -> None:
        """A partial cloud must never pass for a complete shape."""
        if self.role == "shapes" and shape.complete is not None:
            raise PartlabError(
                f"{place} is a partial cloud with a complete counterpart, but complete shapes are needed here. Train "
                "on such pairs with experiments/pcn_pairs.yaml or another *_pairs file, or name the complete ones"
            )
        if self.role == "pairs" and shape.complete is None and not self.reader.CROPPED:
            raise PartlabError(
                f"{place} has no complete counterpart; put one of the same name in <split>_complete/. If the clouds "
                f"are complete, give the source as '{{path: {self.source.path}, simulate: true}}'"
            )

    def _check(self, shape: Shape) -> None:
        # A file's name may be in any encoding, and an id is hashed and written as UTF-8.
        shape.id = str(shape.id).encode(errors="surrogateescape").decode(errors="backslashreplace")
        for points in (shape.points, shape.complete):
            if points is None:
                continue
            if points.ndim != 2 or points.shape[1] != 3:
                raise ValueError(f"points must have shape (N, 3), not {points.shape}")
            if len(points) < MIN_POINTS or not np.isfinite(points).all() or not np.ptp(points, axis=0).any():
                raise ValueError(f"a shape needs at least {MIN_POINTS} distinct, finite points")
        parts = len(self.category.parts)
        if not self.reads_labels:
            shape.labels = None
        elif shape.labels is not None:
            if shape.labels.shape != shape.points.shape[:1]:
                raise ValueError(f"it has {len(shape.points)} points but {shape.labels.size} labels")
            if shape.labels.min() < UNLABELLED or shape.labels.max() >= parts:
                raise ValueError(f"labels must run from 0 to {parts - 1}, for {', '.join(self.category.part_names)}")

    def _signed(self, rotation: np.ndarray, shape: Shape) -> SignedShape:
        """Shuffled, cut down and in partlab's frame."""
        limit = FURNITURE_POINTS if self.category == FURNITURE else MAX_CACHED_POINTS
        limit = MAX_PAIR_POINTS if self.role == "pairs" else limit
        rng = np.random.default_rng(crc32(shape.id.encode()))
        rows = rng.permutation(len(shape.points))[:limit]
        clouds = [shape.points[rows]]
        if shape.complete is not None:
            clouds.append(shape.complete[rng.permutation(len(shape.complete))[:limit]])
        both = np.concatenate(clouds).astype(np.float64) @ rotation.T
        both = (both if self.reader.normalised else to_unit_sphere(both)).astype(np.float32)
        marks = {name: getattr(shape, name) for name in ("labels", "instances", "views")}
        marks = {name: values[rows] for name, values in marks.items() if values is not None}
        complete = None if shape.complete is None else both[len(rows) :]
        return replace(shape, points=both[: len(rows)], complete=complete, **marks), shape_signatures(shape)

    def _prepare(self, rotation: np.ndarray, entry: Entry) -> SignedShape | None:
        shape = self._read(entry)
        return None if shape is None else self._signed(rotation, shape)

    def _prepared(self, split: str) -> Iterable[SignedShape]:
        # Finding the axes reads the source too, and an LMDB file cannot be open twice.
        prepare = partial(self._prepare, orientation(*self.axes))
        entries = self._entries(split)
        shapes = filter(None, in_parallel(prepare, list(entries)) if self.reader.PARALLEL else map(prepare, entries))
        console = Console(stderr=True)
        title = f"Preparing {split} shapes"
        return track(shapes, title, console=console, transient=True, disable=not console.is_terminal)

    @cached_property
    def axes(self) -> tuple[str, str]:
        """Up and front. Scans each have a pose of their own, which the segmenter finds; shapes share one."""
        if self.role == "shapes" and not (self.up and self.front):
            if self.category.name in furniture.DESIGNERS:
                up, front = self._match_pose()
                log.info("%s: found %s up and %s front", self.source.path, up, front)
                return up, front
            if self.up is None:
                raise PartlabError(
                    f"{self.source.path}: cannot tell which way its shapes stand; "
                    f"give the source as '{{path: {self.source.path}, up: z}}', or with up: y"
                )
        up = self.up or "y"
        given_front = self.front if self.up or not self.holds_scans else None
        return up, given_front or usual_front(up)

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
