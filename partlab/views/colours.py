"""One colour per part, in pictures, the viewer and written files."""

import numpy as np

from partlab.files import Cloud
from partlab.inference import Completion

PALETTE = np.array(
    [(0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (213, 94, 0), (86, 180, 233), (200, 190, 40)],
    np.uint8,
)
GREY = np.array((175, 178, 184), np.uint8)


def part_colours(labels: np.ndarray, coloured: np.ndarray | bool = True) -> np.ndarray:
    """(N, 3) uint8: a colour per part, and grey for unlabelled points and those not ``coloured``."""
    return np.where(((labels >= 0) & coloured)[:, None], PALETTE[labels % len(PALETTE)], GREY)


def coloured_cloud(answer: Completion, given: Cloud) -> Cloud:
    """A completion for writing. If the input has colours it keeps them, and new points get their part's."""
    if given.colours is None:
        return Cloud(answer.points, labels=answer.labels)
    colours = np.concatenate([given.colours[answer.kept], part_colours(answer.labels[answer.generated])])
    return Cloud(answer.points, colours, answer.labels)
