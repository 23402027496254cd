"""What this CPU needs for the bare operations that 190 × 16,063 cannot avoid, on all its cores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from benchmarks.measuring import timed
from gpufs._utils.threads import n_threads, thread_map
from gpufs.backends.numba.runtime import look_up

_N_FEATURES = 16_063
_STRIP = 128


@numba.njit(nogil=True)
def _look_ups(table: np.ndarray, index: np.ndarray, n_strips: int) -> int:
    total = 0
    for _ in range(n_strips):
        for j in range(_STRIP):
            total += (
                look_up(table, index[0, j])
                + look_up(table, index[1, j])
                + look_up(table, index[2, j])
            )
    return total


def _fill() -> None:
    matrix = np.empty((_N_FEATURES, _N_FEATURES), np.float32)
    thread_map(lambda rows: rows.fill(1), np.array_split(matrix, n_threads()))


def _least(job: Callable[[], Any]) -> float:
    return min(timed(job)[1] for _ in range(7))


def main() -> None:
    index = np.random.default_rng(0).integers(1024, size=(3, _STRIP), dtype=np.uint16)
    shares = [_N_FEATURES**2 // 2 // _STRIP // n_threads()] * n_threads()
    seconds = _least(partial(thread_map, partial(_look_ups, np.arange(1024), index), shares))
    print(f"Three cached look-ups for each pair of one triangle: {seconds:.3f} s.")
    print(f"Writing a new float32 matrix: {_least(_fill):.3f} s.")
