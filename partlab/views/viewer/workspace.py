"""One tab's clouds and results, apart from how they are shown."""

import re
import warnings
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from partlab.errors import InputWarning, PartlabError, UnclearUpError
from partlab.files import Cloud, read_cloud, write_cloud
from partlab.files.columns import HOW_TO_NAME
from partlab.inference.model import Model
from partlab.inference.records import Completion, Options, PlacedCloud
from partlab.views.viewer import wording

MAX_DRAWN_RESULTS = 6
MAX_KEPT_POINTS = 50_000_000


@dataclass(frozen=True)
class Source:
    """A cloud on offer, and the axes that it is first opened with. ``load`` takes ``columns`` by keyword."""

    load: Callable[..., Cloud]
    pose: Options
    columns: str | None = None


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes
    cautions: list[str]


@dataclass(frozen=True, eq=False)
class Result:
    number: int
    title: str
    completion: Completion
    summary: str
    cautions: list[str]


@dataclass(frozen=True)
class OpenCloud:
    """A cloud with its own settings and results. If ``up_is_unclear``, it is placed only to be looked at."""

    name: str
    cloud: Cloud
    pose: Options
    placed: PlacedCloud
    up_is_unclear: bool
    removed: str | None = None
    results: tuple[Result, ...] = ()
    picked: Result | None = None

    @property
    def drawn_results(self) -> list[Result]:
        """The newest results, and among them the picked one however old it is."""
        ranked = sorted(self.results, key=lambda result: (result is self.picked, result.number))
        return sorted(ranked[-MAX_DRAWN_RESULTS:], key=lambda result: result.number)


def unused_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name} ({number})" for number in count(2))
    return name if name not in taken else next(other for other in numbered if other not in taken)


def _read_upload(file_name: str, content: bytes, columns: str | None) -> Cloud:
    with TemporaryDirectory() as folder:
        path = Path(folder) / f"upload{Path(file_name).suffix}"
        path.write_bytes(content)
        try:
            return read_cloud(path, columns=columns)
        except PartlabError as error:
            raise PartlabError(str(error).replace(str(path), file_name)) from error


@dataclass
class Workspace:
    """What a visitor can do. A request that is refused changes nothing.

    Attributes:
        pose: The axes that an upload is first opened with.
        set_aside: The clouds with results, other than the current one.
        awaiting_columns: The name and source of a file that was just refused until its columns are named.
        by_confidence: Whether new points are coloured by their confidence, and not by part.
    """

    model: Model
    sources: dict[str, Source]
    pose: Options
    current: OpenCloud | None = None
    set_aside: dict[str, OpenCloud] = field(default_factory=dict)
    awaiting_columns: tuple[str, Source] | None = None
    result_count: int = 0
    by_confidence: bool = False

    def parts(self, opened: OpenCloud | None) -> dict[str, int]:
        """The names and labels of the parts that a cloud's category has."""
        kind = opened.placed.placement.kind if opened and not opened.up_is_unclear else None
        return {self.model.part_names[part]: part for part in self.model.parts_of(kind)}

    def copy(self) -> Workspace:
        return replace(self, sources=dict(self.sources), set_aside=dict(self.set_aside))

    def _opened(self) -> OpenCloud:
        if self.current is None:
            raise PartlabError("Choose or upload a cloud first.")
        return self.current

    def _place(self, name: str, cloud: Cloud, pose: Options) -> OpenCloud:
        [placed] = self.model.prepare([cloud], pose)
        up_is_unclear = isinstance(placed, UnclearUpError)
        if up_is_unclear:
            [placed] = self.model.prepare([cloud], replace(pose, up="y", front="+z"))
        if isinstance(placed, PartlabError):
            raise PartlabError(f"{name}: {placed}")
        return OpenCloud(name, cloud, pose, placed, up_is_unclear)

    def _open_source(self, name: str, source: Source) -> None:
        self.awaiting_columns = None
        try:
            opened = self.set_aside.get(name) or self._place(name, source.load(columns=source.columns), source.pose)
        except PartlabError as error:
            if source.columns is not None or HOW_TO_NAME in str(error):
                self.awaiting_columns = name, source
            raise
        if self.current is not None and self.current.results:
            self.set_aside[self.current.name] = self.current
        self.set_aside.pop(name, None)
        self.sources[name] = source
        self.current = opened

    def open(self, name: str) -> None:
        if self.current is None or self.current.name != name:
            self._open_source(name, self.sources[name])

    def upload(self, file_name: str, content: bytes) -> None:
        name = Path(file_name).name
        self._open_source(unused_name(name, self.sources), Source(partial(_read_upload, name, content), self.pose))

    def name_columns(self, columns: str) -> None:
        if self.awaiting_columns is not None:
            name, source = self.awaiting_columns
            self._open_source(name, replace(source, columns=columns))

    def turn(self, up: str | None = None, front: str | None = None) -> None:
        """Change an axis. Results are in the file's own frame, so they stay."""
        opened = self._opened()
        pose = replace(opened.pose, up=up or opened.pose.up, front=front or opened.pose.front)
        if up and up[-1] == pose.front[-1]:
            pose.front = "auto"
        turned = self._place(opened.name, opened.cloud, pose)
        # Turned, it may be taken for another category.
        removed = opened.removed if opened.removed in self.parts(turned) else None
        self.current = replace(turned, removed=removed, results=opened.results, picked=opened.picked)

    def remove(self, part: str | None) -> None:
        self.current = replace(self._opened(), removed=part)

    def pick(self, title: str) -> None:
        opened = self._opened()
        picked = next((result for result in opened.results if result.title == title), opened.picked)
        self.current = replace(opened, picked=picked)

    def clear(self) -> None:
        self.current = replace(self._opened(), results=(), picked=None)

    def complete(self, prompt: str, others: int = 0) -> None:
        """Add the typical answer, or else some others, which are new each time."""
        opened = self._opened()
        if opened.up_is_unclear:
            raise PartlabError("Choose an axis under Up first.")
        self._check_room(opened)
        options = Options(
            prompt=prompt.strip() or None,
            samples=1 + others,
            seed=self.result_count if others else 0,
            replace=[opened.removed] if opened.removed else [],
        )
        self.model.check(options)
        placed = replace(opened.placed, cautions=[])
        [answers] = [list(answers) for answers in self.model.complete_placed([placed], options)]
        changed = [answer for answer in answers[bool(others) :] if answer.generated.any() or not answer.kept.all()]
        if not changed:
            raise PartlabError(". ".join(placed.cautions) or "Nothing was added; name a part in Prompt.")
        results = [self._record(answer, opened.removed, placed.cautions) for answer in changed]
        self.current = replace(opened, results=(*opened.results, *results), picked=results[-1])

    def _check_room(self, opened: OpenCloud) -> None:
        holders = [holder for holder in (opened, *self.set_aside.values()) if holder.results]
        if sum(len(result.completion.points) for holder in holders for result in holder.results) > MAX_KEPT_POINTS:
            raise PartlabError(
                f"The results hold over {MAX_KEPT_POINTS:,} points. Download those that you want, and press "
                f"Clear results on {' or '.join(holder.name for holder in holders)}."
            )

    def _record(self, answer: Completion, removed: str | None, cautions: list[str]) -> Result:
        self.result_count += 1
        account = wording.account(self.model, answer, removed)
        return Result(
            number=self.result_count,
            title=f"{self.result_count}: {account.title}",
            completion=answer,
            summary=f"Result {self.result_count} {account.summary}.",
            cautions=[*account.cautions, *cautions],
        )

    def export(self, suffix: str) -> Download:
        """The picked result as a file."""
        opened = self._opened()
        if opened.picked is None:
            raise PartlabError("There is no result to download yet; press Complete.")
        answer = opened.picked.completion
        stem = re.sub(r"[^\w.-]+", "_", str(Path(opened.name).with_suffix("")))
        with TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            path = Path(folder) / f"result{suffix}"
            write_cloud(path, replace(answer, source=opened.cloud).cloud())
            content = path.read_bytes()
        cautions = [str(warning.message) for warning in caught if warning.category is InputWarning]
        return Download(f"{stem}_completed_{opened.picked.number}{suffix}", content, cautions)
