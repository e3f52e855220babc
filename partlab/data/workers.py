"""Preparing many shapes on all cores."""

from collections.abc import Callable, Iterator, Sequence

from joblib import Parallel, cpu_count, delayed

# A worker takes seconds to start, which fewer shapes do not repay.
SHAPES_PER_WORKER = 3000
# Workers do not wait for the consumer, so they are given only so many at a time.
SHAPES_AHEAD = 2048


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """``map(work, items)``, in order."""
    parallel = Parallel(max(min(cpu_count(), len(items) // SHAPES_PER_WORKER), 1), return_as="generator")
    for start in range(0, len(items), SHAPES_AHEAD):
        yield from parallel(map(delayed(work), items[start : start + SHAPES_AHEAD]))
