"""What the two CPU back ends share, and tests for CuPy's arrays that do not import CuPy."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import psutil
from scipy import sparse

from gpufs._utils import memory
from gpufs.backends.interface import Array

TILE_BYTES = 8 << 20
BATCH_BYTES = 64 << 20


def namespace_of(array: object) -> Any:
    """Return the `cupy` module for a CuPy array, and `numpy` for anything else."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def is_cupy(array: object) -> bool:
    return namespace_of(array) is not np


def is_cupy_sparse(matrix: object) -> bool:
    module = sys.modules.get("cupyx.scipy.sparse")
    return module is not None and module.issparse(matrix)


def is_sparse(matrix: object) -> bool:
    return sparse.issparse(matrix) or is_cupy_sparse(matrix)


def to_host(array: Array) -> Array:
    """Return a CuPy array or sparse matrix as NumPy's or SciPy's, and anything else as it is."""
    return array.get() if is_cupy(array) or is_cupy_sparse(array) else array


def to_device(array: Array) -> np.ndarray:
    return np.ascontiguousarray(to_host(array))


def to_csc(X: Any) -> Any:
    return X.tocsc()


def greedy_workspace(n_folds: int, n_features: int) -> None:
    """Return nothing, since a CPU needs no workspace."""


def current_device() -> int:
    return 0


def use_device(device: int) -> AbstractContextManager[Any]:
    return nullcontext()


def free_bytes() -> int:
    """Return the memory that is free on the machine, and within the limits on this job."""
    return min([psutil.virtual_memory().available, *memory.cgroup_headrooms()])
