"""What can be said of each part of each shape: by measurement, by structure, and in the user's own words."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data.cache import cached, digest
from partlab.data.shape_set import ShapeSet
from partlab.data.sources import MAX_CACHED_POINTS, code_version
from partlab.errors import PartlabError
from partlab.shapes.attributes import ATTRIBUTES, MEASURED_POINTS, measure
from partlab.shapes.categories import Category
from partlab.shapes.frames import bounds
from partlab.shapes.sampling import pick

# A part is removed only if both it and the rest hold this share of the points.
MIN_REMOVED_SHARE = 0.01
Texts = dict[tuple[str, int], list[str]]


def rest_extent(points: Tensor, rest: Tensor) -> Tensor:
    low, high = bounds(ops.gather(points, pick(rest, MEASURED_POINTS)))
    return high - low


def measure_parts(shapes: ShapeSet, category: Category) -> Tensor:
    """(S, P, A) measurements, NaN for a part that cannot be removed."""

    def measure_batch(indices: np.ndarray) -> Tensor:
        points, labels = shapes.stack(indices.tolist(), MAX_CACHED_POINTS)
        rows = []
        for index, part in enumerate(category.parts):
            inside = labels == index
            rest = (labels >= 0) & (labels != index)
            cloud = ops.gather(points, pick(inside, MEASURED_POINTS))
            values = measure(cloud, rest_extent(points, rest), torch.full((len(points),), part.normal))
            removable = inside.sum(1).minimum(rest.sum(1)) >= (MIN_REMOVED_SHARE * (labels >= 0).sum(1)).clamp(min=1)
            rows.append(values.masked_fill(~removable[:, None], torch.nan))
        return torch.stack(rows, 1)

    def fill(folder: Path) -> None:
        # Small results kept between large temporaries would fragment the heap, and memory would grow with the data.
        values = np.empty((len(shapes), len(category.parts), len(ATTRIBUTES)), np.float32)
        for batch in np.split(np.arange(len(shapes)), range(32, len(shapes), 32)):
            values[batch] = measure_batch(batch).numpy()
        np.save(folder / "values.npy", values)

    clusters = getattr(shapes.labeller, "centres", None)
    key = digest("measurements", code_version(), shapes.fingerprint, category, clusters)
    return torch.from_numpy(np.load(cached(key, fill) / "values.npy"))


def read_texts(path: Path, category: Category) -> Texts:
    """A CSV of shape id, part and text. Rows before the first that names a part are titles and headers."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except (OSError, UnicodeError) as error:
        raise PartlabError(f"--data.prompts {path}: cannot be read ({error}); give a CSV saved as UTF-8") from error
    names = {name for part in category.parts for name in (part.name.lower(), *part.nouns)}

    def is_record(row: list[str]) -> bool:
        return len(row) >= 3 and row[1].strip().lower() in names

    delimiter = max(",;\t|", key=lambda mark: sum(map(is_record, csv.reader(lines, delimiter=mark))))
    texts: Texts = defaultdict(list)
    headed = False
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in rows:
        filled = [cell.strip() for cell in row if cell.strip()]
        if is_record(row) and len(filled) >= 3:
            texts[row[0].strip(), category.find_part(row[1])].append(", ".join(filled[2:]))
        elif len(filled) >= 3 and not (headed or texts):
            headed = True
        elif filled and (headed or texts):
            raise PartlabError(
                f"{path}, line {rows.line_num}: expected an id, one of {', '.join(category.part_names)}, and a text"
            )
    if not texts:
        raise PartlabError(f"{path}: no row holds a shape id, one of {', '.join(category.part_names)}, and a text")
    return dict(texts)
