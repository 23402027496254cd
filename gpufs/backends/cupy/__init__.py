"""The GPU back end: kernels/*.cu through CuPy. `gpufs.backends.interface` documents it."""

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import cupy
import numpy as np

from gpufs import backends
from gpufs.backends.cupy.admm import admm_step
from gpufs.backends.cupy.binning import assign_levels, fit_cuts, pack, summarize
from gpufs.backends.cupy.dense import dense_columns, dense_products, dense_scalings
from gpufs.backends.cupy.gradient import add_weighted_rows, certify, marked_first, working_sets
from gpufs.backends.cupy.greedy import greedy_step, greedy_workspace, shared_information
from gpufs.backends.cupy.information import (
    information,
    information_rows,
    joint_entropy_sum,
)
from gpufs.backends.cupy.lasso import walk_lasso
from gpufs.backends.cupy.linear import fit_linear
from gpufs.backends.cupy.lists import list_by_sample, listed_information
from gpufs.backends.cupy.parametric import walk
from gpufs.backends.cupy.smo import smo, solve_on_support
from gpufs.backends.cupy.sparse import (
    list_levels,
    sparse_columns,
    sparse_moments,
    sparse_products,
    summarize_sparse,
)
from gpufs.backends.interface import Array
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

xp = cupy
matmul = cupy.matmul
solve_shifted = partial(solve_by_eigenvectors, cupy)
IS_COMPILED = True
SCALES_IN_CACHE = False
TILE_BYTES = 512 << 20
BATCH_BYTES = 16 << 30


def probe() -> None:
    """Raise unless the compiler, CuPy's headers and cuBLAS work. Counting devices proves little."""
    _, counts = pack(cupy.zeros((1, 5, 1), np.uint8), to_device(np.array([5], np.int32)), 1)
    square = counts[0] * cupy.ones((2, 2))
    if to_host(square @ square)[0, 0] != 50:
        raise RuntimeError("a test kernel gave a wrong answer")


def describe() -> str:
    device = cupy.cuda.Device()
    name = cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode()
    return f"{name} (device {device.id}), CuPy {cupy.__version__}"


def current_device() -> int:
    return cupy.cuda.runtime.getDevice()


def use_device(device: int) -> AbstractContextManager[Any]:
    return cupy.cuda.Device(device)


def free_bytes() -> int:
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def to_device(array: Array) -> Array:
    return cupy.ascontiguousarray(cupy.asarray(array))


def to_host(array: Array) -> np.ndarray:
    return array.get()


def to_csc(X: Any) -> Any:
    """Transpose on the host's cores. The device would add two transfers, and might lack room."""
    if backends.obstacle("numba"):
        return X.tocsc()
    from gpufs.backends.numba import transpose  # only now, since dense X never needs Numba

    return transpose.to_csc(X)
