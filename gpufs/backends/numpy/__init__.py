"""The back end that runs anywhere. `gpufs.backends.interface` documents each primitive."""

# The imports below are the primitives, which callers reach as attributes of this module.
# ruff: noqa: F401

from functools import partial

import numpy as np

from gpufs.backends import generic
from gpufs.backends.host import (
    BATCH_BYTES,
    TILE_BYTES,
    current_device,
    free_bytes,
    greedy_workspace,
    to_csc,
    to_device,
    to_host,
    use_device,
)
from gpufs.backends.numpy.binning import assign_levels, pack, summarize
from gpufs.backends.numpy.dense import dense_columns, dense_products, dense_scalings
from gpufs.backends.numpy.information import (
    information,
    information_rows,
    joint_entropy_sum,
)
from gpufs.backends.numpy.lasso import walk_lasso
from gpufs.backends.numpy.linear import fit_linear
from gpufs.backends.numpy.lists import (
    list_by_sample,
    list_levels,
    listed_information,
    summarize_sparse,
)
from gpufs.backends.numpy.parametric import walk
from gpufs.backends.numpy.qpfs import add_weighted_rows, smo, solve_on_support, working_sets
from gpufs.backends.numpy.sparse import sparse_columns, sparse_moments, sparse_products

xp = np
IS_COMPILED = False
SCALES_IN_CACHE = False

admm_step = partial(generic.admm_step, np)
certify = partial(generic.certify, np)
fit_cuts = partial(generic.fit_cuts, np)
greedy_step = partial(generic.greedy_step, np)
marked_first = partial(generic.marked_first, np)
matmul = np.matmul
shared_information = partial(generic.shared_information, np, information_rows)
solve_shifted = partial(generic.solve_shifted, np)


def probe() -> None:
    """Do nothing, since NumPy runs wherever it imports."""


def describe() -> str:
    return f"CPU, NumPy {np.__version__}"
