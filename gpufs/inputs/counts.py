"""Read counts: putting them on a logarithmic scale, and noticing when that is still to be done.

Zero stays zero, so sparse counts stay sparse.
"""

from functools import partial
from typing import Any

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.host import is_cupy_sparse, is_sparse, namespace_of, to_host
from gpufs.inputs.lazy import Block, LazyMatrix, reduce_blocks
from gpufs.inputs.matrix import Matrix

TRANSFORMS = ("log2", "logcpm")

_MILLION = 1e6
_VALUES_AT_ONCE = 1 << 20

LEAST_GENES = 100
GREATEST_LOGARITHM = 32

_VALUES_EXAMINED = 1 << 20
_LEAST_COUNT = 10  # that some value reaches; genotypes and indicators do not
_AT_A_FLOOR = 0.05  # the share of a microarray's whole numbers that were raised to a least value
_UNEQUAL_DEPTHS = 1.25  # the ratio of the 95th to the 5th percentile of the samples' totals


def transform_counts(matrix: Matrix, transform: str) -> Matrix:
    """Return counts on the scale that one of TRANSFORMS names. A lazy matrix stays lazy."""
    depths = sequencing_depths(matrix.values) if transform == "logcpm" else None
    if not matrix.is_lazy:
        return Matrix(log_counts(matrix.values, depths), matrix.names)
    X = matrix.values
    by_stored_row = None
    if depths is not None:
        by_stored_row = np.zeros(X.store.shape[0])
        by_stored_row[X.view.rows] = depths
    step = partial(_log_block, by_stored_row)
    return Matrix(X.mapped(step, np.promote_types(X.dtype, np.float32)), matrix.names)


def _log_block(depths: np.ndarray | None, values: Any, rows: np.ndarray) -> Any:
    return log_counts(values, None if depths is None else depths[rows])


def log_counts(values: Any, depths: np.ndarray | None) -> Any:
    """Return log₂(1 + x), where x is in counts per million if the rows' `depths` are given.

    It is float32 if that holds the values exactly.
    Sparse values give CSC. A row of depth zero stays zero.
    """
    dtype = np.promote_types(values.dtype, np.float32).type
    if is_sparse(values):
        result = values.tocsc().astype(dtype)
        logs = result.data
    else:
        result = logs = values.astype(dtype)
    xp = namespace_of(logs)
    if depths is not None:
        factors = xp.asarray((_MILLION / np.where(depths > 0, depths, 1.0)).astype(dtype))
        if is_sparse(values):
            for part in chunks(len(logs), 1, _VALUES_AT_ONCE):
                logs[part] *= factors[result.indices[part]]
        else:
            logs *= factors[:, None]
    xp.log1p(logs, out=logs)
    logs /= dtype(np.log(2))
    return result


def sequencing_depths(values: Any) -> np.ndarray:
    """Return each row's total, leaving NaN out."""
    n_rows, n_columns = values.shape
    if isinstance(values, LazyMatrix):
        return values.reduce_along(0, "Summing", _depths_in_block)
    if not is_sparse(values):
        xp = namespace_of(values)
        parts = chunks(n_rows, n_columns, _VALUES_AT_ONCE)
        sums = [xp.nansum(values[part], axis=1, dtype=np.float64) for part in parts]
        return to_host(xp.concatenate(sums))
    rows = values.indices if values.format == "csc" else values.tocoo(copy=False).row
    depths = np.zeros(n_rows)
    for part in chunks(len(rows), 1, _VALUES_AT_ONCE):  # a device would add in no fixed order
        counts = np.nan_to_num(to_host(values.data[part]))
        depths += np.bincount(to_host(rows[part]), counts, n_rows)
    return depths


def column_totals(values: Any) -> np.ndarray:
    """Return each column's total, leaving NaN out."""
    if isinstance(values, LazyMatrix):
        return values.reduce_along(1, "Summing", _totals_in_block)
    return sequencing_depths(values.T)


def _depths_in_block(block: Block) -> np.ndarray:
    return sequencing_depths(block.values)


def _totals_in_block(block: Block) -> np.ndarray:
    return column_totals(block.values)


def _first_negative(block: Block) -> list[tuple[int, int]]:
    rows, columns = (to_host(block.values) < 0).nonzero()
    return [(int(block.rows[rows[0]]), int(block.columns[columns[0]]))] if len(rows) else []


def refuse_negative(matrix: Matrix, transform: str) -> None:
    if matrix.is_lazy:
        has_negative = matrix.values.survey.least < 0
    else:
        has_negative = ((matrix.values.data if matrix.is_sparse else matrix.values) < 0).any()
    if has_negative:
        row, column = min(reduce_blocks(matrix.values, "Searching", _first_negative))
        raise ValueError(
            f"Negative values in data, first in row {row}, {matrix.describe(column)}. "
            f"The transform {transform} is for counts, and these may be on a log scale already."
        )


def unequal_depths(X: Any) -> np.ndarray | None:
    """Return the samples' totals if X looks like counts and they differ much, or else None."""
    if X.shape[1] < LEAST_GENES or X.dtype.kind not in "iuf":
        return None
    values = some_values(X)
    if len(values) == 0 or values.min() < 0:
        return None
    if not are_whole(values) or values.max() < _LEAST_COUNT:
        return None
    if values.min() > _LEAST_COUNT and np.mean(values == values.min()) > _AT_A_FLOOR:
        return None
    depths = sequencing_depths(X.tocsc() if is_cupy_sparse(X) else X)
    if not np.isfinite(depths).all():
        return None
    shallow, deep = np.quantile(depths, [0.05, 0.95])
    return depths if deep > _UNEQUAL_DEPTHS * shallow else None


def some_values(X: Any) -> np.ndarray:
    """Return finite values other than zero from all over X, on the host."""
    if isinstance(X, LazyMatrix):
        X = np.concatenate(X.survey.samples)
    stored = X.data if is_sparse(X) else X
    if stored.size > _VALUES_EXAMINED:
        places = np.random.default_rng(0).integers(stored.size, size=_VALUES_EXAMINED)
        xp = namespace_of(stored)
        stored = stored[tuple(map(xp.asarray, np.unravel_index(places, stored.shape)))]
    values = to_host(stored).ravel()
    return values[(values != 0) & np.isfinite(values)].astype(np.float64)


def look_like_logarithms(values: np.ndarray) -> bool:
    return len(values) > 0 and not are_whole(values) and values.max() < GREATEST_LOGARITHM


def are_whole(values: np.ndarray) -> bool:
    return bool(np.mean(values == np.floor(values)) > 0.5)  # estimated counts have some fractions
