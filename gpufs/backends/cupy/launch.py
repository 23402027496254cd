"""The one place where kernels are launched. It checks every argument, which CuPy does not."""

from functools import cache
from typing import Any

import cupy
import numpy as np

from gpufs.backends import cuda_sources as sources
from gpufs.backends.interface import Array

_MAX_BLOCKS = 2**31 - 1
_LARGEST_SYSTEM_ON_CHIP = 96  # as in kernels/symmetric.cuh


def launch(kernel: str, n_blocks: int, *arguments: Any) -> None:
    """Run a kernel on a grid of `n_blocks` blocks."""
    if not 0 < n_blocks <= _MAX_BLOCKS:
        raise ValueError(f"{kernel} cannot be launched with {n_blocks:,} blocks.")
    checked = []
    for (name, dtype, is_array), argument in zip(
        sources.parameters(kernel), arguments, strict=True
    ):
        if not is_array:  # CuPy passes Python's numbers as 64 bits, which every scalar here has
            argument = int(argument) if dtype.kind == "i" else float(argument)
        elif not (
            isinstance(argument, cupy.ndarray)
            and argument.dtype == dtype
            and argument.flags.c_contiguous
        ):
            raise TypeError(f"{kernel} needs `{name}` as a C-contiguous CuPy array of {dtype}.")
        checked.append(argument)
    function = _function(kernel, cupy.cuda.runtime.getDevice())
    function((n_blocks,), (sources.BLOCK,), tuple(checked))


def blocks_for(n_threads: int) -> int:
    """Return the number of blocks that have at least `n_threads` threads in all."""
    return -(-n_threads // sources.BLOCK)


def c_type(array: Array) -> str:
    """Name the template argument `Real` that suits an array."""
    return "float" if array.dtype.type is np.float32 else "double"


def system_length(size: int) -> int:
    """Count the doubles of global memory that a block needs for systems of up to `size` rows."""
    return size * (size + 3) // 2 if size > _LARGEST_SYSTEM_ON_CHIP else 0


@cache
def _function(kernel: str, device: int) -> Any:
    """Return a loaded kernel. `device` keys the cache, since a kernel belongs to its device."""
    return _module(sources.file_of(kernel)).get_function(kernel)


@cache
def _module(file: str) -> Any:
    names = list(sources.KERNELS[file])
    return cupy.RawModule(
        code=sources.source(file), options=sources.OPTIONS, name_expressions=names
    )
