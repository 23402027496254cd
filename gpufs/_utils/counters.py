"""Counting the steps of long work on standard error, where the caller has asked for that."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm.auto import tqdm

_DELAY = 1.0  # seconds; shorter work shows nothing

_is_shown: ContextVar[bool] = ContextVar("gpufs_progress", default=False)


@contextmanager
def shown(is_wanted: bool) -> Iterator[None]:
    """Show the calling thread's counters inside a `with` block, if this or an outer one wants."""
    token = _is_shown.set(is_wanted or _is_shown.get())
    try:
        yield
    finally:
        _is_shown.reset(token)


def counter(unit: str) -> tqdm:
    """Return a counter for work whose length is not known beforehand."""
    return tqdm(unit=f" {unit}s", delay=_DELAY, leave=False, disable=not _is_shown.get())
