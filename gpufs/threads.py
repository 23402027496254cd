"""How many threads to use, and mapping long jobs over them so that Ctrl-C still works."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_cancelled: ContextVar[threading.Event | None] = ContextVar("gpufs_cancelled", default=None)


@cache
def _n_cores() -> int:
    """Count the usable cores, within the limits that joblib and Dask set in their workers."""
    limits = (os.environ.get(name, "") for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"))
    limit = next((int(text) for text in limits if text.isdigit() and int(text)), None)
    return min(joblib.cpu_count(), limit or joblib.cpu_count())


def n_threads() -> int:
    """Return the threads that the caller may use: just itself, inside `thread_map`."""
    return _n_cores() if _cancelled.get() is None else 1


def thread_map(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Run a job that releases the GIL on each item. A long one calls `stop_if_cancelled`."""
    if min(len(items), n_threads()) <= 1:
        return [job(item) for item in items]
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(n_threads(), "gpufs", _cancelled.set, (cancelled,))
    try:
        return list(pool.map(job, items))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise CancelledError
