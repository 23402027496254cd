"""Read counts on a logarithmic scale. Zero stays zero, so sparse counts stay sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from gpufs.backends.host import namespace_of, to_host
from gpufs.inputs.matrix import Matrix

TRANSFORMS = ("log2", "logcpm")

_MILLION = 1e6


def log_counts(values: Any, depths: np.ndarray | None) -> Any:
    """Return log₂(1 + x), where x is in counts per million if the rows' `depths` are given.

    float32 stays float32, and a row of depth zero stays zero.
    """
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    if sparse.issparse(values):
        result = values.tocsr().astype(dtype)
        logs = result.data
    else:
        result = logs = values.astype(dtype)
    xp = namespace_of(logs)
    if depths is not None:
        factors = (_MILLION / np.where(depths > 0, depths, 1.0)).astype(dtype)
        if sparse.issparse(values):
            logs *= np.repeat(factors, np.diff(result.indptr))
        else:
            logs *= xp.asarray(factors[:, None])
    xp.log1p(logs, out=logs)
    logs /= dtype(np.log(2))
    return result


def sequencing_depths(values: Any) -> np.ndarray:
    """Sum each row, leaving NaN out."""
    if not sparse.issparse(values):
        return to_host(namespace_of(values).nansum(values, axis=1, dtype=np.float64))
    entries = values.tocoo()
    return np.bincount(entries.row, np.nan_to_num(entries.data), minlength=values.shape[0])


def refuse_negative(matrix: Matrix, transform: str) -> None:
    is_negative = matrix.values < 0
    if is_negative.sum() > 0:
        rows, columns = (to_host(each) for each in is_negative.nonzero())
        raise ValueError(
            f"Negative values in data, first in row {rows[0]}, {matrix.describe(int(columns[0]))}. "
            f"The transform {transform} is for counts, and these may be on a log scale already."
        )
