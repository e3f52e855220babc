"""The browser viewer. Each tab has its own cloud and completions."""

import html
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any

import numpy as np
import viser

from partlab.errors import PartlabError
from partlab.files import WRITABLE, Cloud, read_cloud, write_cloud
from partlab.inference.model import Completion, Model, Options, PlacedCloud
from partlab.shapes import furniture
from partlab.shapes.sampling import choose_rows
from partlab.views.colours import PALETTE, coloured_cloud, part_colours

SHOWN_POINTS = 60_000
MAX_RESULTS = 6
EXAMPLES = 5
OTHERS = 3
SPACING = 0.9
FIELD_OF_VIEW = 0.5
NONE = "(none)"
Loader = Callable[[], Cloud]


class Tab:
    """One visitor's controls and scene."""

    def __init__(self, client: viser.ClientHandle, model: Model, clouds: dict[str, Loader], options: Options) -> None:
        self.client = client
        self.model = model
        self.clouds = dict(clouds)
        self.options = options
        self.name = ""
        self.cloud = Cloud(np.empty((0, 3)))
        self.placed_cloud: PlacedCloud | None = None
        self.answers: dict[str, Completion] = {}
        self.made = 0
        self.drawn = list[Any]()
        self.busy = RLock()
        self._add_controls(client.gui)
        self._guarded(self.open)()

    def _add_controls(self, gui: viser.GuiApi) -> None:
        swatches = (
            f'<span style="color: rgb{tuple(PALETTE[index % len(PALETTE)].tolist())}">● {html.escape(name)}</span>'
            for index, name in enumerate(self.model.part_names)
        )
        gui.add_html(f'<div style="padding: 0 0.75em 0.5em">{" ".join(swatches)}</div>')
        self.chosen = gui.add_dropdown("Cloud", list(self.clouds) or [NONE])
        self.upload = gui.add_upload_button("Upload a cloud")
        self.up = gui.add_dropdown("Up", list(dict.fromkeys([self.options.up, "auto", "y", "z"])))
        self.removed = gui.add_dropdown("Remove", [NONE, *self.model.part_names])
        book = self.model.phrasebook
        phrases = [text for part in range(len(self.model.part_names)) for text in book.phrases(part)] if book else []
        self.suggested = gui.add_dropdown("Suggestions", [NONE, *dict.fromkeys(phrases)], visible=bool(book))
        self.prompt = gui.add_text("Prompt", "", visible=bool(book))
        complete = gui.add_button("Complete", visible=self.model.completes)
        varied = self.model.completes and (bool(book) or self.model.pipeline.completer.varies)
        others = gui.add_button("Show me others", visible=varied)
        self.picked = gui.add_dropdown("Result", [NONE])
        self.format = gui.add_dropdown("Format", list(WRITABLE))
        download = gui.add_button("Download")
        clear = gui.add_button("Clear results")
        self.status = gui.add_html("")
        for subscribe, action in (
            (self.chosen.on_update, self.open),
            (self.up.on_update, self.open),
            (self.upload.on_upload, self.receive),
            (self.removed.on_update, self.draw),
            (self.suggested.on_update, self.suggest),
            (complete.on_click, self.complete),
            (others.on_click, partial(self.complete, OTHERS)),
            (download.on_click, self.download),
            (clear.on_click, self.clear),
        ):
            subscribe(self._guarded(action))

    def _guarded(self, action: Callable[[], None]) -> Callable[..., None]:
        def handle(*_: object) -> None:
            with self.busy:
                try:
                    action()
                except PartlabError as error:
                    self.say(str(error))

        return handle

    def say(self, *lines: str) -> None:
        self.status.content = "".join(
            f'<p style="margin: 0.5em 0.75em; font-size: 0.85em">{html.escape(line)}</p>' for line in lines
        )

    def open(self) -> None:
        self.placed_cloud = None
        self.clear()
        if self.chosen.value not in self.clouds:
            raise PartlabError("Upload a cloud or a mesh.")
        self.name = self.chosen.value
        self.cloud = self.clouds[self.chosen.value]()
        pose = Options(up=self.up.value, front=self.options.front, dataset_frame=self.options.dataset_frame)
        [placed_cloud] = self.model.prepare([self.cloud.points], pose)
        if isinstance(placed_cloud, PartlabError):
            raise PartlabError(f"{self.name}: {placed_cloud}")
        self.placed_cloud = placed_cloud
        self.draw()
        self.say(
            f"{self.name}: {len(self.cloud.points):,} points, {placed_cloud.placement.up} up", *placed_cloud.cautions
        )

    def receive(self) -> None:
        name = Path(self.upload.value.name).name
        with TemporaryDirectory() as folder:
            path = Path(folder) / f"upload{Path(name).suffix}"
            path.write_bytes(self.upload.value.content)
            try:
                cloud = read_cloud(path)
            except PartlabError as error:
                raise PartlabError(str(error).replace(str(path), name)) from error
        self.clouds[name] = lambda: cloud
        self.chosen.options = list(self.clouds)
        self.chosen.value = name
        self.open()

    def suggest(self) -> None:
        if self.suggested.value != NONE:
            self.prompt.value = self.suggested.value

    def complete(self, others: int = 0) -> None:
        """Add the typical answer, or else some others, which are new each time."""
        if self.placed_cloud is None:
            raise PartlabError("Choose or upload a cloud first.")
        removed = [self.removed.value] * (self.removed.value != NONE)
        prompt = self.prompt.value.strip() or None
        seed = self.made if others else 0
        self.model.check(options := Options(prompt, samples=1 + others, seed=seed, replace=removed))
        placed_cloud = replace(self.placed_cloud, cautions=[])
        [answers] = self.model.complete_placed([placed_cloud], options)
        for answer in answers[bool(others) :]:
            self.made += 1
            title = f"{self.made}: {answer.prompt or 'completed'}"
            self.answers = dict([*self.answers.items(), (title, answer)][-MAX_RESULTS:])
        self.picked.options = list(self.answers)
        self.picked.value = title
        self.draw()
        self.say(f"Added {answer.generated.sum()} points as result {title}", *placed_cloud.cautions)

    def download(self) -> None:
        if self.picked.value not in self.answers:
            raise PartlabError("There is no result to download yet.")
        answer = self.answers[self.picked.value]
        with TemporaryDirectory() as folder:
            path = Path(folder) / f"result{self.format.value}"
            write_cloud(path, coloured_cloud(answer, self.cloud), answer.generated)
            self.client.send_file_download(
                f"{Path(self.name).stem}_completed{path.suffix}", path.read_bytes(), save_immediately=True
            )

    def clear(self) -> None:
        self.answers = {}
        self.picked.options = [NONE]
        self.draw()

    def draw(self) -> None:
        """The input, then each result beside it, all at one scale."""
        while self.drawn:
            self.drawn.pop().remove()
        if self.placed_cloud is None:
            return
        placed_cloud = self.placed_cloud
        scene = self.client.scene
        kept = placed_cloud.labels != ([*self.model.part_names, NONE].index(self.removed.value))
        shown = [("input", placed_cloud.cloud[kept], placed_cloud.labels[kept], np.ones(kept.sum(), bool))]
        shown += [(title, a.points, a.labels, a.generated) for title, a in self.answers.items()]
        low = placed_cloud.placement.points.min(0)
        high = placed_cloud.placement.points.max(0)
        size = np.linalg.norm(high - low)
        for slot, (title, points, labels, coloured) in enumerate(shown):
            rows = np.union1d(
                choose_rows(len(points), min(len(points), SHOWN_POINTS)), np.flatnonzero(coloured)[-4096:]
            )
            placed = (placed_cloud.placement.enter(points[rows]) - (low + high) / 2) / size
            position = (SPACING * (slot - (len(shown) - 1) / 2), 0.0, 0.0)
            colours = part_colours(labels[rows], coloured[rows])
            three_quarters = (0.95, 0.0, -0.31, 0.0)
            self.drawn += [
                scene.add_point_cloud(
                    f"/cloud{slot}",
                    placed,
                    colours,
                    point_size=float(np.clip(0.45 / len(rows) ** 0.5, 0.003, 0.012)),
                    point_shape="circle",
                    wxyz=three_quarters,
                    position=position,
                ),
                scene.add_label(f"/title{slot}", title, position=(position[0], 0.55, 0.0), anchor="bottom-center"),
            ]
        camera = self.client.camera
        distance = max(1.6, SPACING * (len(shown) + 0.3) / max(camera.aspect, 0.5)) / (2 * np.tan(FIELD_OF_VIEW / 2))
        camera.position = (0.0, 0.25 * distance, distance)
        camera.look_at = (0.0, 0.0, 0.0)
        camera.fov = FIELD_OF_VIEW


def _example(category: str, number: int) -> Cloud:
    # These numbers lie in the generator's test split.
    return Cloud(furniture.generate(category, 3 * number + 2).points.astype(np.float64))


def serve(model: Model, files: Sequence[Path], options: Options, host: str, port: int) -> viser.ViserServer:
    """Start the page. Visitors can open only ``files``, generated examples and their own uploads."""
    clouds: dict[str, Loader] = {path.name: partial(read_cloud, path) for path in files}
    if model.category in furniture.DESIGNERS:
        clouds |= {f"generated {model.category} {n + 1}": partial(_example, model.category, n) for n in range(EXAMPLES)}
    server = viser.ViserServer(host, port, label="partlab", verbose=False)
    server.gui.configure_theme(control_layout="fixed", show_logo=False, show_share_button=False)
    server.scene.set_up_direction("+y")

    @server.on_client_connect
    def _(client: viser.ClientHandle) -> None:
        Tab(client, model, clouds, options)

    return server
