"""Keeping a counted part as its prior drew it. The surface network would fill in between bars, or mirror a leg."""

import numpy as np
import torch

from partlab import ops
from partlab.shapes.categories import Category
from partlab.shapes.prompts import clauses
from partlab.shapes.vocabulary import BAR_STYLES, STYLE_SYNONYMS

COUNTING_WORDS = frozenset((*BAR_STYLES.values(), *STYLE_SYNONYMS["three-leg"]))
# As a share of a counted part's diagonal: a new point that is nearer belongs to it, whatever its label.
REACH = 0.06


def counted_parts(category: Category, prompt: str) -> list[int]:
    return [part for part, asked, words in clauses(category, prompt) if asked and COUNTING_WORDS & set(words)]


def _nearest(queries: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distances, rows = ops.knn(torch.from_numpy(queries)[None], torch.from_numpy(points)[None], 1)
    return distances[0, :, 0].numpy(), rows[0, :, 0].numpy()


def swap_rows(points: np.ndarray, in_part: np.ndarray, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the new points that stay when ``drawn`` replaces a part, and the nearest row to each drawn point.

    At the heights that the prior left to the scan, the part stays.
    """
    reach = REACH * np.linalg.norm(np.ptp(drawn, axis=0))
    level = (points[:, 1] > drawn[:, 1].min() - reach) & (points[:, 1] < drawn[:, 1].max() + reach)
    replaced = (_nearest(points, drawn)[0] < reach) | (in_part & level)
    return np.flatnonzero(~replaced), _nearest(drawn, points)[1]
