"""One class for each benchmark: its cases, its number of points, its scores, its export and its columns.

partlab's own are in :mod:`partlab.protocols.benchmarks`. They need the data modules, and so Lightning, which scoring
two folders need not wait for.
"""

from partlab.protocols.base import Case, CaseResult, Cases, Column, Example, Protocol
from partlab.protocols.evaluation import Evaluation, Scores
from partlab.protocols.methods import Answer, Method, PipelineMethod, Request

__all__ = [
    "Answer",
    "Case",
    "CaseResult",
    "Cases",
    "Column",
    "Evaluation",
    "Example",
    "Method",
    "PipelineMethod",
    "Protocol",
    "Request",
    "Scores",
]
