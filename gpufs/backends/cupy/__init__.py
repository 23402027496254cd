"""The GPU back end: kernels/*.cu through CuPy. `gpufs.backends.interface` documents it."""

# The imports below are the primitives, which callers reach as attributes of this module.
# ruff: noqa: F401

from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import cupy
import numpy as np

from gpufs import backends
from gpufs.backends import generic
from gpufs.backends.cupy.measures import (
    assign_levels,
    dense_columns,
    dense_products,
    dense_scalings,
    fit_cuts,
    information,
    information_rows,
    joint_entropy_sum,
    list_by_sample,
    list_levels,
    listed_information,
    pack,
    sparse_columns,
    sparse_moments,
    sparse_products,
    summarize,
    summarize_sparse,
)
from gpufs.backends.cupy.solvers import (
    add_weighted_rows,
    admm_step,
    certify,
    fit_linear,
    greedy_step,
    greedy_workspace,
    marked_first,
    smo,
    solve_on_support,
    walk,
    walk_lasso,
    working_sets,
)
from gpufs.backends.interface import Array

xp = cupy
IS_COMPILED = True
SCALES_IN_CACHE = False
TILE_BYTES = 512 << 20
BATCH_BYTES = 16 << 30

matmul = cupy.matmul
shared_information = partial(generic.shared_information, cupy, information_rows)
solve_shifted = partial(generic.solve_shifted, cupy)


def probe() -> None:
    """Raise unless the compiler, CuPy's headers and cuBLAS work. A device alone is not enough."""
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
