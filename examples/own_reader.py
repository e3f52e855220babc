"""A reader of your own, for one archive of labelled shapes. Run this file to write such an archive.

python examples/own_reader.py chairs.npz
partlab fit --config experiments/pcn_chair.yaml \
    --data.source '{path: chairs.npz, reader: {class_path: examples.own_reader.Archive}}'
"""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from partlab.data.readers import Entry, Reader, Shape, hashed_split
from partlab.shapes.furniture import generate


class Archive(Reader):
    """``names`` (S), ``points`` (S, N, 3) and ``labels`` (S, N), counted in the category's order."""

    up = "y"
    front = "+z"
    labelled_by = "the archive's labels"

    def entries(self, split: str) -> Iterator[Entry]:
        with np.load(self.root) as archive:
            rows = zip(archive["names"].tolist(), archive["points"], archive["labels"], strict=True)
        for name, points, labels in rows:
            if hashed_split(name) == split:
                yield Entry(f"{self.root}, shape {name}", partial(Shape, name, points, labels))


def write_archive(path: str, count: int = 60) -> None:
    chairs = [generate("chair", number, 2048) for number in range(count)]
    fields = {"names": "id", "points": "points", "labels": "labels"}
    np.savez(path, **{key: [getattr(chair, field) for chair in chairs] for key, field in fields.items()})


if __name__ == "__main__":
    write_archive(sys.argv[1])
