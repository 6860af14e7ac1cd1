"""Parts of a job that do not depend on each other, run here or on a cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from spintens.progress import track

Part = TypeVar("Part")
Result = TypeVar("Result")

# Like the built-in `map`, which it is by default: results come in the order of the parts.
executor: ContextVar[Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]] = ContextVar(
    "executor", default=map
)
# Whether there is a cluster that has not been sent a part yet.
cluster_is_idle = ContextVar("cluster_is_idle", default=False)

_CORES = min(os.cpu_count() or 1, 8)  # each thread holds its own part in memory
_shares_cores = ContextVar("shares_cores", default=False)


def map_parts(
    function: Callable[[Part], Result], parts: Sequence[Part], task: str = "Working"
) -> list[Result]:
    """`function` and the parts must be fit to pickle."""
    results = executor.get()(function, parts)
    return [result for _, result in zip(track(parts, task), results, strict=True)]


def in_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """For work that releases the interpreter. Parts of a part stay in its thread."""
    if len(parts) < 2 or _shares_cores.get():
        yield from map(function, parts)
        return
    with ThreadPoolExecutor(_CORES, initializer=_shares_cores.set, initargs=(True,)) as pool:
        yield from pool.map(function, parts)


def on_all_cores(function: Callable[[slice], Result], length: int) -> list[Result]:
    """The results for slices of a range: several for each core, as their costs differ."""
    size = -(-length // (4 * _CORES))
    return list(in_threads(function, [slice(k, k + size) for k in range(0, length, size)]))
