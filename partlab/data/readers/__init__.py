"""One reader per data set layout. The layout is recognised from the folder."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from partlab.data.readers.base import Entry, Reader, carved_split, hashed_split
from partlab.data.readers.folder import Folder, KindFolders
from partlab.data.readers.pairs import MVPLayout, PCNLayout, ShapeNet55Layout
from partlab.data.readers.partnet import PartNetH5, PartNetV0
from partlab.data.readers.scanobjectnn import ScanObjectNNH5, ScanObjectNNRaw
from partlab.data.readers.shapenet_part import ShapeNetPart, ShapeNetPartH5
from partlab.data.readers.usspa import Usspa, UsspaShapeNet
from partlab.errors import PartlabError
from partlab.shapes.categories import FURNITURE, Category
from partlab.shapes.shape import Shape

__all__ = ["Entry", "Reader", "Shape", "carved_split", "hashed_split"]

Role = Literal["shapes", "scans", "pairs"]
_SHAPES: tuple[type[Reader], ...] = (PartNetH5, PartNetV0, ShapeNetPart, ShapeNetPartH5, UsspaShapeNet)
_PAIRS: tuple[type[Reader], ...] = (PCNLayout, ShapeNet55Layout, MVPLayout)
# USSPA's root holds both scans and shapes, so the role decides.
_LAYOUTS: dict[Role, tuple[type[Reader], ...]] = {
    "shapes": (*_SHAPES, Folder),
    "scans": (Usspa, ScanObjectNNH5, ScanObjectNNRaw, *_SHAPES, Folder),
    "pairs": (*_PAIRS, Usspa, Folder),
}


def find_reader(folder: Path, category: Category, role: Role) -> Reader:
    option = "--data.scans" if role == "scans" else "--data.source"
    if not folder.is_dir():
        raise PartlabError(f"{option} {folder}: no such folder; give a data set's folder, or builtin")
    if role != "pairs" and any(layout.holds(folder) for layout in (PCNLayout, ShapeNet55Layout, MVPLayout)):
        raise PartlabError(f"{option} {folder}: this benchmark has no part labels; use experiments/pcn_pairs.yaml")
    layouts = (Folder, KindFolders) if category == FURNITURE else _LAYOUTS[role]
    for layout in layouts:
        if reader := layout.find(folder, category):
            return reader
    looked_for = "".join(f"\n  - {layout.LAYOUT}" for layout in layouts)
    raise PartlabError(f"{option} {folder}: no data here of the category {category.name}. Looked for:{looked_for}")


def named_reader(named: type[Reader] | dict[str, Any], root: Path, category: Category) -> Reader:
    """The user's own reader, given as a class or as ``{class_path, init_args}``."""
    if not root.exists():
        raise PartlabError(f"{root}: no such file or folder for the reader {named}")
    if not isinstance(named, dict):
        return named(root, category)
    try:
        kind = resolve_name(named["class_path"])
        if not issubclass(kind, Reader):
            raise TypeError("it is no subclass of partlab.data.readers.Reader")
        return kind(root, category, **named.get("init_args", {}))
    except (ImportError, AttributeError, KeyError, TypeError) as error:
        raise PartlabError(f"the reader of {root}, {named}, cannot be made ({error}); check its class_path") from error
