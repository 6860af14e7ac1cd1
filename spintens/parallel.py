"""Parts of a job that do not depend on each other, run here or on a cluster."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from spintens.errors import DataError
from spintens.progress import track

Part = TypeVar("Part")
Result = TypeVar("Result")

# Like the built-in `map`: results come in the order of the parts.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

executor: ContextVar[Mapper] = ContextVar("executor", default=map)  # a cluster's, if there is one
# Whether there is a cluster that has not been sent a part yet.
cluster_is_idle = ContextVar("cluster_is_idle", default=False)

_CORES = min(os.cpu_count() or 1, 8)  # each thread holds its own part in memory
_SECONDS_TO_WARM_UP, _SECONDS_WORTH_PROCESSES = 1.0, 4.0  # the first parts also load libraries
_shares_cores = ContextVar("shares_cores", default=False)


def map_parts(
    function: Callable[[Part], Result],
    parts: Sequence[Part],
    task: str = "Working",
    here: Mapper = map,
) -> list[Result]:
    """`function` and the parts must be fit to pickle. Without a cluster, `here` runs them."""
    results = (here if executor.get() is map else executor.get())(function, parts)
    return [result for _, result in zip(track(parts, task), results, strict=True)]


def in_threads(function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """For work that releases the interpreter. Parts of a part stay in its thread."""
    if len(parts) < 2 or _shares_cores.get():
        yield from map(function, parts)
        return
    with ThreadPoolExecutor(_CORES, initializer=_share_cores) as pool:
        yield from pool.map(function, parts)


def in_processes(function: Callable[[Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
    """For work that holds the interpreter. Processes are slow to start, so parts run here until
    the time that one takes shows that the rest will be long."""
    started = time.perf_counter()
    for done, part in enumerate(parts, 1):
        before = time.perf_counter()
        yield function(part)
        now, left = time.perf_counter(), parts[done:]
        is_warm = now - started > _SECONDS_TO_WARM_UP
        if is_warm and len(left) > 1 and (now - before) * len(left) > _SECONDS_WORTH_PROCESSES:
            yield from _in_new_processes(function, left)
            return


def _in_new_processes(
    function: Callable[[Part], Result], parts: Sequence[Part]
) -> Iterator[Result]:
    # Unlike multiprocessing, joblib neither forks nor runs the user's script again.
    from joblib import Parallel, cpu_count, delayed

    pool = Parallel(
        min(cpu_count(), _CORES, len(parts)),
        return_as="generator",
        batch_size=1,
        max_nbytes=None,  # no files
        idle_worker_timeout=5,
        initializer=_share_cores,
    )
    try:
        with warnings.catch_warnings():
            # joblib replaces a process that has grown, as ours do on large data, and says so.
            warnings.filterwarnings("ignore", "A worker stopped")
            yield from pool(map(delayed(function), parts))
    except BrokenExecutor as error:
        raise DataError(
            "A process that ran part of the job was killed, most likely for lack of memory. "
            "Set LOKY_MAX_CPU_COUNT=1 to run one part at a time."
        ) from error


def _share_cores() -> None:
    _shares_cores.set(True)
