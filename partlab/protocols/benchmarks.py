"""The protocols of partlab's own benchmarks."""

from partlab.protocols.base import Protocol
from partlab.protocols.pairs import PAIR_PROTOCOLS, MVPBenchmark, PairCompletion, PCNBenchmark, ShapeNet55Benchmark
from partlab.protocols.part_removal import PartRemoval
from partlab.protocols.retrieval import PartRetrieval
from partlab.protocols.scans import ScanCompletion
from partlab.protocols.segmentation import PartSegmentation

__all__ = [
    "BENCHMARKS",
    "PAIR_PROTOCOLS",
    "MVPBenchmark",
    "PCNBenchmark",
    "PairCompletion",
    "PartRemoval",
    "PartRetrieval",
    "PartSegmentation",
    "ScanCompletion",
    "ShapeNet55Benchmark",
]

# The protocol behind each name that results and exports give as their ``benchmark``.
BENCHMARKS: dict[str, type[Protocol]] = {
    **dict.fromkeys(("removed", "scanned", "instances"), PartRemoval),
    "scans": ScanCompletion,
    **PAIR_PROTOCOLS,
}
