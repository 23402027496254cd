"""Progress bars and counters on standard error, for callers that ask for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm.auto import tqdm

_DELAY = 1.0  # seconds; shorter work shows nothing

_is_shown: ContextVar[bool | None] = ContextVar("gpufs_progress", default=None)


@contextmanager
def shown(is_wanted: bool) -> Iterator[None]:
    """Show or hide the calling thread's progress inside a `with` block.

    Progress that an outer block shows stays shown.
    """
    token = _is_shown.set(is_wanted or bool(_is_shown.get()))
    try:
        yield
    finally:
        _is_shown.reset(token)


def counter(unit: str) -> tqdm:
    """Return a counter for work whose length is not known beforehand."""
    return tqdm(unit=f" {unit}s", delay=_DELAY, leave=False, disable=not _is_shown.get())


def bar(title: str, n_blocks: int, is_wanted: bool = True) -> tqdm:
    """Return the progress bar of a pass over a matrix.

    Inside a `shown` block, that decides whether it appears. Outside, it appears on a terminal or in
    a notebook.
    """
    is_shown = is_wanted and _is_shown.get()
    disable = None if is_shown is None else not is_shown
    return tqdm(
        desc=title, total=n_blocks, unit="block", delay=_DELAY, leave=False, disable=disable
    )
