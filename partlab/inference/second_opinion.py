"""Asking the shipped model what an object is, for a model that knows one category and would complete anything as it."""

from functools import cache

import torch

from partlab.inference import model_file
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import Placement, samples
from partlab.nets import SurfaceNet
from partlab.shapes.categories import KINDS
from partlab.weights import shipped_model

# Kinds that an object of the category is often taken for, above all when it lacks a part.
LOOK_ALIKES = {
    "chair": ("stool", "sofa"),
    "table": ("stool",),
    "bed": ("sofa",),
    "sofa": ("chair", "bed"),
    "cabinet": ("bookshelf", "bin"),
    "bookshelf": ("cabinet",),
    "bin": ("cabinet",),
}
MIN_OWN_PROBABILITY = 0.3


@cache
def _recogniser() -> Pipeline:
    return model_file.read(shipped_model()).pipeline


@torch.no_grad()
def other_kind(category: str, placement: Placement) -> str | None:
    """What the object is, if it is hardly of the category."""
    if category not in KINDS:
        return None
    pipeline = _recogniser()
    points = samples(pipeline, [placement])
    network = pipeline.completer
    assert isinstance(network, SurfaceNet)
    odds = dict(zip(network.kinds, network.kind_odds(points)[0].tolist(), strict=True))
    own = sum(odds[kind] for kind in (category, *LOOK_ALIKES.get(category, ())))
    return max(odds, key=odds.__getitem__) if own < MIN_OWN_PROBABILITY else None
