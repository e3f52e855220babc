"""One browser tab: its controls ask the workspace for something, and then show the workspace as it is."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import viser

from partlab.errors import PartlabError
from partlab.files import WRITABLE
from partlab.views.viewer import messages
from partlab.views.viewer.scene import Scene, ShownCloud
from partlab.views.viewer.wording import UNCLEAR_UP, reading_losses
from partlab.views.viewer.workspace import MAX_DRAWN_RESULTS, OpenCloud, Workspace

AXES = ("auto", "x", "y", "z", "-x", "-y", "-z")
NONE = "(none)"
BY_PART, BY_CONFIDENCE = "part", "confidence"
OTHERS = 3

logger = logging.getLogger(__name__)


def _offer(dropdown: viser.GuiDropdownHandle, options: Sequence[str], value: str | None) -> None:
    value = value or NONE
    dropdown.options = options if value in options else [value, *options]
    dropdown.value = value


def _axis_option(axis: str) -> str:
    return axis.strip().lower().removeprefix("+")


class Tab:
    def __init__(self, client: viser.ClientHandle, workspace: Workspace, worker: Executor) -> None:
        self.client = client
        self.workspace = workspace
        self.worker = worker
        self.scene = Scene(client)
        self.drawn: OpenCloud | None = None
        self._add_controls(client.gui)
        self._connect_controls()

    def _add_controls(self, gui: viser.GuiApi) -> None:
        model = self.workspace.model
        books = model.planner.phrasebooks.values()
        phrases = list(
            dict.fromkeys(text for book in books for part in range(len(book.known)) for text in book.phrases(part))
        )
        varied = model.completes and (bool(books) or model.varies)
        self.key = gui.add_html("")
        self.cloud = gui.add_dropdown("Cloud", [NONE])
        self.upload = gui.add_upload_button("Upload a cloud", color="gray")
        with gui.add_form(None, visible=False) as self.columns_form:
            self.columns = gui.add_text("Columns", "")
        self.up = gui.add_dropdown("Up", AXES)
        self.front = gui.add_dropdown("Front", AXES)
        self.removed = gui.add_dropdown("Remove", [NONE])
        self.suggestion = gui.add_dropdown("Suggestions", [NONE, *dict.fromkeys(phrases)], visible=bool(books))
        with gui.add_form(None, visible=bool(books)) as self.prompt_form:
            self.prompt = gui.add_text("Prompt", "")
        self.complete = gui.add_button("Complete", visible=model.completes)
        self.others = gui.add_button("Show me others", visible=varied)
        self.busy = gui.add_progress_bar(100, animated=True, visible=False)
        self.status = gui.add_html("")
        self.result = gui.add_dropdown("Result", [NONE], visible=model.completes)
        self.colouring = gui.add_dropdown("Colour by", [BY_PART, BY_CONFIDENCE], visible=False)
        self.format = gui.add_dropdown("Format", list(WRITABLE), visible=model.completes)
        self.download = gui.add_button("Download", visible=model.completes)
        self.clear = gui.add_button("Clear results", color="gray", visible=model.completes)

    def _connect_controls(self) -> None:
        workspace = self.workspace
        self._on(self.cloud.on_update, "Opening", self.cloud, workspace.open)
        self._on(self.upload.on_upload, "Opening", self.upload, lambda file: workspace.upload(file.name, file.content))
        self._on(self.columns_form.on_submit, "Opening", self.columns, workspace.name_columns)
        self._on(self.up.on_update, "Turning", self.up, lambda axis: workspace.turn(up=axis))
        self._on(self.front.on_update, "Turning", self.front, lambda axis: workspace.turn(front=axis))
        self._on(self.removed.on_update, "Removing", self.removed, self._remove)
        self._on(self.prompt_form.on_submit, "Completing", self.prompt, workspace.complete)
        self._on(self.complete.on_click, "Completing", self.prompt, workspace.complete)
        self._on(self.others.on_click, "Completing", self.prompt, partial(workspace.complete, others=OTHERS))
        self._on(self.result.on_update, "Drawing", self.result, workspace.pick)
        self._on(self.colouring.on_update, "Drawing", self.colouring, self._colour_by)
        self._on(self.download.on_click, "Writing", self.format, self._send_file)
        self._on(self.clear.on_click, "Clearing", self.clear, lambda _: workspace.clear())
        self.suggestion.on_update(self._suggest)

    def _on(
        self, subscribe: Callable[..., object], doing: str, control: Any, action: Callable[[Any], str | None]
    ) -> None:
        """Queue ``action`` with the value that ``control`` has at the event, which a later redraw cannot change."""

        async def handle(event: viser.GuiEvent) -> None:
            # Without a client, the event is the echo of a value that was set here.
            if event.client is not None:
                self._show_busy(doing)
                self.worker.submit(self._run, doing, partial(action, control.value))

        subscribe(handle)

    async def _suggest(self, _: viser.GuiEvent) -> None:
        if self.suggestion.value != NONE:
            self.prompt.value = self.suggestion.value

    def _remove(self, option: str) -> None:
        self.workspace.remove(None if option == NONE else option)

    def _colour_by(self, option: str) -> None:
        self.workspace.by_confidence = option == BY_CONFIDENCE
        self.drawn = None

    def _send_file(self, suffix: str) -> str:
        download = self.workspace.export(suffix)
        self.client.send_file_download(download.name, download.content, save_immediately=True)
        return "".join(messages.warning(f"{download.name}: {caution}") for caution in download.cautions)

    def begin(self, warning: str | None) -> None:
        """Open the first cloud on offer."""

        def open_first() -> None:
            if self.workspace.sources:
                self.workspace.open(next(iter(self.workspace.sources)))

        self._run("Opening", open_first, messages.warning(warning) if warning else "")

    def resume(self, earlier: Tab, note: str) -> None:
        self.prompt.value = earlier.prompt.value
        self.format.value = earlier.format.value
        self._show(messages.note(note))

    def _show_busy(self, doing: str) -> None:
        self.busy.visible = True
        self.status.content = messages.note(f"{doing}…") + self._describe()

    def _run(self, doing: str, action: Callable[[], str | None], news: str = "") -> None:
        """``news``, and what ``action`` returns, are HTML that is shown until the next action."""
        self._show_busy(doing)
        try:
            self._show(news + (action() or ""))
        except (PartlabError, OSError) as error:
            self._show(news + messages.error(str(error)))
        except Exception as error:
            # The page would otherwise stay busy for ever.
            logger.exception("%s failed", doing)
            self.busy.visible = False
            self.status.content = messages.error(f"{doing} failed: {error!r}. The terminal has the details.")

    def _show(self, news: str) -> None:
        opened = self.workspace.current
        if opened is not None and opened is not self.drawn:
            self.scene.draw(self._shown_clouds(opened), opened.placed.placement)
            self.drawn = opened
        with self.client.atomic():
            _offer(self.cloud, list(self.workspace.sources), opened.name if opened else None)
            self.columns_form.visible = self.workspace.awaiting_columns is not None
            pose = opened.pose if opened else self.workspace.pose
            _offer(self.up, AXES, _axis_option(pose.up))
            _offer(self.front, AXES, _axis_option(pose.front))
            parts = self.workspace.parts(opened)
            _offer(self.removed, [NONE, *parts], opened.removed if opened else None)
            rated = opened is not None and any(result.completion.confidence is not None for result in opened.results)
            self.colouring.visible = rated
            self.colouring.value = BY_CONFIDENCE if self.workspace.by_confidence else BY_PART
            self.key.content = messages.key(
                parts, self.workspace.model.completes, rated and self.workspace.by_confidence
            )
            titles = [result.title for result in opened.results] if opened else []
            _offer(self.result, titles, opened.picked.title if opened and opened.picked else None)
            self.status.content = news + self._describe()
            self.busy.visible = False

    def _shown_clouds(self, opened: OpenCloud) -> list[ShownCloud]:
        """The input by part, and then each result with its new points in colour."""
        placed = opened.placed
        if opened.up_is_unclear:
            title = "input, if y is up"
        else:
            title = f"input, without its {opened.removed}" if opened.removed else "input, by part"
        removed = [self.workspace.model.part_names.index(opened.removed)] if opened.removed else []
        kept = ~np.isin(placed.labels, removed)
        labels = placed.labels[kept]
        clouds = [ShownCloud(title, placed.cloud[kept], labels, (labels >= 0) & (not opened.up_is_unclear))]
        for result in opened.drawn_results:
            answer = result.completion
            confidence = answer.confidence if self.workspace.by_confidence else None
            clouds.append(ShownCloud(result.title, answer.points, answer.labels, answer.generated, confidence))
        return clouds

    def _describe(self) -> str:
        """What holds of the current cloud and the picked result, for as long as it holds."""
        opened = self.workspace.current
        if opened is None:
            return messages.note("Choose or upload a cloud or a mesh.")
        size = f"{opened.name}: {len(opened.cloud.points):,} points"
        if opened.up_is_unclear:
            lines = [messages.note(size), messages.warning(UNCLEAR_UP)]
        else:
            placement = opened.placed.placement
            recognised = f". Category: {placement.kind}" if placement.kind else ""
            lines = [messages.note(f"{size}, {placement.up} up{recognised}")]
            lines += map(messages.warning, opened.placed.cautions)
        lines += map(messages.warning, reading_losses(opened.cloud))
        if opened.removed and self.workspace.model.part_names.index(opened.removed) not in opened.placed.labels:
            lines.append(messages.warning(f"No {opened.removed} was found in this cloud, so nothing is removed."))
        if opened.picked is not None:
            lines.append(messages.note(opened.picked.summary))
            lines += map(messages.warning, opened.picked.cautions)
        if len(opened.results) > MAX_DRAWN_RESULTS:
            drawn = f"{MAX_DRAWN_RESULTS} of {len(opened.results)} results are drawn"
            lines.append(messages.note(f"{drawn}; pick another under Result to see it."))
        return "".join(lines)
