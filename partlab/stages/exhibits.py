"""The clouds that an evaluation keeps: for its picture, for reports, and for scores that span all cases."""

from typing import Any

import numpy as np
import torch

from partlab.shapes.sampling import choose_rows
from partlab.views.pictures import Panel
from partlab.views.results import GALLERY_POINTS

SHOWN_CASES = 6


class Exhibits:
    """What one evaluation has kept so far.

    Attributes:
        gallery: For each case's number, its ``input``, ``output`` and ``truth``, thinned.
        completions: For the cases of the diversity protocol, the (K, N, 3) completions and the complete shape.
    """

    def __init__(self) -> None:
        self.panels: list[Panel] = []
        self.gallery: dict[int, dict[str, np.ndarray]] = {}
        self.completions: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def room(self, count: int) -> range:
        """The rows of a batch of ``count`` that the picture still has room for."""
        return range(min(count, SHOWN_CASES - len(self.panels)))

    def keep(self, number: int, **clouds: np.ndarray) -> None:
        self.gallery[number] = {
            name: cloud[choose_rows(len(cloud), GALLERY_POINTS)].astype(np.float16) for name, cloud in clouds.items()
        }

    def gather(self) -> None:
        """Add what the other processes kept."""
        if torch.distributed.is_initialized():
            kept: list[Any] = [None] * torch.distributed.get_world_size()
            with torch.inference_mode(False):
                torch.distributed.all_gather_object(kept, (self.gallery, self.completions))
            for gallery, completions in kept:
                self.gallery |= gallery
                self.completions |= completions
