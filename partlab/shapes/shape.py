"""The one type that every reader and generator gives."""

from dataclasses import dataclass, field

import numpy as np

UNLABELLED = -1
# Among a shape's styles, this names a part whose style was drawn without regard to the rest.
RESTYLED = "restyled part"
SPLITS = ("train", "val", "test")


@dataclass
class Shape:
    """A point cloud of one object.

    Attributes:
        id: Unique within its source.
        points: (N, 3).
        labels: (N,) indices into the category's parts, or ``UNLABELLED``; None if the source has no labels.
        styles: For each part name, a structural style such as ``"sled"``, where the source knows one.
        complete: (M, 3) the whole object in the same frame, where ``points`` is a scan that has one.
        instances: (N,) which single piece each point belongs to, where the source tells two arms apart.
        views: (N,) which view each point belongs to, where ``points`` holds several scans of the object.
        category: Its category, where a source holds several.
        origin: A name under which other data sets know the same object, such as ``shapenet/<model id>``.
    """

    id: str
    points: np.ndarray
    labels: np.ndarray | None = None
    styles: dict[str, str] = field(default_factory=dict)
    complete: np.ndarray | None = None
    instances: np.ndarray | None = None
    views: np.ndarray | None = None
    category: str = ""
    origin: str = ""
