"""The one place where kernels are launched. It checks every argument, which CuPy does not."""

from functools import cache
from typing import Any

import cupy

from gpufs.backends import cuda_sources as sources

_MAX_BLOCKS = 2**31 - 1


def launch(kernel: str, n_blocks: int, *arguments: Any) -> None:
    if not 0 < n_blocks <= _MAX_BLOCKS:
        raise ValueError(f"{kernel} cannot be launched with {n_blocks:,} blocks.")
    declared = zip(sources.parameters(kernel), arguments, strict=True)
    checked = tuple(_check(kernel, parameter, argument) for parameter, argument in declared)
    _function(kernel, cupy.cuda.Device().id)((n_blocks,), (sources.BLOCK,), checked)


def blocks_for(n_threads: int) -> int:
    return -(-n_threads // sources.BLOCK)


def _check(kernel: str, parameter: sources.Parameter, argument: Any) -> Any:
    if not parameter.is_array:
        return parameter.dtype.type(argument)
    if not (
        isinstance(argument, cupy.ndarray)
        and argument.dtype == parameter.dtype
        and argument.flags.c_contiguous
    ):
        raise TypeError(
            f"{kernel} needs `{parameter.name}` as a C-contiguous CuPy array of {parameter.dtype}."
        )
    return argument


@cache
def _function(kernel: str, device: int) -> Any:
    """Keyed by device too, because a function belongs to the device that loaded it."""
    return _module(sources.file_of(kernel)).get_function(kernel)


@cache
def _module(file: str) -> Any:
    names = list(sources.KERNELS[file])
    return cupy.RawModule(
        code=sources.source(file), options=sources.OPTIONS, name_expressions=names
    )
