"""Reasons not to trust a completion: an input that is no object of the model's, or does not stand as it should."""

import numpy as np

from partlab.errors import UnclearUpError
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import STANDING_GAP, Placement
from partlab.inference.second_opinion import other_kind
from partlab.nets.segmenter import Verdict
from partlab.shapes.categories import FURNITURE


def _identity_caution(pipeline: Pipeline, placement: Placement, verdict: Verdict, kind_is_given: bool) -> str | None:
    category = pipeline.category.name
    if category == FURNITURE.name:
        if verdict == Verdict.FOREIGN:
            return "this may not be furniture, or not one piece: a fragment, a whole room? Crop it to the object"
        if not kind_is_given and placement.kind == "other":
            return "this may not be furniture, which is all that the model knows; if it is, give --category"
    elif verdict == Verdict.FOREIGN:
        return (
            f"it does not look like one {category}: another object, a fragment, a whole room? "
            "Crop it to the object, or use a model of its category"
        )
    elif not kind_is_given and verdict == Verdict.UPRIGHT and (kind := other_kind(category, placement)):
        seeming = "" if kind == "other" else f" but like a {kind}"
        remedy = f"use the model furniture; if it is one, give --category {category}"
        return f"it does not look like one {category}{seeming}: {remedy}"
    return None


def input_cautions(pipeline: Pipeline, placement: Placement, kind_is_given: bool) -> list[str]:
    """The likeliest cause of a wrong answer, if there is one. Raises where the up direction cannot be told."""
    verdict = Verdict.UPRIGHT if placement.verdict is None else Verdict(int(placement.verdict.argmax()))
    caution = _identity_caution(pipeline, placement, verdict, kind_is_given)
    if not placement.up_is_known:
        doubt = "which way" if pipeline.recognises else "whether y or z"
        advice = f"cannot tell {doubt} is up; give it, as in --up y or --up z (up= in Python)"
        raise UnclearUpError(f"{caution}. Also, partlab {advice}" if caution else advice)
    if not caution and verdict == Verdict.TIPPED:
        caution = f"it does not seem upright with {placement.up} up; check the up axis, or level it"
    if not caution and placement.up_is_doubtful:
        caution = f"it is only likely that {placement.up} is up; check the up axis"
    if not caution and placement.tilted_up:
        caution = f"it leans, or the file is tilted; if that, give --up={placement.tilted_up} (up= in Python)"
    return [caution] if caution else []


def floor_cautions(placement: Placement, new_points: np.ndarray) -> list[str]:
    """Of an object that was to stand on a given floor."""
    assert placement.floor is not None
    gap = np.concatenate([placement.points, new_points])[:, 1].min() - placement.floor
    floats = gap > STANDING_GAP * placement.diagonal
    return ["it does not reach down to --floor (floor=); check that height, or ask for legs"] * int(floats)
