"""Numba's cache of compiled code, made so that a fault in it costs only a compilation.

Numba reads and writes the cache at a function's first call, and lets any error there reach the
caller: a full quota, or a file that a killed job left empty.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


class _ForgivingCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            self._discard_index()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception:
            # The index is written first, so it may now name a file that holds other code.
            self._discard_index()

    def _discard_index(self) -> None:
        """Let the next save start afresh. Unlike `flush`, this works on a full disk."""
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


def enable_cache(dispatcher: Any) -> None:
    """Keep a compiled function's code on disk, if there is a folder that can be written."""
    with suppress(RuntimeError):  # there is none
        dispatcher._cache = _ForgivingCache(dispatcher.py_func)
