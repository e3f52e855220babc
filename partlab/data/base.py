"""What all DataModules share: sources, step-indexed training batches, and loaders of a benchmark's cases."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils.data import DataLoader

from partlab.data.clusters import Clusters
from partlab.data.readers import Role
from partlab.data.sensor import TensorRandom
from partlab.data.shape_set import ShapeSet
from partlab.data.sources import BUILTIN, Source, SourceReader
from partlab.digests import digest
from partlab.errors import PartlabError
from partlab.inference.pipeline import FrameName
from partlab.shapes.categories import Category, find_category
from partlab.shapes.signatures import join_signatures

Sources = str | Source | list[str | Source]


def as_sources(sources: Sources) -> list[Source]:
    listed = sources if isinstance(sources, list) else [sources]
    return [Source(entry) if isinstance(entry, str) else entry for entry in listed]


class StepLoader:
    """An epoch of training batches. Having a length keeps Lightning from drawing ahead of the step."""

    def __init__(self, draw: Callable[[], Any], steps: int) -> None:
        self.draw = draw
        self.steps = steps

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Any]:
        return (self.draw() for _ in range(self.steps))


class CaseBatch(list[Any]):
    """Evaluation cases. They hold arrays of any size, and stay on the CPU."""


class ShapeData(LightningDataModule):
    """Labelled shapes of one category.

    Args:
        category: chair, table, lamp, bed, bin, tv, cabinet, bookshelf, sofa, tub, a name of your own, or
            furniture for all kinds at once.
        source: A folder, ``builtin``, ``assorted``, ``{path, up, front, weight, reader}``, or a list of these.
        parts: For your own category: the names of its labels in order, or a number of clusters.
        frame: ``input`` normalises a cloud by its own points. ``dataset`` is the papers' protocol, which uses
            the complete shape.
        batch_size: Shapes per step and process.
        steps_per_epoch: By default, as many as cover the training shapes once.
        val_cases: The most cases that a validation during ``fit`` scores.
        builtin_shapes: How many training shapes the generator makes.
        skip_damaged: Leave out, and name, shapes that cannot be read.
        allow_overlap: Score shapes that were also trained on, in place of refusing them. The results say how many.
    """

    ROLE: ClassVar[Role] = "shapes"

    def __init__(
        self,
        category: str = "chair",
        source: Sources = BUILTIN,
        parts: list[str] | int | None = None,
        frame: FrameName = "input",
        batch_size: int = 32,
        steps_per_epoch: int | None = None,
        val_cases: int = 256,
        builtin_shapes: int = 4000,
        skip_damaged: bool = False,
        allow_overlap: bool = False,
    ) -> None:
        super().__init__()
        counts = {"batch_size": batch_size, "steps_per_epoch": steps_per_epoch, "val_cases": val_cases}
        for name, count in {**counts, "builtin_shapes": builtin_shapes}.items():
            if count is not None and count < 1:
                raise PartlabError(f"--data.{name} must be at least 1, not {count}")
        self.category = self.find_category(category, parts)
        self.frame = frame
        self.part_count = len(self.category.parts)
        self.batch_size = batch_size
        self.steps_per_epoch = steps_per_epoch
        self.val_cases = val_cases
        self.builtin_shapes = builtin_shapes
        self.skip_damaged = skip_damaged
        self.allow_overlap = allow_overlap
        self.sources = as_sources(source)
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0))
        self.step = 0
        self._sets: dict[str, ShapeSet] = {}

    def find_category(self, name: str, parts: list[str] | int | None) -> Category:
        return find_category(name, parts)

    def open_sources(self, sources: Sequence[Source], role: Role) -> list[SourceReader]:
        return [SourceReader(source, self.category, self.builtin_shapes, self.skip_damaged, role) for source in sources]

    @cached_property
    def readers(self) -> list[SourceReader]:
        return self.open_sources(self.sources, self.ROLE)

    def shapes(self, split: str) -> ShapeSet:
        if split not in self._sets:
            self._sets[split] = shapes = ShapeSet(
                [(reader.split(split), reader.source.weight) for reader in self.readers]
            )
            if not len(shapes):
                folders = ", ".join(source.path for source in self.sources)
                raise PartlabError(f"{folders}: no shape falls in the {split} split; put some in {split}/")
            if self.category.clustered:
                shapes.labeller = (
                    Clusters(shapes, self.part_count) if split == "train" else self.shapes("train").labeller
                )
        return self._sets[split]

    def labelled_shapes(self, split: str) -> ShapeSet:
        shapes = self.shapes(split)
        for source, cached in zip(self.sources, shapes.sources, strict=True):
            if not self.category.clustered and not all(cached.labelled):
                raise PartlabError(
                    f"{source.path}: {cached.ids[cached.labelled.index(False)]} has no part labels. Label the "
                    f"folder with `partlab segment MODEL {source.path} -o OUT`, or cluster it with --data.parts 4"
                )
        return shapes

    def settings(self) -> dict[str, Any]:
        """What decides, besides the shapes, which inputs are made of them."""
        return {"frame": self.frame}

    def fingerprint(self, *splits: str) -> str:
        return digest([self.shapes(split).fingerprint for split in splits])

    def describe(self, *splits: str) -> dict[str, Any]:
        """Where the data of these splits comes from, for results and model files."""
        labels = [
            "rule-labelled by clustering" if self.category.clustered else r.reader.labelled_by for r in self.readers
        ]
        return {
            "category": self.category.name,
            "source": [source.path for source in self.sources],
            "labels": labels,
            "protocol": self.settings(),
            "fingerprint": self.fingerprint(*splits),
        }

    def draw(self, rng: np.random.Generator) -> Sequence[Any]:
        """The shapes of one step, on the CPU."""
        raise NotImplementedError

    def build(self, drawn: Any, rng: TensorRandom, input_points: int) -> Any:
        """Sample, occlude and augment drawn shapes on the training device, for a network that reads so many points."""
        raise NotImplementedError

    @cached_property
    def training_shapes(self) -> ShapeSet:
        return self.labelled_shapes("train")

    def training_size(self) -> int:
        return len(self.training_shapes)

    def training_signatures(self) -> Tensor:
        """By these a test recognises the shapes that were trained on."""
        return join_signatures(self.training_shapes.signatures())

    def training_sources(self) -> list[Source]:
        return self.sources

    def upstream_arguments(self) -> dict[str, Any]:
        """Arguments for the data of upstream stages, where it takes them, besides those that all stages share."""
        return {}

    def train_dataloader(self) -> StepLoader:
        rank, ranks = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

        def draw() -> tuple[Any, int]:
            rng = np.random.default_rng([self.seed, self.step, rank])
            self.step += 1
            return self.draw(rng), int(rng.integers(2**62))

        covering = -(-self.training_size() // (self.batch_size * ranks))
        return StepLoader(draw, self.steps_per_epoch or covering)

    def state_dict(self) -> dict[str, Any]:
        return {"step": self.step}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.step = state_dict["step"]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        if isinstance(batch, CaseBatch):
            return batch
        if device.type == "cuda":
            # A copy from pageable memory would wait for the previous step to end.
            batch = pytree.tree_map_only(Tensor, Tensor.pin_memory, batch)
        return super().transfer_batch_to_device(batch, device, dataloader_idx)

    def _case_loader(self, split: str) -> DataLoader[Any]:
        """The stage knows which benchmark it is scored on."""
        assert self.trainer is not None
        stage: Any = self.trainer.lightning_module
        return DataLoader(stage.evaluation_cases(split), self.batch_size, collate_fn=CaseBatch)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._case_loader("val")

    def test_dataloader(self) -> DataLoader[Any]:
        return self._case_loader("test")
