"""Launching kernels/gradient.cu and kernels/marks.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import blocks_for, c_type, launch
from gpufs.backends.interface import Array


def marked_first(marks: Array) -> Array:
    columns = cupy.empty(marks.shape, np.int64)
    n_marked = cupy.empty(marks.shape[:-1], np.int32)
    launch("marked_first", n_marked.size, marks, marks.shape[-1], columns, n_marked)
    return cupy.ascontiguousarray(columns[..., : int(n_marked.get().max())])


def add_weighted_rows(total: Array, weights: Array, features: Array, rows: Array) -> None:
    n_folds, n_problems, n_features = total.shape
    launch(
        f"add_weighted_rows<{c_type(rows)}>",
        n_folds * n_problems * blocks_for(n_features),
        *(total, weights, features, rows, n_problems, rows.shape[1], n_features),
    )


def certify(
    gradient: Array, weights: Array, relevance: Array, barrier: Array, thetas: Array
) -> tuple[Array, Array]:
    objective = cupy.empty(thetas.shape)
    violation = cupy.empty(thetas.shape)
    launch(
        "certify",
        thetas.size,
        *(gradient, weights, relevance, barrier, thetas, *weights.shape[1:], objective, violation),
    )
    return objective, violation


def working_sets(gradient: Array, weights: Array, wanted: Array, least_added: int) -> Array:
    marks = cupy.empty(weights.shape, bool)
    launch(
        "working_sets", wanted.size, gradient, weights, wanted, weights.shape[2], least_added, marks
    )
    return marks
