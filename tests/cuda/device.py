"""What stands behind the `cupy` back end in this process: a GPU, the emulator, or nothing."""

import sys
from functools import cache
from importlib.util import find_spec

import pytest

from gpufs import backends
from tests.cuda import emulator


@cache
def has_gpu():
    try:
        import cupy

        square = 2 * cupy.ones((2, 2), "float16").astype(float)  # needs headers, as `@` does cuBLAS
        return float((square @ square).sum()) == 32
    except Exception:  # a missing driver, library or header
        return False


def need_compiler():
    if emulator.COMPILER is None or sys.platform != "linux":
        pytest.skip("the emulator needs Linux and a C++ compiler")


@cache
def provide_cupy():
    """Return CuPy if there is a GPU, and otherwise install and return the stand-in."""
    if find_spec("cupy") is None:
        pytest.skip("CuPy is not installed: add the `emulate` extra")
    if not has_gpu():
        need_compiler()
        from tests.cuda import standin

        standin.install()
        # An earlier test may have tried the real CuPy.
        backends.obstacle.cache_clear()
        for name in ("gpufs.backends.cupy", "gpufs.backends.cupy.launch"):
            sys.modules.pop(name, None)
    return sys.modules["cupy"]
