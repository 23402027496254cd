"""A selected feature's direction and effect size as observed, and its mean in each class."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs import backends
from gpufs._utils.arrays import chunks
from gpufs.backends.host import BATCH_BYTES, to_host
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.scoring.subsets import SubsetScorer

_UNLINKED = 1e-11  # relative; a contrast of classes that batches leave so little of is rounding


@dataclass(frozen=True)
class Effect:
    """Where a feature is highest, and Cohen's d, its correlation or its hazard ratio.

    Both are None for a feature that does not vary. The size is None where it would be infinite.
    """

    highest_in: str | None = None
    size: float | None = None


def effects_of(matrix: Matrix, target: Target, features: np.ndarray) -> list[Effect]:
    """Return the effect of each of `features`. It is neither adjusted nor shrunk."""
    if len(features) == 0:
        return []
    matrix, features = matrix.narrowed(features).loaded(), np.arange(len(features))
    if isinstance(target, Survival):  # the ridge of the scoring model keeps a weight finite
        weights, _ = SubsetScorer(None, None).fit_all_rows(matrix, target, features[:, None])
        return [_hazard_ratio(weight) for weight in weights.ravel()]

    if isinstance(target, Classes):
        means = class_means(matrix, target)
    effects = []
    for feature in features.tolist():
        column = matrix.read(backends.numpy_backend(), slice(feature, feature + 1))[:, 0]
        present = ~np.isnan(column)
        values, truth = column[present], target.values[present]
        if len(values) == 0 or np.ptp(values) == 0 or np.ptp(truth) == 0:
            effects.append(Effect())
        elif isinstance(target, Classes):
            highest = np.nanargmax(means[feature])  # the first, if several tie
            size = _cohens_d(values[truth == highest], values[truth != highest])
            effects.append(Effect(str(target.classes[highest]), size))
        else:
            correlation = float(np.corrcoef(values, truth)[0, 1])
            effects.append(Effect("high values" if correlation > 0 else "low values", correlation))
    return effects


def _cohens_d(inside: np.ndarray, outside: np.ndarray) -> float | None:
    """Return Cohen's d of one class's values against the others, or None if neither set varies."""
    if np.ptp(inside) == np.ptp(outside) == 0:
        return None
    squares = len(inside) * inside.var() + len(outside) * outside.var()
    pooled_deviation = np.sqrt(squares / (len(inside) + len(outside) - 2))
    return float((inside.mean() - outside.mean()) / pooled_deviation)


def _hazard_ratio(weight: float) -> Effect:
    if weight == 0:
        return Effect()
    return Effect("high risk" if weight > 0 else "low risk", float(np.exp(weight)))


def class_means(matrix: Matrix, target: Classes, batches: pd.Series | None = None) -> np.ndarray:
    """Return each feature's mean in each class: (features, classes), and NaN where it has no value.

    Under `batches`, they come from a least-squares fit of an effect for each class plus one for
    each batch. So a cell type is not credited with what its donors express in all their cells.
    """
    sums, sizes = _sums_and_sizes(matrix, target, batches)
    means = np.full(sums.shape[:2], np.nan)
    for feature, (its_sums, its_sizes) in enumerate(zip(sums, sizes, strict=True)):
        has_class, has_batch = its_sizes.any(axis=1), its_sizes.any(axis=0)
        if has_class.any():
            cells = np.ix_(has_class, has_batch)
            means[feature, has_class] = _means_without_batches(its_sums[cells], its_sizes[cells])
    return means


def _sums_and_sizes(
    matrix: Matrix, target: Classes, batches: pd.Series | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum and the number of the values present, each (features, classes, batches)."""
    n_samples, n_features = matrix.shape
    batch_codes = np.zeros(n_samples, np.intp) if batches is None else pd.factorize(batches)[0]
    shape = len(target.classes), batch_codes.max() + 1
    cells = np.ravel_multi_index((target.values, batch_codes), shape)
    membership = sparse.csr_array(
        (np.ones(n_samples), (cells, np.arange(n_samples))), (np.prod(shape), n_samples)
    )

    def add_up(of_samples: Any) -> np.ndarray:
        totals = membership @ of_samples
        return totals.toarray() if sparse.issparse(totals) else totals

    on_host = to_host(matrix.values)
    sums, n_missing = np.empty((2, np.prod(shape), n_features))
    bytes_per_column = 1 if matrix.is_sparse else 8 * n_samples
    for run in chunks(n_features, bytes_per_column, BATCH_BYTES):
        values = on_host[:, run].astype(np.float64)
        sums[:, run] = add_up(Matrix(values).filled(np.zeros(values.shape[1])).values)
        n_missing[:, run] = add_up(values != values)
    sizes = membership.sum(axis=1)[:, None] - n_missing
    return sums.T.reshape(n_features, *shape), sizes.T.reshape(n_features, *shape)


def _means_without_batches(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return each class's mean, from tables (classes, batches) with no empty row or column.

    These are the normal equations with the batches eliminated. Their solution nearest to the plain
    means is taken, so those still decide between classes that no batches link.
    """
    means = sums.sum(axis=1) / sizes.sum(axis=1)
    if sizes.shape[1] == 1:
        return means
    shares = sizes / sizes.sum(axis=0)  # of each batch
    system = np.diag(sizes.sum(axis=1)) - shares @ sizes.T
    excess = sums.sum(axis=0) - means @ sizes  # of each batch, over what its classes would give
    return means - np.linalg.lstsq(system, shares @ excess, rcond=_UNLINKED)[0]
