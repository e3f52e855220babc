"""One class for each benchmark: its cases, its number of points, its scores, its export and its columns."""

from partlab.protocols.base import Case, CaseResult, Cases, Column, Example, Protocol
from partlab.protocols.evaluation import Evaluation, Scores
from partlab.protocols.methods import Answer, Method, PipelineMethod, Request
from partlab.protocols.pairs import PAIR_PROTOCOLS, MVPBenchmark, PairCompletion, PCNBenchmark, ShapeNet55Benchmark
from partlab.protocols.part_removal import PartRemoval
from partlab.protocols.retrieval import PartRetrieval
from partlab.protocols.scans import ScanCompletion
from partlab.protocols.segmentation import PartSegmentation

__all__ = [
    "PAIR_PROTOCOLS",
    "Answer",
    "Case",
    "CaseResult",
    "Cases",
    "Column",
    "Evaluation",
    "Example",
    "MVPBenchmark",
    "Method",
    "PCNBenchmark",
    "PairCompletion",
    "PartRemoval",
    "PartRetrieval",
    "PartSegmentation",
    "PipelineMethod",
    "Protocol",
    "Request",
    "ScanCompletion",
    "Scores",
    "ShapeNet55Benchmark",
]

# The protocol behind each name that results and exports give as their ``benchmark``.
BENCHMARKS: dict[str, type[Protocol]] = {
    **dict.fromkeys(("removed", "scanned", "instances"), PartRemoval),
    "scans": ScanCompletion,
    **PAIR_PROTOCOLS,
}
