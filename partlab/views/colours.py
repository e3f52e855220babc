"""The colours of parts and of confidence, in pictures and the viewer."""

import numpy as np

PALETTE = np.array(
    [(0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (213, 94, 0), (86, 180, 233), (200, 190, 40)],
    np.uint8,
)
GREY = np.array((175, 178, 184), np.uint8)
# From light to dark, and never through grey.
CONFIDENCE_RAMP = np.array([(250, 210, 40), (245, 140, 60), (205, 70, 120), (125, 20, 165), (30, 20, 135)])


def part_colours(labels: np.ndarray, coloured: np.ndarray | bool = True) -> np.ndarray:
    """(N, 3) uint8: a colour per part, and grey for unlabelled points and those not ``coloured``."""
    return np.where(((labels >= 0) & coloured)[:, None], PALETTE[labels % len(PALETTE)], GREY)


def confidence_colours(confidence: np.ndarray) -> np.ndarray:
    """(N, 3) uint8, along ``CONFIDENCE_RAMP`` from 0 to 1."""
    stops = np.linspace(0, 1, len(CONFIDENCE_RAMP))
    return np.stack([np.interp(confidence, stops, channel) for channel in CONFIDENCE_RAMP.T], 1).astype(np.uint8)
