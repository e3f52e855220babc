"""Data sets: readers, the cache, occlusion and scanning, and a LightningDataModule for each stage."""

from partlab.data.base import ShapeData
from partlab.data.flow import FlowData
from partlab.data.pairs import PairData
from partlab.data.parts import PartData
from partlab.data.scans import ScanData
from partlab.data.segments import SegmentationData
from partlab.data.surfaces import SurfaceData

__all__ = ["FlowData", "PairData", "PartData", "ScanData", "SegmentationData", "ShapeData", "SurfaceData"]
