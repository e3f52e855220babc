"""The wide furniture generator."""

import numpy as np
import pytest

from partlab.shapes.furniture.assorted import DESIGNERS
from partlab.shapes.furniture.surfaces import DesignSampler

PARTS = {
    "chair": {"back", "seat", "leg", "armrest"},
    "stool": {"seat", "leg"},
    "table": {"top", "leg"},
    "lamp": {"head", "post", "base"},
    "bed": {"sleep_area", "frame", "ladder"},
}
OPTIONAL_PARTS = {"armrest", "ladder"}


def draw(kind, seed):
    design = DESIGNERS[kind](DesignSampler(np.random.default_rng(seed)))
    return design, np.concatenate([grid.reshape(-1, 3) for piece in design.values() for grid in piece.surfaces])


@pytest.mark.parametrize("kind", DESIGNERS)
def test_designs_are_repeatable_and_stand_on_the_floor_with_their_own_parts(kind):
    parts = PARTS.get(kind, {"whole"})
    for seed in range(60):
        design, corners = draw(kind, seed)
        assert parts - OPTIONAL_PARTS <= set(design) <= parts
        assert all(piece.surfaces for piece in design.values())
        assert np.isfinite(corners).all()
        assert corners[:, 1].min() == pytest.approx(0, abs=1e-9)
        assert 0.05 < np.ptp(corners, axis=0).max() < 5
        assert np.array_equal(corners, draw(kind, seed)[1])
