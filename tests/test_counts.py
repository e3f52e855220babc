"""Counts and degrees, in the shipped model's final answers."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fclusterdata

import partlab
from partlab import InputWarning
from partlab.shapes.furniture import generate

BACK, SEAT, LEG, ARMREST = range(4)


@pytest.fixture(scope="module")
def furniture():
    return partlab.load("furniture")


@pytest.fixture(scope="module")
def office_chair():
    chairs = (generate("chair", 3 * number + 2, 4000) for number in range(99))
    return next(chair for chair in chairs if chair.styles["leg"] == "swivel")


def grown(furniture, shape, part, prompt, category="chair"):
    [done] = furniture.complete(shape.points[shape.labels != part], prompt, "y", "+z", category=category)
    name = "back" if category == "chair" and part == BACK else "leg"
    return done.points[done.generated & (done.labels == furniture.part_names.index(name))]


def pieces_across(points, axis, seen_axes):
    """How many separate pieces a strip through the middle of ``axis`` meets."""
    share = (points[:, axis] - points[:, axis].min()) / np.ptp(points[:, axis])
    groups = fclusterdata(points[abs(share - 0.5) < 0.1][:, seen_axes], 0.03, "distance")
    return (np.bincount(groups) > 0.03 * len(groups)).sum()


@pytest.mark.filterwarnings("ignore::partlab.InputWarning")
@pytest.mark.parametrize("count", [3, 4])
def test_legs_and_bars_come_in_the_number_asked_for(furniture, office_chair, count):
    assert pieces_across(grown(furniture, office_chair, LEG, f"{count} legs"), 1, [0, 2]) == count
    assert pieces_across(grown(furniture, generate("table", 2, 4000), 1, f"{count} legs", "table"), 1, [0, 2]) == count
    assert pieces_across(grown(furniture, office_chair, BACK, f"{count} slats"), 1, [0]) == count + 2
    assert pieces_across(grown(furniture, office_chair, BACK, f"{count} rungs"), 0, [1]) == count


@pytest.mark.filterwarnings("ignore::partlab.InputWarning")
def test_a_degree_changes_the_amount(furniture, office_chair):
    prompts = ("very low", "a bit low", "a bit tall", "tall", "really tall")
    tops = [grown(furniture, office_chair, BACK, f"{words} back")[:, 1].max() for words in prompts]
    assert np.diff(tops).min() > 0.02


def test_a_count_that_was_not_learned_is_reported(furniture, office_chair):
    with pytest.warns(InputWarning, match="left out 'nine', and understood 'four-slat back'"):
        grown(furniture, office_chair, BACK, "nine slats")
