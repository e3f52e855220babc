"""Sheets of shaded point clouds, drawn without a display or OpenGL."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from partlab.files.atomic import atomic_write
from partlab.inference.records import Completion, PlacedCloud
from partlab.shapes.sampling import choose_rows
from partlab.views.colours import PALETTE, part_colours

MAX_PANEL_POINTS = 20_000
MAX_PANEL_INPUT_POINTS = 4096


@dataclass
class Panel:
    """(N, 3) points with y up, and their (N, 3) uint8 colours."""

    points: np.ndarray
    colours: np.ndarray
    title: str = ""


def completion_panel(given: np.ndarray, new: np.ndarray, labels: np.ndarray | int, title: str = "") -> Panel:
    """The input in grey, and the new points in their parts' colours."""
    marks = np.concatenate([np.full(len(given), -1), np.broadcast_to(labels, len(new))])
    return Panel(np.concatenate([given, new]), part_colours(marks), title)


def _view(points: np.ndarray, azimuth: float, elevation: float) -> np.ndarray:
    a, e = np.radians([azimuth, elevation])
    right = [np.cos(a), 0, -np.sin(a)]
    towards = [np.sin(a) * np.cos(e), np.sin(e), np.cos(a) * np.cos(e)]
    return points @ np.array([right, np.cross(towards, right), towards]).T


def sheet(
    panels: Sequence[Panel],
    columns: int = 6,
    same_scale: bool = False,
    azimuth: float = 35,
    elevation: float = 18,
    inches: float = 2.0,
) -> Figure:
    """A grid of clouds. With ``same_scale`` the panels of a row share one camera."""
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(inches * columns, inches * 1.1 * rows))
    height = 0.82 if any("\n" in panel.title for panel in panels) else 0.89
    views = [_view(panel.points, azimuth, elevation) for panel in panels]
    for index, (panel, view) in enumerate(zip(panels, views, strict=True)):
        row, column = divmod(index, columns)
        framed = np.concatenate(views[row * columns : (row + 1) * columns]) if same_scale else view
        low = framed.min(0)
        high = framed.max(0)
        middle = (low + high) / 2
        half = max((high - low)[:2].max() * 0.53, 1e-9)
        shown = choose_rows(len(view), min(len(view), MAX_PANEL_POINTS))
        shown = shown[view[shown, 2].argsort()]
        nearness = (view[shown, 2:] - low[2]) / (high[2] - low[2] + 1e-12)
        axes = figure.add_axes((column / columns, (rows - 1 - row) / rows, 1 / columns, height / rows))
        size = np.clip(2200 / len(shown), 0.4, 1.6) * inches
        colours = panel.colours[shown] / 255 * (0.55 + 0.45 * nearness)
        axes.scatter(view[shown, 0], view[shown, 1], s=size, c=colours, linewidths=0)
        axes.set(xlim=(middle[0] - half, middle[0] + half), ylim=(middle[1] - half, middle[1] + half), aspect=1)
        axes.set_title(panel.title, fontsize=9, pad=1, parse_math=False)
        axes.axis("off")
    return figure


def draw_sheet(
    panels: Sequence[Panel], path: str | Path, columns: int = 6, same_scale: bool = False, **view: float
) -> None:
    save_figure(sheet(panels, columns, same_scale, **view), path)


def _input_panel(placed_cloud: PlacedCloud) -> Panel:
    return Panel(placed_cloud.placement.points, part_colours(placed_cloud.sample_labels), "input")


def draw_segmentation(placed_cloud: PlacedCloud, path: Path) -> None:
    draw_sheet([_input_panel(placed_cloud)], path, inches=4)


def answer_panel(placed_cloud: PlacedCloud, answer: Completion) -> Panel:
    """An answer with the input in grey, thinned to what is drawn. Floor and strays are left out."""

    def thinned(mask: np.ndarray, count: int) -> np.ndarray:
        rows = np.flatnonzero(mask)
        return rows[choose_rows(len(rows), min(len(rows), count))]

    given = thinned(~answer.generated & (answer.labels >= 0), MAX_PANEL_INPUT_POINTS)
    new = thinned(answer.generated, MAX_PANEL_POINTS - MAX_PANEL_INPUT_POINTS)
    enter = placed_cloud.placement.enter
    title = answer.prompt or "completed"
    return completion_panel(enter(answer.points[given]), enter(answer.points[new]), answer.labels[new], title)


def draw_completions(placed_cloud: PlacedCloud, answer_panels: Sequence[Panel], path: Path) -> None:
    """The input by part, then each answer."""
    draw_sheet([_input_panel(placed_cloud), *answer_panels], path, same_scale=True, inches=3)


def draw_embeddings(spaces: dict[str, np.ndarray], labels: np.ndarray, names: Sequence[str], path: str | Path) -> None:
    """Save one t-SNE plot for each titled (N, D) set of part embeddings, unless they are too few to lay out."""
    from sklearn.manifold import TSNE

    if len(labels) < 3:
        return
    figure = Figure(figsize=(4.5 * len(spaces), 4.5), layout="tight")
    for index, (title, embeddings) in enumerate(spaces.items()):
        flat = TSNE(perplexity=min(30, len(labels) - 1), max_iter=400, random_state=0).fit_transform(embeddings)
        axes = figure.add_subplot(1, len(spaces), index + 1, title=title, xticks=[], yticks=[])
        for part, name in enumerate(names):
            axes.scatter(
                flat[labels == part, 0],
                flat[labels == part, 1],
                s=8,
                color=PALETTE[part % len(PALETTE)] / 255,
                label=name,
            )
    axes.legend()
    save_figure(figure, path)


def save_figure(figure: Figure, path: str | Path) -> None:
    with atomic_write(Path(path)) as temporary:
        figure.savefig(temporary, dpi=100, format=Path(path).suffix[1:].lower())
