"""The compiled, threaded CPU back end. `gpufs.backends.interface` documents each primitive."""

# The imports below are the primitives, which callers reach as attributes of this module.
# ruff: noqa: F401

from functools import partial

import numba
import numpy as np

from gpufs._utils.threads import n_threads
from gpufs.backends import generic
from gpufs.backends.host import (
    BATCH_BYTES,
    TILE_BYTES,
    current_device,
    free_bytes,
    greedy_workspace,
    to_device,
    to_host,
    use_device,
)
from gpufs.backends.numba.admm import admm_step
from gpufs.backends.numba.binning import assign_levels, fit_cuts, pack, summarize
from gpufs.backends.numba.dense import dense_columns, dense_products, dense_scalings
from gpufs.backends.numba.greedy import greedy_step, shared_information
from gpufs.backends.numba.information import (
    information,
    information_rows,
    joint_entropy_sum,
)
from gpufs.backends.numba.lasso import walk_lasso
from gpufs.backends.numba.linear import fit_linear, matmul, solve_shifted
from gpufs.backends.numba.lists import (
    list_by_sample,
    list_levels,
    listed_information,
    summarize_sparse,
)
from gpufs.backends.numba.parametric import walk
from gpufs.backends.numba.qpfs import (
    add_weighted_rows,
    certify,
    smo,
    solve_on_support,
    working_sets,
)
from gpufs.backends.numba.sparse import sparse_columns, sparse_moments, sparse_products
from gpufs.backends.numba.transpose import to_csc

xp = np
IS_COMPILED = True
SCALES_IN_CACHE = True

marked_first = partial(generic.marked_first, np)


def probe() -> None:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError("NUMBA_DISABLE_JIT is set")


def describe() -> str:
    return f"CPU, Numba {numba.__version__}, threads: {n_threads()}"
