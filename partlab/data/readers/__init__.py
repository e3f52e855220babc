"""One reader per data set layout. The layout is recognised from the folder."""

from pathlib import Path

from partlab.data.readers.base import Reader
from partlab.data.readers.folder import Folder
from partlab.data.readers.partnet import PartNetH5, PartNetV0
from partlab.data.readers.scanobjectnn import ScanObjectNNH5, ScanObjectNNRaw
from partlab.data.readers.shapenet_part import ShapeNetPart, ShapeNetPartH5
from partlab.data.readers.usspa import Usspa, UsspaShapeNet
from partlab.errors import PartlabError
from partlab.shapes.categories import Category

_SHAPES: tuple[type[Reader], ...] = (PartNetH5, PartNetV0, ShapeNetPart, ShapeNetPartH5, UsspaShapeNet)
_SCANS: tuple[type[Reader], ...] = (Usspa, ScanObjectNNH5, ScanObjectNNRaw)


def find_reader(folder: Path, category: Category, scans: bool) -> Reader:
    """USSPA's root holds both scans and shapes, so ``scans`` says which is wanted."""
    option = "--data.scans" if scans else "--data.source"
    if not folder.is_dir():
        raise PartlabError(f"{option} {folder}: no such folder; give a data set's folder, or builtin")
    layouts: tuple[type[Reader], ...] = (*_SCANS, *_SHAPES, Folder) if scans else (*_SHAPES, Folder)
    for layout in layouts:
        if reader := layout.find(folder, category):
            return reader
    looked_for = "".join(f"\n  - {layout.LAYOUT}" for layout in layouts)
    raise PartlabError(f"{option} {folder}: no {category.name} data here. Looked for:{looked_for}")
