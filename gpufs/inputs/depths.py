"""Noticing raw counts whose samples were sequenced to unequal depths."""

from typing import Any

import numpy as np

from gpufs.backends.host import is_cupy_sparse, is_sparse, namespace_of, to_host
from gpufs.inputs.counts import sequencing_depths
from gpufs.inputs.lazy import LazyMatrix

LEAST_GENES = 100
GREATEST_LOGARITHM = 32

_VALUES_EXAMINED = 1 << 20
_LEAST_COUNT = 10  # that some value reaches; genotypes and indicators do not
_AT_A_FLOOR = 0.05  # the share of a microarray's whole numbers that were raised to a least value
_UNEQUAL_DEPTHS = 1.25  # the ratio of the 95th to the 5th percentile of the samples' totals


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
