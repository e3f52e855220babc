"""Shapes written once to flat files, and memory-mapped from then on."""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from partlab.files.atomic import naming_full_disk
from partlab.shapes.shape import UNLABELLED, Shape

_ARRAYS = {
    "points": (np.float32, (-1, 3)),
    "labels": (np.int8, (-1,)),
    "complete": (np.float32, (-1, 3)),
    "instances": (np.int16, (-1,)),
}


def cache_folder() -> Path:
    return Path(os.environ.get("PARTLAB_CACHE") or user_cache_path("partlab"))


def digest(*values: Any) -> str:
    return sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def cached(key: str, fill: Callable[[Path], object]) -> Path:
    """The cache entry ``key``, filled once even by parallel runs, and never seen half written."""
    folder = cache_folder() / key
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                unfinished = folder.with_suffix(".partial")
                shutil.rmtree(unfinished, ignore_errors=True)
                unfinished.mkdir()
                try:
                    with naming_full_disk(folder):
                        fill(unfinished)
                    unfinished.rename(folder)
                finally:
                    shutil.rmtree(unfinished, ignore_errors=True)
    return folder


def write_shapes(shapes: Iterable[Shape], folder: Path) -> None:
    """Stream shapes to disk; only their ids and styles are held in memory."""
    records = []
    content = sha256()
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / name).open("wb")) for name in _ARRAYS}
        for shape in shapes:
            labels = np.full(len(shape.points), UNLABELLED) if shape.labels is None else shape.labels
            complete = np.empty((0, 3)) if shape.complete is None else shape.complete
            instances = np.empty(0) if shape.instances is None else shape.instances
            for name, array in zip(_ARRAYS, (shape.points, labels, complete, instances), strict=True):
                data = array.astype(_ARRAYS[name][0]).tobytes()
                files[name].write(data)
                content.update(data)
            records.append([shape.id, shape.styles, len(labels), len(complete), bool((labels >= 0).any())])
    index = {"records": records, "fingerprint": digest(content.hexdigest(), records)}
    (folder / "index.json").write_text(json.dumps(index))


class CachedShapes:
    """One split of one source. Each shape's points are stored shuffled."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "index.json").read_bytes())
        self.fingerprint: str = index["fingerprint"]
        self.ids, self.styles, sizes, complete_sizes, self.labelled = (
            list(zip(*index["records"], strict=True)) or [()] * 5
        )
        self._starts = np.cumsum([0, *sizes])
        self._complete_starts = np.cumsum([0, *complete_sizes])
        self._arrays = {
            name: (np.memmap(path, dtype, "r").view(np.ndarray) if path.stat().st_size else np.empty(0, dtype)).reshape(
                shape
            )
            for name, (dtype, shape) in _ARRAYS.items()
            for path in [folder / name]
        }

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Shape:
        name = self.ids[index]
        rows = slice(*self._starts[index : index + 2])
        complete = self._arrays["complete"][slice(*self._complete_starts[index : index + 2])]
        labels = self._arrays["labels"][rows] if self.labelled[index] else None
        return Shape(
            name,
            self._arrays["points"][rows],
            labels,
            self.styles[index],
            complete if len(complete) else None,
            # A source has them for all of its shapes or for none.
            self._arrays["instances"][rows] if len(self._arrays["instances"]) else None,
        )
