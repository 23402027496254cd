"""Launching kernels/smo.cu and kernels/finish.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import launch, system_length
from gpufs.backends.interface import MIN_CURVATURE, SUPPORT_ATTEMPTS, TIE, Array
from gpufs.backends.numpy import solve_on_support as solve_on_host

_LARGEST_FOR_ONE_BLOCK = 1024  # features in a fold's supports; LAPACK is quicker with more
_WORKSPACE_BYTES = 512 << 20


def smo(
    Q: Array, scale: Array, gradient: Array, weights: Array, tol: Array, max_steps: Array
) -> Array:
    steps = cupy.empty(scale.shape, np.int64)
    diagonal = cupy.ascontiguousarray(cupy.diagonal(Q, axis1=1, axis2=2))
    launch(
        "smo",
        steps.size,
        *(Q, diagonal, scale, gradient, weights, tol, max_steps),
        *(*weights.shape[1:], MIN_CURVATURE, steps),
    )
    return steps


def solve_on_support(Q: Array, relevance: Array, thetas: Array, weights: Array) -> None:
    _, n_problems, size = weights.shape
    if size > _LARGEST_FOR_ONE_BLOCK:
        solved = weights.get()
        solve_on_host(Q.get(), relevance.get(), thetas.get(), solved)
        weights[:] = cupy.asarray(solved)
        return

    length = system_length(size - 1)
    at_once = min(thetas.size, _WORKSPACE_BYTES // (8 * (length + size)))
    supports = cupy.empty((at_once, size), np.int32)
    solutions = cupy.empty((at_once, size))
    systems = cupy.empty((at_once, length))
    for first in range(0, thetas.size, at_once):
        launch(
            "solve_on_support",
            min(at_once, thetas.size - first),
            *(Q, relevance, thetas, first, n_problems, size, TIE, SUPPORT_ATTEMPTS),
            *(supports, solutions, systems, length, weights),
        )
