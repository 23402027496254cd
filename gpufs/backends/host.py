"""What the two CPU back ends share, and how CuPy arrays are recognised without importing CuPy."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from gpufs.backends.interface import Array

TILE_BYTES = 8 << 20
BATCH_BYTES = 64 << 20
LP_SOLVER = "simplex"

# psutil reports the machine, not the container. The files are cgroup v2's and v1's.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def namespace_of(array: object) -> Any:
    """Return the `cupy` module for a CuPy array, and `numpy` for anything else."""
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and isinstance(array, cupy.ndarray) else np


def is_cupy(array: object) -> bool:
    return namespace_of(array) is not np


def to_host(array: Array) -> np.ndarray:
    return array.get() if is_cupy(array) else array


def to_device(array: Array) -> np.ndarray:
    return np.ascontiguousarray(to_host(array))


def free_bytes() -> int:
    free = psutil.virtual_memory().available
    for path in _CONTAINER_LIMITS:
        try:
            limit = int(Path(path).read_text())
        except (OSError, ValueError):  # no such file, or "max"
            continue
        free = min(free, limit - psutil.Process().memory_info().rss)
    return max(free, 0)
