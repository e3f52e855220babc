"""PartNet, as its ``data_v0`` annotations and as its ``sem_seg_h5`` files."""

import json
import logging
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from scipy.spatial import KDTree

from partlab.data.readers.base import Entry, Reader, hashed_split
from partlab.errors import PartlabError
from partlab.files import read_points
from partlab.shapes.categories import Category
from partlab.shapes.shape import SPLITS, UNLABELLED, Shape

log = logging.getLogger(__name__)

# For each part, the level-1 labels of sem_seg_h5 and the node names of data_v0.
LEVEL_1: dict[str, dict[str, tuple[int, ...]]] = {
    "chair": {"back": (1, 2), "armrest": (3,), "leg": (4,), "seat": (5,)},
    "table": {"top": (2, 4, 6, 9), "leg": (3, 5, 7, 10)},
    "lamp": {"head": (1, 6, 10, 13, 17), "post": (2, 3, 5, 8, 9, 12, 15), "base": (4, 7, 11, 14, 16)},
    "bed": {"sleep_area": (1,), "frame": (2,), "ladder": (3,)},
}
NODES: dict[str, dict[str, tuple[str, ...]]] = {
    "chair": {
        "back": ("chair_head", "chair_back"),
        "armrest": ("chair_arm",),
        "leg": ("chair_base",),
        "seat": ("chair_seat",),
    },
    "table": {"top": ("tabletop",), "leg": ("table_base", "drawer_base")},
    "lamp": {
        "head": ("lamp_unit_group", "pendant_lamp_unit", "lamp_unit", "lamp_head"),
        "post": ("lamp_body", "chain", "power_cord", "lamp_post"),
        "base": ("lamp_base", "street_lamp_base"),
    },
    "bed": {"sleep_area": ("bed_sleep_area",), "frame": ("bed_frame",), "ladder": ("ladder",)},
}
PIECE_DEPTH = {"table": 2}
DEEPEST_PIECE = 5
# A footrest has a seat and a base of its own, which are not the chair's.
LEFTOVER_NODES = ("footrest",)
# The first of these nodes that a part contains names its style.
STYLES = {
    "star_leg_base": "swivel",
    "pedestal_base": "pedestal",
    "drawer_base": "drawer",
    "rocker": "rocker",
    "runner": "sled",
    "surface_base": "panel",
    "back_surface_vertical_bar": "slatted",
    "back_surface_horizontal_bar": "ladder",
    "back_soft_surface": "cushioned",
    "seat_surface_horizontal_bar": "slatted",
    "seat_soft_surface": "cushioned",
    "arm_sofa_style": "cushioned",
    "arm_holistic_frame": "loop",
    "lamp_body_jointed": "jointed",
    "lamp_body_curved": "arched",
    "lamp_body_solid": "vase",
    "lamp_pole": "pole",
}


def _relabel(points: np.ndarray, raw: np.ndarray, parts: dict[int, int]) -> np.ndarray:
    """Map raw labels to parts; a leftover takes the part of the nearest mapped point."""
    values, inverse = np.unique(raw, return_inverse=True)
    labels = np.array([parts.get(int(value), UNLABELLED) for value in values])[inverse]
    known = labels != UNLABELLED
    if known.any() and not known.all():
        labels[~known] = labels[known][KDTree(points[known]).query(points[~known])[1]]
    return labels


def _walk(node: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[int, tuple[str, ...]]]:
    path = (*above, node["name"])
    yield node["id"], path
    for child in node.get("children", ()):
        yield from _walk(child, path)


def _instances(root: dict[str, Any], depth: int) -> dict[int, int]:
    """Each node's piece as MPC counts them: its ancestor at ``depth``, or deeper while that leaves only one."""
    pieces = [root]
    for level in range(DEEPEST_PIECE):
        if level < depth or len(pieces) == 1:
            pieces = [child for piece in pieces for child in piece.get("children") or [piece]]
    return {node: index for index, piece in enumerate(pieces) for node, _ in _walk(piece)}


class _PartNet(Reader):
    up = "y"
    front = "+z"
    normalised = True

    def __init__(self, root: Path, category: Category) -> None:
        super().__init__(root, category)
        if category.name not in LEVEL_1:
            raise PartlabError(f"{root}: PartNet is read for {', '.join(LEVEL_1)}, not for {category.name}")

    def _if_mapped(self, shape: Shape) -> Shape | None:
        """PartNet has a few shapes with none of their category's parts, such as hammocks among its beds."""
        if shape.labels is not None and (shape.labels >= 0).any():
            return shape
        log.info("%s: left out shape %s, which has no part of a %s", self.root, shape.id, self.category.name)
        return None


class PartNetH5(_PartNet):
    LAYOUT = "PartNet's sem_seg_h5/<Category>-1/train_files.txt"

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        name = f"{category.name.capitalize()}-1"
        for root in (folder / "sem_seg_h5" / name, folder / name, folder):
            if root.resolve().name == name and any(root.glob("*_files.txt")):
                return cls(root, category)
        return None

    def files(self, split: str) -> list[Path]:
        listing = self.root / f"{split}_files.txt"
        names = listing.read_text(encoding="utf-8-sig").split() if listing.exists() else []
        return [self.root / name for name in names]

    def entries(self, split: str) -> Iterator[Entry]:
        labels = LEVEL_1[self.category.name]
        parts = {raw: self.category.find_part(name) for name, raws in labels.items() for raw in raws}

        def read(file: h5py.File, row: int, name: str, origin: str) -> Shape | None:
            count = file["data_num"][row]
            points = file["data"][row, :count]
            labels = _relabel(points, file["label_seg"][row, :count], parts)
            return self._if_mapped(Shape(name, points, labels, origin=origin))

        for path in self.files(split):
            index = path.with_suffix(".json")
            records = json.loads(index.read_bytes()) if index.exists() else None
            with h5py.File(path) as file:
                for row in range(len(file["data"])):
                    name = records[row]["anno_id"] if records else f"{path.stem}-{row}"
                    model = records[row].get("model_id") if records else None
                    origin = f"shapenet/{model}" if model else ""
                    yield Entry(f"{path}, shape {name}", partial(read, file, row, name, origin))


class PartNetV0(_PartNet):
    LAYOUT = "PartNet's data_v0/<id>/result.json"

    @classmethod
    def find(cls, folder: Path, category: Category) -> Self | None:
        roots = (root for root in (folder / "data_v0", folder) if any(root.glob("*/result.json")))
        return next((cls(root, category) for root in roots), None)

    @cached_property
    def _splits(self) -> dict[Path, str]:
        """Split by model, since one model can have several annotations."""
        official: dict[str, str] = {}
        for split in SPLITS:
            listing = (
                self.root.parent / "stats/train_val_test_split" / f"{self.category.name.capitalize()}.{split}.json"
            )
            if listing.exists():
                official |= {record["model_id"]: split for record in json.loads(listing.read_bytes())}
        models = {}
        for path in sorted(self.root.glob("*/meta.json")):
            try:
                meta = json.loads(path.read_bytes())
                if meta["model_cat"].lower() == self.category.name:
                    models[path.parent] = meta["model_id"]
            except (ValueError, KeyError) as error:
                raise PartlabError(f"{path}: damaged ({error}); restore it or remove its folder") from error
        if not official:
            return {folder: hashed_split(model) for folder, model in models.items()}
        if unlisted := sum(model not in official for model in models.values()):
            log.info("%s: left out %d shapes that are in none of the official splits", self.root, unlisted)
        return {folder: official[model] for folder, model in models.items() if model in official}

    def _folders(self, split: str) -> list[Path]:
        return [folder for folder, assigned in self._splits.items() if assigned == split]

    def files(self, split: str) -> list[Path]:
        return [path for f in self._folders(split) for path in (f / "result.json", *sorted(f.glob("point_sample/*")))]

    def entries(self, split: str) -> Iterator[Entry]:
        return (Entry(str(folder), partial(self._read, folder)) for folder in self._folders(split))

    def _read(self, folder: Path) -> Shape | None:
        owners = {node: part for part, nodes in NODES[self.category.name].items() for node in nodes}
        parts = {}
        inside: dict[str, list[str]] = {name: [] for name in self.category.part_names}
        root = json.loads((folder / "result.json").read_bytes())[0]
        for node, path in _walk(root):
            owner = next((owners.get(name) for name in path if name in owners or name in LEFTOVER_NODES), None)
            if owner:
                parts[node] = self.category.find_part(owner)
                inside[owner].append(path[-1])
        styles = {}
        for part, names in inside.items():
            by_legs = {3: "three-leg", 4: "four-leg"}.get(names.count("leg"), "")
            styles[part] = next((style for name, style in STYLES.items() if name in names), by_legs)
        text = folder / "point_sample/pts-10000.txt"
        points = read_points(text if text.exists() else text.with_name("ply-10000.ply"))
        raw = np.loadtxt(text.with_name("label-10000.txt"), int)
        if len(raw) != len(points):
            raise ValueError(f"{len(points)} points but {len(raw)} labels")
        instances = _relabel(points, raw, _instances(root, PIECE_DEPTH.get(self.category.name, 1)))
        styles = {part: style for part, style in styles.items() if style}
        origin = f"shapenet/{json.loads((folder / 'meta.json').read_bytes())['model_id']}"
        labels = _relabel(points, raw, parts)
        return self._if_mapped(Shape(folder.name, points, labels, styles, instances=instances, origin=origin))
