"""Launching kernels/binning.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.interface import EXTRA_GLANCED, ON_THE_CUT, Array, FoldRows, Summary

_RULES = {"std": 0, "uniform": 1, "quantile": 2}  # as the kernel numbers them


def summarize(values: Array, folds: FoldRows, n_distinct: int) -> Summary:
    values = values.astype(np.float64, copy=False)
    n_folds = len(folds.sizes)
    n_columns = values.shape[1]
    distinct = cupy.empty((n_folds, n_distinct, n_columns))
    greatest, mean, deviation = (cupy.empty((n_folds, n_columns)) for _ in range(3))
    launch(
        "summarize",
        blocks_for(n_folds * n_columns),
        *(values, folds.rows, folds.sizes, *folds.rows.shape, n_columns, n_distinct),
        *(n_distinct + EXTRA_GLANCED, distinct, greatest, mean, deviation),
    )
    return Summary(distinct=distinct, greatest=greatest, mean=mean, deviation=deviation)


def fit_cuts(summary: Summary, method: str, n_std: float, quantiles: Array | None) -> Array:
    n_folds, n_cuts, n_columns = summary.shape_of_cuts(method)
    cuts = cupy.empty((n_folds, n_cuts, n_columns)) if quantiles is None else quantiles
    launch(
        "fit_cuts",
        blocks_for(n_folds * n_columns),
        *(summary.distinct, summary.greatest, summary.mean, summary.deviation),
        *(n_folds, n_columns, summary.distinct.shape[1] - 1, n_cuts),
        *(_RULES[method], n_std, ON_THE_CUT, cuts),
    )
    return cuts


def assign_levels(values: Array, folds: FoldRows, cuts: Array) -> Array:
    values = values.astype(np.float64, copy=False)
    levels = cupy.empty((*folds.rows.shape, values.shape[1]), np.uint8)
    launch(
        "assign_levels",
        blocks_for(len(levels) * values.shape[1]),
        *(values, folds.rows, folds.sizes, cuts, *levels.shape, cuts.shape[1], levels),
    )
    return levels


def pack(levels: Array, sizes: Array, n_levels: int) -> tuple[Array, Array]:
    n_folds, n_samples, n_columns = levels.shape
    bits = cupy.empty((n_folds, n_levels, -(-n_samples // 64), n_columns), np.uint64)
    counts = cupy.empty((n_folds, n_levels, n_columns), np.int32)
    launch("pack", blocks_for(counts.size), levels, sizes, *levels.shape, n_levels, bits, counts)
    return bits, counts
