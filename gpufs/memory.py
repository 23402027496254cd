"""Memory budgets, and refusing what cannot fit before any time is spent on it."""

import re
from typing import Any

from gpufs.backends.interface import Backend
from gpufs.inputs.options import positive

_PREFIXES = " kmgt"
_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_DEFAULT_BUDGET = 1 << 30


def budget(memory_limit: Any, backend: Backend) -> int:
    """Turn the `memory_limit` option into bytes: a number, text such as "2 GB", or None."""
    if memory_limit is None:
        return min(max(_DEFAULT_BUDGET, backend.BATCH_BYTES), backend.free_bytes() // 2)
    return parse_size("memory_limit", memory_limit)


def parse_size(name: str, size: Any) -> int:
    if isinstance(size, str):
        match = _SIZE.fullmatch(size)
        if not match:
            raise ValueError(f"{name} must be bytes or text such as '500 MB'; got {size!r}.")
        number, prefix, binary = match.groups()
        size = float(number) * (1024 if binary else 1000) ** _PREFIXES.index(
            (prefix or " ").lower()
        )
    return int(positive(name, size))


def require(n_bytes: int, free_bytes: int, what: str, remedy: str) -> None:
    if n_bytes > free_bytes:
        raise MemoryError(
            f"{what} needs {_spell(n_bytes)}, but only {_spell(free_bytes)} is free. {remedy}"
        )


def _spell(n_bytes: int) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.1f} MB"
