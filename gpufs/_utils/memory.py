"""Memory budgets, and refusing what cannot fit before any time is spent on it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from gpufs._utils.errors import NamesOptions, Option
from gpufs._utils.options import bad_value, check_positive

_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_DEFAULT_BUDGET = 1 << 30

_n_sharers: ContextVar[int] = ContextVar("gpufs_n_sharers", default=1)


class NotEnoughMemoryError(NamesOptions, MemoryError):
    """A job was refused before it began, because it would not fit."""


class Device(Protocol):
    """What a budget needs to know of a back end."""

    BATCH_BYTES: int

    def free_bytes(self) -> int: ...


def budget(memory_limit: Any, backend: Device) -> int:
    """Turn the `memory_limit` option into bytes: a number, text such as "2 GB", or None."""
    if memory_limit is None:
        whole = min(max(_DEFAULT_BUDGET, backend.BATCH_BYTES), backend.free_bytes() // 2)
    else:
        whole = parse_size("memory_limit", memory_limit)
    return whole // _n_sharers.get()


def check_limit(memory_limit: Any) -> None:
    """Validate the option `memory_limit`, without asking what is free."""
    if memory_limit is not None:
        parse_size("memory_limit", memory_limit)


@contextmanager
def shared_among(n_workers: int) -> Iterator[None]:
    """Give the calling thread one worker's share of every budget, inside a `with` block."""
    token = _n_sharers.set(_n_sharers.get() * n_workers)
    try:
        yield
    finally:
        _n_sharers.reset(token)


def parse_size(name: str, size: Any) -> int:
    """Return the bytes that the option `name` gives, as a number or as text such as "2 GB"."""
    if isinstance(size, str):
        match = _SIZE.fullmatch(size)
        if not match:
            raise bad_value(name, "bytes or text such as '500 MB'", size)
        number, prefix, binary = match.groups()
        base = 1024 if binary else 1000
        power = _POWERS[prefix.lower()] if prefix else 0
        size = float(number) * base**power
    return int(check_positive(name, size))


def require(n_bytes: int, free_bytes: int, what: str, *remedy: str | Option) -> None:
    """Raise MemoryError if `what` does not fit, with a remedy that may name options."""
    if n_bytes > free_bytes:
        raise NotEnoughMemoryError(
            f"{what} needs {_spell(n_bytes)}, but only {_spell(free_bytes)} is free. ", *remedy
        )


def _spell(n_bytes: int) -> str:
    if n_bytes >= 1e9:
        return f"{n_bytes / 1e9:,.1f} GB"
    return f"{n_bytes / 1e6:,.1f} MB"
