"""The public array functions. Each returns a CuPy array for CuPy input, otherwise a NumPy one."""

from typing import Any

import numpy as np

from gpufs import backends
from gpufs._utils import memory
from gpufs.backends import host
from gpufs.backends.interface import Array, Backend, FoldRows
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.samples import warn_if_reordered
from gpufs.inputs.target_checks import check_target
from gpufs.resampling.folds import fold_rows
from gpufs.similarity.binning import Binning, binned_blocks
from gpufs.similarity.levels import bin_features
from gpufs.similarity.planes import target_planes


def discretize(X: Any, *, binning: str = "std", n_bins: int = 3, n_std: float = 1.0) -> Array:
    """Cut each column of X into levels.

    A column with at most `n_bins` distinct values keeps them as levels, and so does a frame's
    categorical column. One that varies but is left with a single level is cut at its mean. NaN
    joins the column's commonest level.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    binning : {"std", "quantile", "uniform", "discrete"}
        "std" makes three levels: below mean − n_std·sd, above mean + n_std·sd, and the rest.
        "quantile" and "uniform" make `n_bins` levels of equal counts or equal widths.
        "discrete" takes the values as categories, at most 64 in a column.
    n_bins : int from 2 to 64
    n_std : float

    Returns
    -------
    levels : dense uint8 array of shape (n_samples, n_features)

    Examples
    --------
    >>> import gpufs
    >>> X = [[-9.0, 5], [-1.0, 5], [0.0, 7], [1.0, 7], [9.0, 7]]
    >>> gpufs.discretize(X).T
    array([[0, 1, 1, 1, 2],
           [0, 0, 1, 1, 1]], dtype=uint8)
    """
    options = Binning(method=binning, n_bins=n_bins, n_std=n_std)
    backend, matrix, all_rows = _prepare(X)
    n_bytes = matrix.n_samples * matrix.n_features
    _require_memory(backend, matrix, n_bytes, "The levels", "Pass fewer columns at a time.")
    levels = backend.xp.empty(matrix.values.shape, np.uint8)
    for columns, block, _ in binned_blocks(backend, matrix, all_rows, options):
        levels[:, columns] = block[0]
    return matrix.give_back(levels)


def mutual_info(
    X: Any,
    y: Any,
    *,
    target: str = "auto",
    binning: str = "std",
    n_bins: int = 3,
    n_std: float = 1.0,
) -> Array:
    """Return each feature's mutual information with y, in nats.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    target : {"auto", "classes", "continuous"}
        A continuous y is binned like a feature. "auto" takes fractional numbers as continuous.
    binning, n_bins, n_std
        As in `discretize`.

    Returns
    -------
    information : float64 array of shape (n_features,)

    Examples
    --------
    The first column gives the class, which is ln 2 nats. The second is independent of it.

    >>> import gpufs
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> gpufs.mutual_info(X, ["well", "well", "ill", "ill"]).round(3)
    array([0.693, 0.   ])
    """
    options = Binning(method=binning, n_bins=n_bins, n_std=n_std)
    backend, matrix, all_rows = _prepare(X)
    warn_if_reordered(X, y=y)
    labels = target_planes(backend, [check_target(y, matrix.n_samples, target)], options)
    features = bin_features(backend, matrix, all_rows, options)
    return matrix.give_back(features.information_with(labels)[0, 0])


def mutual_info_matrix(
    X: Any, *, binning: str = "std", n_bins: int = 3, n_std: float = 1.0
) -> Array:
    """Return the mutual information of every pair of features, in nats.

    The matrix is exactly symmetric and has entropies on its diagonal. If it cannot fit in the free
    memory, MemoryError is raised before any work is done.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    binning, n_bins, n_std
        As in `discretize`.

    Returns
    -------
    information : float32 array of shape (n_features, n_features)

    Examples
    --------
    >>> import gpufs
    >>> gpufs.mutual_info_matrix([[0, 0], [0, 1], [1, 0], [1, 1]]).round(3)
    array([[0.693, 0.   ],
           [0.   , 0.693]], dtype=float32)
    """
    options = Binning(method=binning, n_bins=n_bins, n_std=n_std)
    backend, matrix, all_rows = _prepare(X)
    _require_memory(
        backend,
        matrix,
        4 * matrix.n_features**2,
        f"The {matrix.n_features:,} × {matrix.n_features:,} information matrix",
        "QPFS and qpfs_path rank features without forming it; or pass fewer columns.",
    )
    return matrix.give_back(
        bin_features(backend, matrix, all_rows, options).all_rows(np.float32)[0]
    )


def _prepare(X: Any) -> tuple[Backend, Matrix, FoldRows]:
    backend = backends.current()
    matrix = check_matrix(X).loaded_unless_packed()
    return backend, matrix, fold_rows(backend, [np.arange(matrix.n_samples)])


def _require_memory(backend: Backend, matrix: Matrix, n_bytes: int, what: str, remedy: str) -> None:
    """Raise unless a result fits both where it is computed and where it is returned."""
    free = backend.free_bytes()
    if not host.is_cupy(matrix.values):
        free = min(free, host.free_bytes())
    memory.require(n_bytes, free, what, remedy)
