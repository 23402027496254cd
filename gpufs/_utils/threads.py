"""How many threads to use, never more than there are cores, and mapping long jobs over them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_single_threaded: ContextVar[bool] = ContextVar("gpufs_is_single_threaded", default=False)
_cancelled: ContextVar[threading.Event | None] = ContextVar("gpufs_cancelled", default=None)


@cache
def _n_cores() -> int:
    """Count the usable cores, within the limits that joblib and Dask set in their workers."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(name, "")
        if limit.isdigit() and int(limit) > 0:
            return min(joblib.cpu_count(), int(limit))
    return joblib.cpu_count()


def n_threads() -> int:
    """Return how many threads the caller may use, itself included."""
    return 1 if _is_single_threaded.get() else _n_cores()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep the calling thread from starting others, because its peers fill the cores."""
    token = _is_single_threaded.set(True)
    try:
        with one_blas_thread:
            yield
    finally:
        _is_single_threaded.reset(token)


class _BlasLimit:
    """Holds BLAS to one thread inside a `with` block.

    The limit is process-wide, so the first thread in sets it and the last one out lifts it.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._n_holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._n_holders == 0:
                self._limiter = _blas().limit(limits=1, user_api="blas")
            self._n_holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_holders -= 1
            if self._n_holders == 0:
                self._limiter.restore_original_limits()


_blas = cache(ThreadpoolController)
one_blas_thread = _BlasLimit()  # use it around work that has threads of its own
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_blas_thread.reset)


def thread_map(job: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Return `job(item)` for each item, computed in threads.

    The job should release the GIL and, if it is long, call `stop_if_cancelled` now and then.
    """
    if min(len(items), n_threads()) <= 1:
        return [job(item) for item in items]
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(
        n_threads(), thread_name_prefix="gpufs", initializer=_cancelled.set, initargs=(cancelled,)
    )

    def run(item: Item) -> Result:
        with single_threaded():
            return job(item)

    try:
        return list(pool.map(run, items))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def map_ahead(
    job: Callable[[Item], Result], items: Sequence[Item], n_ahead: int
) -> Generator[Result, None, None]:
    """Yield a job's results in order, while threads work on up to `n_ahead` later items."""
    if len(items) == 1 or n_threads() == 1:
        yield from map(job, items)
        return

    def run(item: Item) -> Result:
        with single_threaded():
            return job(item)

    n_ahead = min(n_ahead, n_threads())
    pool = ThreadPoolExecutor(n_ahead, thread_name_prefix="gpufs")
    started: deque[Future[Result]] = deque()
    try:
        for item in items:
            started.append(pool.submit(copy_context().run, run, item))
            if len(started) > n_ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """Raise inside a job of `thread_map` whose caller has failed or been interrupted."""
    cancelled = _cancelled.get()
    if cancelled is not None and cancelled.is_set():
        raise CancelledError
