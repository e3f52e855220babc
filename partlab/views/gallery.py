"""A table's best, median and worst cases as a figure: a column for each case, and a row for each method."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from partlab.files.atomic import atomic_write
from partlab.views.pictures import Panel, completion_panel, sheet
from partlab.views.table_text import heading
from partlab.views.tables import Table

CASES_PER_RANK = 2
INPUT_COLOUR = -1
TRUTH_COLOUR = 2
OUTPUT_COLOUR = 0
PANEL_INCHES = 1.6
LINE_INCHES = 0.16
NAME_INCHES = 1.7
MAX_LINE_CHARACTERS = 20
MAX_PROMPT_LINES = 6
PRINT_DPI = 300


@dataclass
class Gallery:
    """``cases`` has the heading of each column. ``lacks_prompts`` if the results are too old to hold theirs."""

    figure: Figure
    cases: list[str]
    lacks_prompts: bool


def _pick(ranked: Sequence[int]) -> dict[int, str]:
    """Cases by their rank's name, each once however few there are."""
    middle = max(len(ranked) - CASES_PER_RANK, 0) // 2
    count = min(CASES_PER_RANK, max(len(ranked) // 2, 1))
    ranks = (
        dict.fromkeys(ranked[middle : middle + CASES_PER_RANK], "median")
        | dict.fromkeys(ranked[-count:], "worst")
        | dict.fromkeys(ranked[:count], "best")
    )
    return {case: ranks[case] for case in sorted(ranks, key=ranked.index)}


def _wrapped_name(name: str) -> str:
    """Experiments' names are words joined by underscores, so lines may break after those."""
    return textwrap.fill(name.replace("_", "_ "), MAX_LINE_CHARACTERS).replace("_ ", "_")


def _figure(panels: Sequence[Panel], names: Sequence[str], headings: Sequence[str], footer: str) -> Figure:
    """``panels`` come case by case. A sheet gives each case one camera, and its rows are then turned into columns."""
    figure = sheet(panels, len(names), same_scale=True, inches=PANEL_INCHES)
    row_inches = PANEL_INCHES + 1.5 * LINE_INCHES
    bottom = 2 * LINE_INCHES
    top = bottom + row_inches * len(names)
    width = NAME_INCHES + PANEL_INCHES * len(headings)
    height = top + LINE_INCHES * max(text.count("\n") + 1 for text in headings)
    figure.set_size_inches(width, height)

    def write(x: float, y: float, text: str, horizontal: str, vertical: str) -> None:
        figure.text(x / width, y / height, text, ha=horizontal, va=vertical, fontsize=9, parse_math=False)

    for index, axes in enumerate(figure.axes):
        column, row = divmod(index, len(names))
        x = NAME_INCHES + PANEL_INCHES * column
        y = top - row_inches * (row + 1)
        axes.set_position((x / width, y / height, PANEL_INCHES / width, PANEL_INCHES / height))
        # As vectors, the points would make a paper's PDF slow to open.
        axes.collections[0].set_rasterized(True)
    for column, text in enumerate(headings):
        write(NAME_INCHES + PANEL_INCHES * (column + 0.5), height - LINE_INCHES / 3, text, "center", "top")
    for row, name in enumerate(names):
        write(LINE_INCHES / 2, top - row_inches * (row + 0.55), _wrapped_name(name), "left", "center")
    write(LINE_INCHES / 2, LINE_INCHES / 2, footer, "left", "bottom")
    return figure


def _heading(case: str, prompt: str) -> str:
    lines = textwrap.wrap(case, MAX_LINE_CHARACTERS)
    if prompt:
        lines += textwrap.wrap(f"“{prompt}”", MAX_LINE_CHARACTERS, max_lines=MAX_PROMPT_LINES, placeholder="…”")
    return "\n".join(lines)


def draw_gallery(table: Table) -> Gallery | None:
    """Cases are ranked by all methods together, so that none picks its own."""
    column = table.main_column
    runs = {
        row.name: row.runs[0]
        for row in table.methods
        if row.runs[0].gallery_rows() and column.key in row.runs[0].scores
    }
    if not runs:
        return None
    first = next(iter(runs.values()))
    scores = np.stack([run.scores[column.key] for run in runs.values()])
    stored = set.intersection(*(set(run.gallery_rows()) for run in runs.values()))
    order = (-column.sense * scores).argsort(1).argsort(1).mean(0).argsort().tolist()
    ranks = _pick([case for case in order if case in stored and np.isfinite(scores[:, case]).all()])
    if not ranks:
        return None
    clouds = [run.clouds(list(ranks)) for run in runs.values()]
    stored_prompts = [own["prompt"].tolist() for own in clouds if "prompt" in own]
    prompts = max(stored_prompts, key=any, default=[""] * len(ranks))
    # On the part benchmarks an output is only the missing part.
    shows_parts = any(key.startswith("part_") for key, *_ in first.record["table"]["columns"])
    panels = list[Panel]()
    for place, case in enumerate(ranks):
        given = clouds[0]["input"][place]
        context = given if shows_parts else given[:0]
        panels.append(completion_panel(given, given[:0], INPUT_COLOUR))
        panels.append(completion_panel(context, clouds[0]["truth"][place], TRUTH_COLOUR))
        for own, score in zip(clouds, scores[:, case], strict=True):
            panels.append(completion_panel(context, own["output"][place], OUTPUT_COLOUR, f"{score * column.scale:.3g}"))
    cases = [f"{rank}: {first.cases[case]}" for case, rank in ranks.items()]
    headings = list(map(_heading, cases, prompts, strict=True))
    footer = f"{table.title}. Above each output: {heading(column)}"
    figure = _figure(panels, ["Input", "Truth", *runs], headings, footer)
    described = [f"{case} “{prompt}”" if prompt else case for case, prompt in zip(cases, prompts, strict=True)]
    return Gallery(figure, described, shows_parts and not stored_prompts)


def write_galleries(galleries: Sequence[Gallery], path: Path) -> None:
    """A PDF with a page for each."""
    # Publishers refuse Matplotlib's default, Type 3 fonts.
    with rc_context({"pdf.fonttype": 42}), atomic_write(path) as temporary, PdfPages(temporary) as pages:
        for gallery in galleries:
            pages.savefig(gallery.figure, dpi=PRINT_DPI)
