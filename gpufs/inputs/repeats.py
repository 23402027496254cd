"""Averaging the columns that share a name, such as the probes of one gene."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def average_repeats(X: Any, names: Sequence[str]) -> tuple[Any, np.ndarray]:
    """Return X with one column for each name, and the first column that had it.

    X is dense or sparse, on the host. A mean leaves missing values out.
    """
    codes, distinct = pd.factorize(np.array(names, object))
    first = np.unique(codes, return_index=True)[1]
    if len(distinct) == len(names):
        return X, first
    dtype = np.promote_types(X.dtype, np.float32)
    sizes = np.bincount(codes)
    members = sparse.csr_array((np.ones(len(names), dtype), (np.arange(len(names)), codes)))

    if not sparse.issparse(X):
        is_missing = np.isnan(X)
        counts = sizes - is_missing @ members
        sums = np.where(is_missing, 0, X) @ members
        return (sums / np.where(counts > 0, counts, np.nan)).astype(dtype), first

    X = sparse.csr_array(X).astype(dtype)
    gaps = sparse.csr_array((np.isnan(X.data).astype(dtype), X.indices, X.indptr), X.shape)
    means = sparse.coo_array(X @ members)
    means.data /= sizes[means.col]
    at = np.flatnonzero(np.isnan(means.data))
    if len(at):
        X.data[np.isnan(X.data)] = 0
        places = means.row[at], means.col[at]
        counts = sizes[places[1]] - (gaps @ members)[places]
        means.data[at] = (X @ members)[places] / np.where(counts > 0, counts, np.nan)
    return means.tocsr(), first
