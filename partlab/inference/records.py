"""What goes into a completion, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from partlab.files import Cloud
from partlab.files.objects import to_open3d
from partlab.inference.columns import coloured_cloud
from partlab.inference.placement import Placement

if TYPE_CHECKING:
    from trimesh import Trimesh


@dataclass
class Completion:
    """One answer, in the input's units, position and heading.

    Attributes:
        points: (M, 3) float64: every input point, then the new ones.
        generated: (M,) true for the new points.
        labels: (M,) indices into ``Model.part_names``; -1 for floor, walls and stray points.
        kept: (N,) which input points are in ``points``: all, unless a part was replaced.
        prompt: What the network was asked, if it takes a prompt.
        up: The up axis, as given or found.
        front: (3,) the direction that the object faces.
        category: What the object was taken for.
        confidence: (M,) how likely each point is to lie on the object, and 1 for the input's; None if the model
            cannot tell.
        part_names: What the labels stand for.
        source: The input, with its colours, other columns and triangles.
    """

    points: np.ndarray
    generated: np.ndarray
    labels: np.ndarray
    kept: np.ndarray
    prompt: str | None
    up: str
    front: np.ndarray
    category: str = ""
    confidence: np.ndarray | None = None
    part_names: Sequence[str] = ()
    source: Cloud = field(kw_only=True, repr=False)

    def cloud(self) -> Cloud:
        """With the input's colours and other columns, as ``write_cloud`` takes it."""
        return coloured_cloud(self, self.source)

    def to_open3d(self) -> Any:
        """An ``open3d.geometry.PointCloud``, coloured if the input was."""
        return to_open3d(self.cloud())

    # The quotes keep inspect.signature working without the slow import of trimesh.
    def meshes(self) -> "dict[str, Trimesh]":  # noqa: UP037
        """For a cloud, one closed surface named by its category. For a mesh, ``input`` and each ``new_PART``."""
        from partlab.inference.named_meshes import named_meshes

        return named_meshes(self, self.source)

    def mesh(self) -> "Trimesh":  # noqa: UP037
        """All of :meth:`meshes` as one."""
        from trimesh.util import concatenate

        return cast("Trimesh", concatenate(list(self.meshes().values())))


@dataclass
class Options:
    """The arguments of :meth:`Model.complete` besides the points."""

    prompt: str | None = None
    up: str = "auto"
    front: str = "auto"
    samples: int = 1
    seed: int = 0
    replace: Sequence[str] = ()
    new_points: int | None = None
    dataset_frame: bool = False
    hedge: bool = False
    category: str | None = None
    unit: str = "m"
    floor: float | None = None
    camera: np.ndarray | None = None


@dataclass
class PlacedCloud:
    """A cloud that has been placed and segmented. ``cautions`` are reasons not to trust what follows."""

    cloud: np.ndarray
    placement: Placement
    sample_labels: np.ndarray
    labels: np.ndarray
    cautions: list[str] = field(default_factory=list)
