"""How long a method takes to answer."""

from statistics import median
from time import perf_counter

from partlab.nets import Observation
from partlab.protocols.base import Case, Protocol
from partlab.protocols.methods import Method, Request

TIMED_CASES = 3


def milliseconds_a_shape(method: Method, protocol: Protocol) -> float | None:
    """For a few cases, one at a time. Each is answered twice, so that the second time it is already placed.

    None for a benchmark of the user's whose cases are of another kind.
    """
    seconds = []
    count = protocol.record["protocol"].get("points", Observation.count)
    for case in map(protocol.cases.build, range(min(len(protocol.cases), TIMED_CASES))):
        if not isinstance(case, Case):
            return None
        for _ in range(2):
            start = perf_counter()
            method([Request(case, case.prompt)], count)
        seconds.append(perf_counter() - start)
    return 1e3 * median(seconds)
