"""The back end that runs anywhere. `gpufs.backends.interface` documents each primitive."""

from functools import partial

import numpy as np

from gpufs.backends.host import (
    BATCH_BYTES,
    TILE_BYTES,
    current_device,
    free_bytes,
    to_csc,
    to_device,
    to_host,
    use_device,
)
from gpufs.backends.numpy.admm import admm_step
from gpufs.backends.numpy.binning import assign_levels, fit_cuts, pack, summarize
from gpufs.backends.numpy.dense import dense_columns, dense_products, dense_scalings
from gpufs.backends.numpy.gradient import add_weighted_rows, certify, marked_first, working_sets
from gpufs.backends.numpy.greedy import greedy_step, greedy_workspace, shared_information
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
from gpufs.backends.numpy.smo import smo, solve_on_support
from gpufs.backends.numpy.sparse import sparse_columns, sparse_moments, sparse_products
from gpufs.backends.shifted import solve_by_eigenvectors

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
matmul = np.matmul
solve_shifted = partial(solve_by_eigenvectors, np)
IS_COMPILED = False
SCALES_IN_CACHE = False


def probe() -> None:
    """Do nothing, since NumPy runs wherever it imports."""


def describe() -> str:
    return f"CPU, NumPy {np.__version__}"
