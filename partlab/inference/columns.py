"""Carrying an input's colours and other columns over to its completion."""

from typing import TYPE_CHECKING

import numpy as np

from partlab.files import Cloud
from partlab.files.cloud import INPUT_LABEL, unused_name
from partlab.files.columns import APPEARANCE
from partlab.shapes.sampling import choose_rows

if TYPE_CHECKING:
    from partlab.inference.records import Completion

MAX_SEARCHED_POINTS = 2**15
CONFIDENCE = "confidence"


def nearest_surface(answer: Completion, given: Cloud, queries: np.ndarray) -> np.ndarray:
    """For each query, the row of the nearest input point on the object. A replaced part still lends its colour."""
    from scipy.spatial import KDTree

    on_object = np.ones(len(given.points), bool)
    on_object[answer.kept] = answer.labels[~answer.generated] >= 0
    rows = np.flatnonzero(on_object | ~on_object.any())
    rows = rows[choose_rows(len(rows), min(len(rows), MAX_SEARCHED_POINTS))]
    tree = KDTree(given.points[rows], balanced_tree=False)
    return rows[tree.query(queries)[1]]


def coloured_cloud(answer: Completion, given: Cloud) -> Cloud:
    """A completion for writing, with every column of its input.

    New points look like the nearest input surface. Nothing was measured at them, so their other columns hold 0, and
    the input's own labels -1. A scanner's own ``confidence`` becomes ``input_confidence``.
    """
    given = given.relabelled(None)
    kept = slice(None) if answer.kept.all() else answer.kept
    count = int(answer.generated.sum())
    has_appearance = given.colours is not None or any(map(APPEARANCE.fullmatch, given.columns))
    nearest = nearest_surface(answer, given, answer.points[answer.generated]) if has_appearance else None

    def extended(name: str, column: np.ndarray) -> np.ndarray:
        if APPEARANCE.fullmatch(name):
            return np.concatenate([column[kept], column[nearest]])
        blank = -1 if name.startswith(INPUT_LABEL) and column.dtype.kind in "if" else 0
        return np.concatenate([column[kept], np.full(count, blank, column.dtype)])

    columns = {name: extended(name, column) for name, column in given.columns.items()}
    generated = answer.generated | (given.generated is not None and extended("generated", given.generated))
    if answer.confidence is not None:
        confidence = answer.confidence
        if CONFIDENCE in columns and given.generated is not None:
            # The points of an earlier completion are no surer than they were.
            confidence = np.where(answer.generated, confidence, columns[CONFIDENCE]).astype(np.float32)
        elif CONFIDENCE in columns:
            columns[unused_name(f"input_{CONFIDENCE}", columns)] = columns.pop(CONFIDENCE)
        columns[CONFIDENCE] = confidence
    return Cloud(
        answer.points,
        None if given.colours is None else np.concatenate([given.colours[kept], given.colours[nearest]]),
        answer.labels,
        generated=generated,
        columns=columns,
        las_header=given.las_header,
    )
