"""The compiled, threaded CPU back end. `gpufs.backends.interface` documents each primitive."""

import numba
import numpy as np

from gpufs._utils.threads import n_threads
from gpufs.backends.host import (
    BATCH_BYTES,
    TILE_BYTES,
    current_device,
    free_bytes,
    to_device,
    to_host,
    use_device,
)
from gpufs.backends.numba.admm import admm_step
from gpufs.backends.numba.binning import assign_levels, fit_cuts, pack, summarize
from gpufs.backends.numba.dense import dense_columns, dense_products, dense_scalings
from gpufs.backends.numba.gradient import add_weighted_rows, certify, matmul, working_sets
from gpufs.backends.numba.greedy import greedy_step, shared_information
from gpufs.backends.numba.information import (
    information,
    information_rows,
    joint_entropy_sum,
)
from gpufs.backends.numba.lasso import walk_lasso
from gpufs.backends.numba.linear import fit_linear, solve_shifted
from gpufs.backends.numba.lists import list_by_sample, listed_information
from gpufs.backends.numba.parametric import walk
from gpufs.backends.numba.smo import smo, solve_on_support
from gpufs.backends.numba.sparse import sparse_columns, sparse_moments, sparse_products
from gpufs.backends.numba.sparse_binning import list_levels, summarize_sparse
from gpufs.backends.numba.transpose import to_csc
from gpufs.backends.numpy.gradient import marked_first
from gpufs.backends.numpy.greedy import greedy_workspace

__all__ = [
    "BATCH_BYTES",
    "IS_COMPILED",
    "SCALES_IN_CACHE",
    "TILE_BYTES",
    "add_weighted_rows",
    "admm_step",
    "assign_levels",
    "certify",
    "current_device",
    "dense_columns",
    "dense_products",
    "dense_scalings",
    "fit_cuts",
    "fit_linear",
    "free_bytes",
    "greedy_step",
    "greedy_workspace",
    "information",
    "information_rows",
    "joint_entropy_sum",
    "list_by_sample",
    "list_levels",
    "listed_information",
    "marked_first",
    "matmul",
    "pack",
    "shared_information",
    "smo",
    "solve_on_support",
    "solve_shifted",
    "sparse_columns",
    "sparse_moments",
    "sparse_products",
    "summarize",
    "summarize_sparse",
    "to_csc",
    "to_device",
    "to_host",
    "use_device",
    "walk",
    "walk_lasso",
    "working_sets",
]

xp = np
IS_COMPILED = True
SCALES_IN_CACHE = True


def probe() -> None:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError("NUMBA_DISABLE_JIT is set")


def describe() -> str:
    return f"CPU, Numba {numba.__version__}, threads: {n_threads()}"
