"""Launching kernels/linear.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import launch, system_length
from gpufs.backends.interface import MARGIN_SLACK, MAX_NEWTON_STEPS, Array, LinearProblems


def fit_linear(problems: LinearProblems, n_columns: int, weights: Array) -> Array:
    n_designs, n_problems, width = weights.shape
    n_samples = problems.costs.shape[1]
    has_gram = problems.gram is not None
    solved = cupy.empty((n_designs, n_problems), bool)

    # The workspace is sized for every column, so that the pool reuses it from one size to the next.
    length = system_length(min(width, n_samples) if has_gram else width)
    active = cupy.empty((solved.size, n_samples), np.int32)
    vectors = cupy.empty((solved.size, 2 * n_samples + width))
    systems = cupy.empty((solved.size, length))
    launch(
        "fit_linear",
        solved.size,
        *(problems.samples, problems.gram if has_gram else cupy.empty(0)),
        *(problems.targets, problems.costs, n_problems, n_samples, width, n_columns),
        *(has_gram, problems.hinge, MARGIN_SLACK, MAX_NEWTON_STEPS),
        *(active, vectors, systems, length, weights, solved),
    )
    return solved
