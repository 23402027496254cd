"""Warnings that point at the user's own line, however deep they arise.

Muting and recording concern only gpufs's own warnings in the calling thread. Python's filters are
one list for the whole process, so changing those would reach into every other thread.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_muted: ContextVar[tuple[type[Warning], ...]] = ContextVar("gpufs_muted", default=())
_records: ContextVar[tuple[list[Warning], ...]] = ContextVar("gpufs_records", default=())
_held: ContextVar[list[Warning] | None] = ContextVar("gpufs_held", default=None)


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Issue a warning from the first caller outside gpufs. An instance has its own category."""
    warning = category(message) if isinstance(message, str) else message
    if isinstance(warning, _muted.get()):
        return
    if (held := _held.get()) is not None:
        held.append(warning)
        return
    if any(str(warning) in map(str, record) for record in _records.get()):
        return
    for record in _records.get():
        record.append(warning)
    frame = sys._getframe()
    level = 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "gpufs":
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def muted(category: type[Warning] = UserWarning) -> Iterator[None]:
    """Drop the warnings of a category inside a `with` block."""
    token = _muted.set((*_muted.get(), category))
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def recorded() -> Iterator[list[Warning]]:
    """Collect the warnings of a `with` block in a list. Each distinct one is also issued, once."""
    record: list[Warning] = []
    token = _records.set((*_records.get(), record))
    try:
        yield record
    finally:
        _records.reset(token)


@contextmanager
def withheld() -> Iterator[list[Warning]]:
    """Collect the warnings of a `with` block without issuing them, for a worker to send back."""
    held: list[Warning] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)
