"""Compiling loops, caching their code, and spreading them over threads.

Loops release the GIL and run under a thread pool. Numba's own `parallel=True` is no faster, and
it aborts in a forked child or under concurrent calls, depending on its threading layer.

Numba's cache notices changes only in a function's own file. So a compiled function calls helpers
from its own file alone (these intrinsics aside), and takes constants from other files as arguments.
"""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from gpufs._utils.threads import n_threads

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_LEAST_PIECE_NS = 250_000  # shorter work is not worth handing to a thread
_LONGEST_PIECE_NS = 50_000_000  # Ctrl-C waits for the pieces that are running
_PIECES_PER_THREAD = 16


class _ForgivingCache(FunctionCache):
    """Numba's cache of compiled code, changed so that a fault in it costs only a compilation.

    Numba reads and writes the cache at a function's first call, and lets any error there reach the
    caller: a full quota, or a file that a killed job left empty.
    """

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


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function at its first call, to run without the GIL, and cache the code."""
    dispatcher: Any = numba.njit(function, **_OPTIONS, **options)
    with suppress(RuntimeError):  # raised if no folder for the cache can be written
        dispatcher._cache = _ForgivingCache(dispatcher.py_func)
    return dispatcher


def compiled_for_sums(function: Callable[..., Any]) -> Any:
    """Compile, letting LLVM reorder sums and fuse multiply-adds, so that the sums vectorise."""
    return compiled(function, fastmath={"reassoc", "contract"})


def compiled_with_fusing(function: Callable[..., Any]) -> Any:
    """Compile, letting LLVM fuse multiply-adds but not reorder sums, which would lose digits."""
    return compiled(function, fastmath={"contract"})


def compiled_without_fusing(function: Callable[..., Any]) -> Any:
    """Compile to round as NumPy does. Otherwise a helper inherits its first caller's `fastmath`."""
    return compiled(function, fastmath=False)


def inlined(function: Callable[..., Any]) -> Any:
    """Inline a step of an inner loop. A call would update reference counts that threads share."""
    return numba.njit(function, inline="always")


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Apply Numba's decorator, without its annotations, which mislead a type checker."""
    return numba.extending.intrinsic(definition)


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """Count a word's set bits by LLVM's ctpop, which vectorises in an innermost loop."""
    return numba.int64(numba.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def look_up(typing_context: Any, table: Any, index: Any) -> Any:
    """Read table[index], for a contiguous table and an index that is not negative.

    An unordered atomic load is a plain one that LLVM will not turn into a vector gather. On some
    processors gathers take twice as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(table)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, numba.intp)
        return builder.load_atomic(
            builder.gep(data, [offset]), "unordered", table.dtype.bitwidth // 8
        )

    return table.dtype(table, index), generate


@intrinsic
def small_to_float(typing_context: Any, number: Any) -> Any:
    """Convert an int64 from 0 to 2⁵² − 1 in a way that vectorises, which AVX2's own does not.

    Setting the exponent's bits makes the double 2⁵² + number.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        double = context.get_value_type(numba.float64)
        bits = builder.or_(arguments[0], arguments[0].type(0x433 << 52))
        return builder.fsub(builder.bitcast(bits, double), double(2.0**52))

    return numba.float64(numba.int64), generate


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keep one pool for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(n_threads() - 1, thread_name_prefix="gpufs")


def spread(loop: Callable[..., None], n_tasks: int, nanoseconds: float, *arguments: Any) -> None:
    """Call `loop(first, last, *arguments)` on ranges that together cover `n_tasks` tasks.

    `nanoseconds` estimates the time of all the tasks on one thread. It sets the number of ranges.
    """
    if nanoseconds < 2 * _LEAST_PIECE_NS:
        loop(0, n_tasks, *arguments)
        return
    wanted = max(_PIECES_PER_THREAD * n_threads(), nanoseconds / _LONGEST_PIECE_NS)
    n_pieces = max(1, int(min(wanted, nanoseconds / _LEAST_PIECE_NS, n_tasks)))

    waiting = deque(range(n_pieces))

    def work() -> None:
        while True:
            try:
                piece = waiting.popleft()
            except IndexError:
                return
            loop(n_tasks * piece // n_pieces, n_tasks * (piece + 1) // n_pieces, *arguments)

    # The caller works too: waking a thread can take longer than a short job does.
    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(n_pieces, n_threads()) - 1)]
    try:
        work()
    finally:
        waiting.clear()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
