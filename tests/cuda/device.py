"""What stands behind the `cupy` back end in this process: a GPU, the emulator, or nothing."""

import sys
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

import pytest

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


@contextmanager
def provide_cupy():
    """Give CuPy if there is a GPU, and otherwise the stand-in, which leaves with the block."""
    if find_spec("cupy") is None:
        pytest.skip("CuPy is not installed: add the `emulate` extra")
    if has_gpu():
        yield sys.modules["cupy"]
        return
    need_compiler()
    from tests.cuda import standin

    with standin.installed() as cupy:
        yield cupy
