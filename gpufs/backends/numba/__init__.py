"""The compiled, threaded CPU back end. `gpufs.backends.interface` documents each primitive."""

import numba
import numpy as np

from gpufs.backends.host import BATCH_BYTES, LP_SOLVER, TILE_BYTES, free_bytes, to_device, to_host
from gpufs.backends.numba.admm import admm_step
from gpufs.backends.numba.binning import assign_levels, pack, summarize
from gpufs.backends.numba.information import information, joint_entropy_sum
from gpufs.backends.numba.smo import add_weighted_rows, smo
from gpufs.threads import n_threads

__all__ = [
    "BATCH_BYTES",
    "LP_SOLVER",
    "TILE_BYTES",
    "add_weighted_rows",
    "admm_step",
    "assign_levels",
    "free_bytes",
    "information",
    "joint_entropy_sum",
    "pack",
    "smo",
    "summarize",
    "to_device",
    "to_host",
]

xp = np


def probe() -> None:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError("NUMBA_DISABLE_JIT is set")


def describe() -> str:
    return f"CPU, Numba {numba.__version__}, threads: {n_threads()}"
