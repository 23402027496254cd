"""Launching kernels/linear.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import launch, system_length
from gpufs.backends.interface import MARGIN_SLACK, MAX_NEWTON_STEPS, Array, LinearProblems

_LEAST_SLICE = 1024  # of a problem's samples, to repay a block of its own


def fit_linear(problems: LinearProblems, n_columns: int, weights: Array) -> Array:
    _, n_problems, width = weights.shape
    # With slices this long, their sums take no more memory than the samples do.
    slice_length = max(_LEAST_SLICE, n_problems * (width + 3) // 2)
    if problems.gram is None and problems.costs.shape[1] > slice_length:
        return _fit_in_slices(problems, n_columns, weights, slice_length)
    return _fit_whole(problems, n_columns, weights)


def _fit_whole(problems: LinearProblems, n_columns: int, weights: Array) -> Array:
    """Give each problem one block, which takes all the steps without meeting the host."""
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


def _fit_in_slices(
    problems: LinearProblems, n_columns: int, weights: Array, slice_length: int
) -> Array:
    """Give each slice of a problem's samples a block. The host waits once for each step."""
    n_designs, n_problems, width = weights.shape
    n_samples = problems.costs.shape[1]
    n_slices = -(-n_samples // slice_length)
    solved = cupy.zeros((n_designs, n_problems), bool)
    n_blocks = solved.size * n_slices

    active = cupy.empty((solved.size, n_samples), np.int32)
    outputs, new_outputs = cupy.empty((2, solved.size, n_samples))
    new_weights = cupy.empty(weights.shape)
    sums = cupy.empty(n_blocks * (width * (width + 3) // 2))
    sizes = n_problems, n_samples, width, n_columns
    slices = problems.samples, solved, *sizes, slice_length
    loss = problems.targets, problems.costs, problems.hinge

    launch("multiply_slices", n_blocks, *slices, weights, outputs)
    for _ in range(MAX_NEWTON_STEPS):
        launch("sum_slices", n_blocks, *slices, *loss, outputs, active, sums)
        launch("solve_sums", solved.size, solved, width, n_columns, n_slices, sums, new_weights)
        launch("multiply_slices", n_blocks, *slices, new_weights, new_outputs)
        launch(
            "advance_linear",
            solved.size,
            *(*loss, *sizes, MARGIN_SLACK, MAX_NEWTON_STEPS),
            *(new_weights, new_outputs, weights, outputs, solved),
        )
        if solved.get().all():
            break
    return solved
