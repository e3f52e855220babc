"""The wide furniture generator."""

import numpy as np
import pytest

from partlab import PartlabError
from partlab.shapes.furniture.assorted import DESIGNERS
from partlab.shapes.furniture.restyled import generate_restyled
from partlab.shapes.furniture.surfaces import DesignSampler
from partlab.shapes.shape import RESTYLED
from partlab.shapes.vocabulary import BAR_STYLES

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
        assert 0.05 < np.ptp(corners, axis=0).max() < 6
        assert np.array_equal(corners, draw(kind, seed)[1])


def test_a_restyled_back_has_the_bars_that_its_style_names():
    checked = set()
    for number in range(80):
        shape = generate_restyled("chair", number)
        for (form, count), style in BAR_STYLES.items():
            if shape.styles.get("back") != style:
                continue
            back = shape.points[shape.labels == 0, :2]
            x, y = ((back - back.min(0)) / np.ptp(back, axis=0)).T
            crossed = x[abs(y - 0.55) < 0.25] if form == "slatted" else y[abs(x - 0.5) < 0.3]
            runs = 1 + (np.diff(np.sort(crossed)) > 0.05).sum()
            assert runs == count + 2 * (form == "slatted")
            checked.add(style)
    assert checked == set(BAR_STYLES.values())


def test_only_chairs_and_tables_are_restyled():
    assert generate_restyled("table", 0).styles[RESTYLED] == "leg"
    with pytest.raises(PartlabError, match="only for chair, table"):
        generate_restyled("lamp", 0)
