"""Obeying a length in real units, which no network has learned."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partlab.inference.glossary import METRES
from partlab.inference.interpretation import Trait
from partlab.inference.placement import Placement

UNITS = ("m", "cm", "mm", "in", "ft")
CARRIED_PARTS = ("seat", "top")
UNDERSIDE_QUANTILE = 0.02
# As shares of the width of what they carry. Outside these, the file is probably not in the stated unit.
LEG_LENGTHS = (0.02, 5.0)


def with_leg_length(
    placement: Placement, traits: Sequence[Trait], part_names: Sequence[str], unit: str
) -> tuple[Placement, list[Trait]]:
    """Put the floor as far below the seat or top as the legs are to be long. Returns the traits that remain.

    A floor that was seen or given wins, and so does a scan that reaches lower.
    """
    unchanged = placement, list(traits)
    lengths = [t for t in traits if t.metres and not t.denied and t.dimension in ("", "length", "height")]
    labels = [part_names.index(name) for name in CARRIED_PARTS if name in part_names]
    carried = placement.points[np.isin(np.asarray(placement.labels), labels)]
    if len(lengths) != 1 or placement.floor is not None or not len(carried):
        return unchanged
    length = (lengths[0].metres or 0) / METRES[unit] / placement.size
    floor = float(np.quantile(carried[:, 1], UNDERSIDE_QUANTILE)) - length
    width = np.ptp(carried[:, ::2], axis=0).max()
    if not LEG_LENGTHS[0] * width < length < LEG_LENGTHS[1] * width or placement.points[:, 1].min() < floor:
        return unchanged
    return replace(placement, floor=floor), [trait for trait in traits if trait is not lengths[0]]
