"""The 3D scene: clouds in a grid that always faces the camera, so that each turns in its own cell."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil, tan
from threading import Lock

import numpy as np
import viser
from viser.transforms import SO3

from partlab.inference.placement import Placement
from partlab.shapes.sampling import choose_rows
from partlab.views.colours import GREY, confidence_colours, part_colours

MAX_SHOWN_POINTS = 40_000
FIELD_OF_VIEW = 0.2
# From here the view is 1 high, which is the unit of the grid.
CAMERA_DISTANCE = 0.5 / tan(FIELD_OF_VIEW / 2)
CAMERA_PITCH = 0.25
THREE_QUARTERS = SO3.from_y_radians(-0.63).wxyz
# In widths of a cell.
CELL_HEIGHT = 1.15
CLOUD_RADIUS = 0.47
FONT_HEIGHT = 0.062
MAX_TITLE_CHARACTERS = 26
MAX_TITLE_LINES = 2
# Keeps the title of a lone cloud from filling the page.
MAX_FONT_HEIGHT = 0.03


@dataclass
class ShownCloud:
    """(N, 3) points in the file's frame, with (N,) labels and a mask of those that are not grey.

    Those get the colour of their ``confidence`` if it is given, and else of their part.
    """

    title: str
    points: np.ndarray
    labels: np.ndarray
    coloured: np.ndarray
    confidence: np.ndarray | None = None

    def colours(self) -> np.ndarray:
        if self.confidence is None:
            return part_colours(self.labels, self.coloured)
        return np.where(self.coloured[:, None], confidence_colours(self.confidence), GREY)

    def sample(self) -> ShownCloud:
        """Coloured points are sampled apart, or a large input would leave none of the new ones."""
        groups = [np.flatnonzero(mask) for mask in (~self.coloured, self.coloured) if mask.any()]
        rows = [group[choose_rows(len(group), min(len(group), MAX_SHOWN_POINTS))] for group in groups]
        chosen = np.concatenate([np.empty(0, int), *rows])
        confidence = None if self.confidence is None else self.confidence[chosen]
        return ShownCloud(self.title, self.points[chosen], self.labels[chosen], self.coloured[chosen], confidence)


def set_up(server: viser.ViserServer) -> None:
    server.scene.set_up_direction("+y")
    server.initial_camera.position = CAMERA_DISTANCE * np.array([0, np.sin(CAMERA_PITCH), np.cos(CAMERA_PITCH)])
    server.initial_camera.look_at = (0.0, 0.0, 0.0)
    server.initial_camera.fov = FIELD_OF_VIEW


def _grid(cell_count: int, aspect: float) -> tuple[float, np.ndarray]:
    """The widest cells that fit the view, and their (N, 2) centres in reading order, with y down."""

    def width_with(columns: int) -> float:
        return min(aspect / columns, 1 / (CELL_HEIGHT * ceil(cell_count / columns)))

    columns = max(range(1, cell_count + 1), key=width_with)
    width = 0.96 * width_with(columns)
    row, column = np.divmod(np.arange(cell_count), columns)
    return width, width * np.stack([column - column.max() / 2, CELL_HEIGHT * (row - row.max() / 2)], 1)


class Scene:
    """Fits what it draws to the view, and so never has to move the camera."""

    def __init__(self, client: viser.ClientHandle) -> None:
        self.client = client
        self.cells: list[tuple[viser.PointCloudHandle, viser.LabelHandle]] = []
        self.serials = count()
        self.lock = Lock()
        client.camera.on_update(self._follow_camera)

    def _follow_camera(self, _: viser.CameraHandle) -> None:
        with self.lock, self.client.atomic():
            self._arrange()

    def draw(self, shown: Sequence[ShownCloud], placement: Placement) -> None:
        """Show clouds upright, at one scale. Floor and strays are cut off where they would leave their cell."""
        samples = [cloud.sample() for cloud in shown]
        clouds = [placement.enter(sample.points) for sample in samples]
        labelled = [cloud[sample.labels >= 0] for cloud, sample in zip(clouds, samples, strict=True)]
        objects = np.concatenate([placement.points, *labelled])
        centre = (objects.min(0) + objects.max(0)) / 2
        radius = np.linalg.norm(objects - centre, axis=1).max()
        with self.lock, self.client.atomic():
            for cloud_node, title_node in self.cells:
                cloud_node.remove()
                title_node.remove()
            self.cells = [
                self._add_cell(sample, (cloud - centre) / radius) for sample, cloud in zip(samples, clouds, strict=True)
            ]
            self._arrange()

    def _add_cell(self, sample: ShownCloud, points: np.ndarray) -> tuple[viser.PointCloudHandle, viser.LabelHandle]:
        # A node that reuses a name keeps the old node's place in the browser.
        serial = next(self.serials)
        inside = (sample.labels >= 0) | (np.linalg.norm(points, axis=1) <= 1)
        colours = sample.colours()
        title = textwrap.fill(sample.title, MAX_TITLE_CHARACTERS, max_lines=MAX_TITLE_LINES, placeholder="…")
        point_size = float(np.clip(1 / max(len(points), 1) ** 0.5, 0.007, 0.02))
        scene = self.client.scene
        return (
            scene.add_point_cloud(
                f"/cloud{serial}",
                points[inside],
                colours[inside],
                point_size=point_size,
                point_shape="circle",
                wxyz=THREE_QUARTERS,
            ),
            scene.add_label(f"/title{serial}", title, font_size_mode="scene", anchor="bottom-center"),
        )

    def _arrange(self) -> None:
        if not self.cells:
            return
        camera = self.client.camera
        right, down, _ = SO3(camera.wxyz).as_matrix().T
        width, centres = _grid(len(self.cells), camera.aspect)
        radius = CLOUD_RADIUS * width
        for (cloud_node, title_node), (x, y) in zip(self.cells, centres, strict=True):
            cloud_node.position = x * right + (y + CELL_HEIGHT * width / 2 - radius) * down
            cloud_node.scale = radius
            title_node.position = cloud_node.position - radius * down
            title_node.font_scene_height = min(FONT_HEIGHT * width, MAX_FONT_HEIGHT)
