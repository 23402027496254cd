"""Compiling loops and spreading them over threads.

Loops release the GIL and run under a thread pool. Numba's own `parallel=True` is no faster, and
it aborts in a forked child or under concurrent calls, depending on its threading layer.

Numba's cache notices changes only in a function's own file. So a compiled function calls helpers
from its own file alone (these intrinsics aside), and takes constants from other files as arguments.
"""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba

from gpufs.threads import n_threads

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_LEAST_PIECE_NS = 250_000  # shorter work is not worth handing to a thread
_LONGEST_PIECE_NS = 50_000_000  # Ctrl-C waits for the pieces that are running
_PIECES_PER_THREAD = 16


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, **_OPTIONS, cache=True)
    except RuntimeError:  # no cache folder is writable
        return numba.njit(function, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """For a step of an inner loop: a call would count references to its arrays, across threads."""
    return numba.njit(function, inline="always")


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Numba's decorator, whose own annotations count the typing context as an argument."""
    return numba.extending.intrinsic(definition)


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """LLVM's ctpop, which vectorises in an innermost loop."""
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


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keep one pool for each process: threads do not survive a fork."""
    return ThreadPoolExecutor(n_threads() - 1, thread_name_prefix="gpufs")


def spread(loop: Callable[..., None], n_tasks: int, nanoseconds: float, *arguments: Any) -> None:
    """Call `loop(first, last, *arguments)` on ranges that together cover `n_tasks` tasks.

    `nanoseconds` is a rough cost of the whole, which sets how finely it is cut.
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
