"""Shapes written once to flat files, and memory-mapped from then on."""

import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

import numpy as np

from partlab.data.cache import cached
from partlab.digests import digest
from partlab.shapes.shape import UNLABELLED, Shape
from partlab.shapes.signatures import SIGNATURE_SIZE

# A shape, and the signatures that it had before it was sampled and turned.
SignedShape = tuple[Shape, np.ndarray]
_ARRAYS = {
    "points": (np.float32, (-1, 3)),
    "labels": (np.int8, (-1,)),
    "complete": (np.float32, (-1, 3)),
    "instances": (np.int16, (-1,)),
    "views": (np.int16, (-1,)),
    "signatures": (np.float32, (-1, 3, SIGNATURE_SIZE)),
}


def _write(shapes: Iterable[SignedShape], folder: Path) -> None:
    """Stream shapes to disk; only their ids and styles are held in memory."""
    records = []
    categories = []
    content = sha256()
    with ExitStack() as stack:
        files = {name: stack.enter_context((folder / name).open("wb")) for name in _ARRAYS}
        for shape, signatures in shapes:
            labels = np.full(len(shape.points), UNLABELLED) if shape.labels is None else shape.labels
            for name, (dtype, _) in _ARRAYS.items():
                array = (vars(shape) | {"labels": labels, "signatures": signatures})[name]
                data = b"" if array is None else array.astype(dtype).tobytes()
                files[name].write(data)
                content.update(b"" if name == "signatures" else data)
            complete_size = 0 if shape.complete is None else len(shape.complete)
            records.append([shape.id, shape.styles, len(labels), complete_size, bool((labels >= 0).any())])
            categories.append(shape.category)
        lengths = {name: file.tell() for name, file in files.items()}
    fingerprint = digest(content.hexdigest(), records)
    index = {"records": records, "categories": categories, "bytes": lengths, "fingerprint": fingerprint}
    (folder / "index.json").write_text(json.dumps(index))


class CachedShapes:
    """One split of one source. Each shape's points are stored shuffled."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "index.json").read_bytes())
        self.fingerprint: str = index["fingerprint"]
        self.categories: list[str] = index["categories"]
        columns = list(zip(*index["records"], strict=True)) or [()] * 5
        self.ids, self.styles, sizes, self.complete_sizes, self.labelled = columns
        self._starts = np.cumsum([0, *sizes])
        self._complete_starts = np.cumsum([0, *self.complete_sizes])
        self._arrays = {}
        for name, (dtype, shape) in _ARRAYS.items():
            if (length := (folder / name).stat().st_size) != index["bytes"][name]:
                raise ValueError(f"{folder / name} is cut off")
            array = np.memmap(folder / name, dtype, "r").view(np.ndarray) if length else np.empty(0, dtype)
            self._arrays[name] = array.reshape(shape)
        self.signatures = self._arrays["signatures"]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Shape:
        rows = slice(*self._starts[index : index + 2])
        complete = self._arrays["complete"][slice(*self._complete_starts[index : index + 2])]
        # A source has instances and views for all of its shapes or for none.
        instances, views = (self._arrays[name] for name in ("instances", "views"))
        return Shape(
            id=self.ids[index],
            points=self._arrays["points"][rows],
            labels=self._arrays["labels"][rows] if self.labelled[index] else None,
            styles=self.styles[index],
            complete=complete if len(complete) else None,
            instances=instances[rows] if len(instances) else None,
            views=views[rows] if len(views) else None,
            category=self.categories[index],
        )


def cache_shapes(subject: str, version: str, shapes: Callable[[], Iterable[SignedShape]]) -> CachedShapes:
    return cached(subject, version, lambda folder: _write(shapes(), folder), CachedShapes)
