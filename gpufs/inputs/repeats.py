"""Averaging the columns that share a name, such as the probes of one gene."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.names import is_placeholder
from gpufs.inputs.lazy import loaded


def average_repeats(
    X: Any, names: Sequence[str], annotations: Mapping[str, Any]
) -> tuple[Any, np.ndarray]:
    """Return X with one column for each feature, and the first column that had it.

    X is on the host, and is loaded if it has repeats. A mean leaves missing values out.
    """
    codes = _number_features(names, annotations)
    first = np.unique(codes, return_index=True)[1]
    if len(first) == len(names):
        return X, first
    X = loaded(X)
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


def _number_features(names: Sequence[str], annotations: Mapping[str, Any]) -> np.ndarray:
    """Give the same number to the columns that share a real name and, if they have any, alleles."""
    alleles = [annotations[key] for key in ("counted_allele", "other_allele") if key in annotations]
    numbers: dict[Any, int] = {}
    codes = np.empty(len(names), np.intp)
    for column, feature in enumerate(zip(names, *alleles, strict=True)):
        key = column if is_placeholder(names[column]) else feature
        codes[column] = numbers.setdefault(key, len(numbers))
    return codes
