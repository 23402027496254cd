"""`feature_tests`: a p-value, a q-value and a shrunk effect for each feature by itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from gpufs import backends
from gpufs._utils.arrays import Array, chunks
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.pickles import Versioned
from gpufs.backends.host import to_host
from gpufs.backends.interface import Backend
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered
from gpufs.inputs.target import Classes, Survival
from gpufs.inputs.target_checks import guess_target
from gpufs.scoring import covariates
from gpufs.scoring.cox import PartialLikelihood
from gpufs.similarity.columns import unit_columns
from gpufs.similarity.leaks import EXPLAINED, span

_N_PERMUTATIONS = 200
_RARE = 0.25  # a class with less than this share of the samples
_LEAST_P = 1e-300
_EM_STEPS = 200
_EXTRA_NULLS = 9  # counts that the prior gives to features without any effect
_LEAST_VARIANCE = 1 / 16

_BYTES_PER_VALUE = 64  # of the temporaries that ranking needs


@dataclass(frozen=True, eq=False)
class FeatureTests(Versioned):
    """Each field has an entry for every column of X. A constant has a p of 1 and an effect of 0.

    Attributes
    ----------
    p_values : array of shape (n_features,)
    q_values : array of shape (n_features,)
        Benjamini and Hochberg's. Of the features with q ≤ 0.05, about 5% at most are false finds.
    effects : array of shape (n_features,)
        Cohen's d of the second class, or among more than two of the highest; the correlation; or
        the logarithm of the hazard ratio for one standard deviation. Each is shrunk toward 0, so
        that those of the best features are not too high. d is infinite if a feature varies only
        between the classes.
    names : array of shape (n_features,)
        The columns' names, or else their positions.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> list(gpufs.feature_tests(X, y).to_frame())
    ['feature', 'p_value', 'q_value', 'effect']
    """

    p_values: np.ndarray
    q_values: np.ndarray
    effects: np.ndarray
    names: np.ndarray

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each feature, in the order of X."""
        columns = {"p_value": self.p_values, "q_value": self.q_values, "effect": self.effects}
        return pd.DataFrame({"feature": self.names, **columns})


def feature_tests(X: Any, y: Any, *, confounders: Any = None) -> FeatureTests:
    """Test each feature alone against y, given any confounders. The rows must be independent.

    It is an F-test on the normal scores of the feature's ranks, so skew and outliers do no harm. It
    does not test a selection: a selected feature may have a large p, and help only beside others.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : classes, measurements or survival, of shape (n_samples,)
        Whole numbers are classes, unless there are too many for that.
    confounders : array or frame with a row for each sample
        A measured one is taken out as a curve, and not only as a line.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> int((gpufs.feature_tests(X, y).q_values <= 0.05).sum()) > 500
    True
    """
    matrix = check_matrix(X)
    warn_if_reordered(X, y=y, confounders=confounders)
    samples = check_samples(guess_target(y, matrix.n_samples), confounders=confounders)
    if coded := matrix.coded_columns(least_categories=3):
        raise ValueError(
            f"Tests need numbers, but {matrix.describe(coded[0])} holds categories. Give each "
            "category a column of its own."
        )
    design = _TestBases.of(samples)
    shares, effects = np.empty((2, matrix.n_features))
    is_mostly_tied = np.empty(matrix.n_features, bool)
    for columns, part in matrix.loaded_columns():  # since ranks need whole columns
        shares[columns], is_mostly_tied[columns] = _shares_of_target(part, design)
        effects[columns] = _effects(part, samples, design)
    is_tested = shares > 0
    p_values = _p_values(matrix, samples, design, shares, is_mostly_tied & is_tested)
    effects[~is_tested] = 0.0
    effects[is_tested] *= _shrinkage(stats.norm.isf(np.maximum(p_values[is_tested], _LEAST_P) / 2))
    return FeatureTests(
        p_values=p_values,
        q_values=stats.false_discovery_control(p_values),
        effects=effects,
        names=np.arange(matrix.n_features) if matrix.names is None else np.asarray(matrix.names),
    )


@dataclass(frozen=True)
class _TestBases:
    """Orthonormal bases (samples, directions) of the centred confounders and target."""

    confounders: np.ndarray
    target: np.ndarray  # of its residual on the confounders
    n_left: int  # the residual degrees of freedom

    @classmethod
    def of(cls, samples: Samples) -> "_TestBases":
        given = np.empty((len(samples), 0)) if samples.confounders is None else samples.confounders
        basis = covariates.basis_of(given)
        whole = span(covariates.outcomes(samples.target))
        directions, lengths, _ = np.linalg.svd(
            covariates.residuals(basis, whole), full_matrices=False
        )
        target = directions[:, lengths**2 > EXPLAINED]
        n_left = len(samples) - basis.shape[1] - target.shape[1]
        if target.shape[1] == 0:
            raise OptionError(
                "The target is determined by ",
                Option("confounders"),
                ", so there is nothing to test.",
            )
        if n_left < 1:
            raise ValueError(
                f"{len(samples)} samples are too few to test a feature in this design."
            )
        return cls(basis[:, 1:], target, n_left)


def _products(matrix: Matrix, vectors: np.ndarray) -> np.ndarray:
    """Multiply centred `vectors` with the columns, each of length one: (vectors, columns)."""
    backend = backends.current()
    columns = unit_columns(backend, matrix, [np.arange(matrix.n_samples)], budget=0, clip=None)
    return backend.to_host(columns.products(backend.to_device(vectors[None])))[0]


def _explained_shares(scores: Matrix, design: _TestBases, targets: np.ndarray) -> np.ndarray:
    """Return the share that each of some bases of the target explains, of what confounders leave.

    `targets` is (bases, samples, directions), and the result (bases, columns). It is NaN where
    nothing is left.
    """
    squares = _products(scores, np.hstack([design.confounders, *targets])) ** 2
    of_confounders, of_targets = np.split(squares, [design.confounders.shape[1]])
    left = 1 - of_confounders.sum(axis=0)
    explained = of_targets.reshape(len(targets), targets.shape[2], -1).sum(axis=1)
    return np.minimum(explained / np.where(left > EXPLAINED, left, np.nan), 1.0)


def _shares_of_target(matrix: Matrix, design: _TestBases) -> tuple[np.ndarray, np.ndarray]:
    """Return the share that the target explains of each feature's scores, and which mostly tie."""
    shares = np.empty(matrix.n_features)
    is_mostly_tied = np.empty(matrix.n_features, bool)
    for columns, scores, marks in _normal_scores(backends.current(), matrix):
        shares[columns] = _explained_shares(scores, design, design.target[None])[0]
        if design.confounders.size:
            shares[columns] /= _variance_inflation(scores, design)
        is_mostly_tied[columns] = marks
    return shares, is_mostly_tied


def _p_values(
    matrix: Matrix, samples: Samples, design: _TestBases, shares: np.ndarray, is_suspect: np.ndarray
) -> np.ndarray:
    """Return the F-test's p-values, raised by permutation for the features that are `is_suspect`.

    Those are mostly ties, which mislead the F-test unless the target is classes of even sizes.
    """
    # The share has this distribution wherever the F statistic has Fisher's.
    p_values = stats.beta.sf(np.nan_to_num(shares), design.target.shape[1] / 2, design.n_left / 2)

    target = samples.target
    is_even = isinstance(target, Classes) and target.sizes.min() >= _RARE * len(samples)
    suspects = np.flatnonzero(is_suspect)
    if len(suspects) and not is_even:
        tails = _tails_by_permutation(matrix.narrowed(suspects), design, shares[suspects])
        p_values[suspects] = np.maximum(p_values[suspects], tails)
    return p_values


def _variance_inflation(scores: Matrix, design: _TestBases) -> np.ndarray:
    """Return how much more each feature explains by chance than the F-test supposes, at least 1.

    That happens if it varies most in the batches where the target does.
    """
    backend = backends.current()
    squares = (design.target**2).sum(axis=1)
    squares /= squares.mean()
    variances = np.maximum(1 + design.confounders @ (design.confounders.T @ squares), 0)
    weights = backend.to_device(np.array([variances / variances.mean(), np.ones(len(variances))]))
    sums = [backend.to_host(weights @ block**2) for block in _residuals(scores, design)]
    weighted, plain = np.hstack(sums)
    return np.maximum(weighted / np.maximum(plain, EXPLAINED), 1.0)


def _residuals(matrix: Matrix, design: _TestBases) -> Iterator[Array]:
    """Yield blocks (samples, columns) of what the confounders leave of columns of length one."""
    backend = backends.current()
    columns = unit_columns(backend, matrix, [np.arange(matrix.n_samples)], budget=0, clip=None)
    basis = backend.to_device(design.confounders)
    for run in chunks(matrix.n_features, 8 * 16 * matrix.n_samples, backend.TILE_BYTES):
        block = columns.take(backend.xp.arange(run.start, run.stop)[None])[0]
        yield covariates.residuals(basis, block)


def _tails_by_permutation(matrix: Matrix, design: _TestBases, observed: np.ndarray) -> np.ndarray:
    """Return how often any of these features explains as much of a permuted target.

    A feature that is zero but in a few samples can have them all in a rare class, or at the extreme
    of a measurement, far more often than the F-test supposes.
    """
    rng = np.random.default_rng(0)
    orders = [rng.permutation(matrix.n_samples) for _ in range(_N_PERMUTATIONS)]
    order = np.argsort(observed)
    bounds = observed[order] * (1 - 1e-9)  # so that rounding cannot break a tie
    counts = np.zeros(len(observed) + 1)
    backend = backends.current()
    blocks = (each for _, part in matrix.loaded_columns() for each in _normal_scores(backend, part))
    for _, scores, _ in blocks:
        n_bytes = 8 * design.target.shape[1] * (matrix.n_samples + scores.n_features)
        for run in chunks(_N_PERMUTATIONS, n_bytes, backend.BATCH_BYTES):
            targets = covariates.residuals(design.confounders, design.target[np.array(orders[run])])
            shares = _explained_shares(scores, design, np.linalg.qr(targets)[0])
            counts += np.bincount(
                np.searchsorted(bounds, shares.ravel(), "right"), minlength=len(counts)
            )
    tails = np.empty(len(observed))
    tails[order] = np.cumsum(counts[:0:-1])[::-1] / counts.sum()
    return tails


def _effects(matrix: Matrix, samples: Samples, design: _TestBases) -> np.ndarray:
    """Return each feature's effect given the confounders, from its values and not its ranks."""
    target = samples.target
    if isinstance(target, Survival):
        return _log_hazard_ratios(matrix, target, design)
    Y = covariates.outcomes(target)
    totals = Y.sum(axis=0)
    Y = covariates.residuals(design.confounders, (Y - Y.mean(axis=0)) / (np.ptp(Y) or 1.0))
    lengths = np.maximum(np.linalg.norm(Y, axis=0), np.sqrt(EXPLAINED))
    products = _products(matrix, np.hstack([design.confounders, Y]))
    of_confounders, of_Y = np.split(products, [design.confounders.shape[1]])
    left = np.maximum(1 - (of_confounders**2).sum(axis=0), EXPLAINED)
    if not isinstance(target, Classes):
        return of_Y[0] / lengths[0] / np.sqrt(left)

    highest = (of_Y / totals[:, None]).argmax(axis=0)
    along = np.take_along_axis(of_Y, highest[None], axis=0)[0] / lengths[highest]
    within = left - along**2
    variance = np.maximum(within, EXPLAINED) / (len(Y) - design.confounders.shape[1] - 2)
    d = along / lengths[highest] / np.sqrt(variance)
    return np.where(within > EXPLAINED, d, np.copysign(np.inf, along))


def _log_hazard_ratios(matrix: Matrix, target: Survival, design: _TestBases) -> np.ndarray:
    """Fit the scoring model to each feature's residual on the confounders. Its ridge is slight."""
    backend = backends.current()
    xp, n_rows = backend.xp, matrix.n_samples
    rows = np.arange(n_rows)
    likelihood = PartialLikelihood(backend, target, rows[None], np.ones((1, n_rows), bool))
    ratios = []
    for block in _residuals(matrix, design):
        Z = xp.ascontiguousarray(likelihood.in_order(block[None] * np.sqrt(n_rows).item()).T)
        ratios.append(backend.to_host(likelihood.fit(Z, xp.zeros((len(Z), 1, 1)))[0]).ravel())
    return np.concatenate(ratios)


def _shrinkage(z: np.ndarray) -> np.ndarray:
    """Return E[μ|z]/z for z ~ N(μ, 1), under a prior of μ that is fitted to all the features.

    The prior is a mixture of normals about 0, whose variances double from one to the next.
    """
    if len(z) == 0:
        return z
    n_doublings = np.ceil(np.log2(max(4 * z.max() ** 2 / _LEAST_VARIANCE, 1)))
    variances = np.append(0, _LEAST_VARIANCE * 2 ** np.arange(n_doublings + 1))
    logs = -(z[:, None] ** 2) / (2 * (1 + variances)) - np.log1p(variances) / 2
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    shares = np.full(len(variances), 1 / len(variances))
    for _ in range(_EM_STEPS):
        shares *= (1 / (likelihoods @ shares)) @ likelihoods
        shares[0] += _EXTRA_NULLS
        shares /= shares.sum()
    return likelihoods @ (shares * variances / (1 + variances)) / (likelihoods @ shares)


def _normal_scores(backend: Backend, matrix: Matrix) -> Iterator[tuple[slice, Matrix, np.ndarray]]:
    """Yield blocks of columns: their places, their scores, and which have one value in most rows.

    A value's normal score is Φ⁻¹(rank / (n + 1)) in its column, where ties share a rank. Ranks are
    doubled, which makes them whole and lets a table give Φ⁻¹. A missing value stays missing, and a
    sparse column's scores are shifted so that zero stays zero.
    """
    n_rows = matrix.n_samples
    table = special.ndtri(np.arange(2 * n_rows + 2) / (2 * n_rows + 2))
    if not matrix.is_sparse:
        on_device = backend.to_device(table)
        for columns in matrix.blocks(backend, _BYTES_PER_VALUE * n_rows):
            values = matrix.read(backend, columns, exact=False)
            scores, most_tied = _dense_normal_scores(backend.xp, values, on_device)
            yield columns, Matrix(scores), 2 * to_host(most_tied) > n_rows
        return
    X = to_host(matrix.values)
    per_column = _BYTES_PER_VALUE * (1 + X.nnz // matrix.n_features)
    for columns in chunks(matrix.n_features, per_column, backend.BATCH_BYTES):
        scores, most_tied = _sparse_normal_scores(X[:, columns], table)
        yield columns, Matrix(scores), 2 * most_tied > n_rows


def _dense_normal_scores(xp: Any, values: Array, table: Array) -> tuple[Array, Array]:
    n_rows, n_columns = values.shape
    is_missing = xp.isnan(values)
    rows = xp.ascontiguousarray(xp.where(is_missing, np.inf, values).T)
    firsts = n_rows * xp.arange(n_columns)[:, None]
    order = (xp.argsort(rows, axis=1) + firsts).ravel()
    ascending = rows.ravel().take(order).reshape(rows.shape)
    is_new = xp.ones(rows.shape, bool)
    is_new[:, 1:] = ascending[:, 1:] != ascending[:, :-1]

    edges = xp.concatenate([xp.flatnonzero(is_new), xp.full(1, rows.size)])
    runs = (xp.cumsum(is_new.ravel()) - 1).reshape(rows.shape)
    starts, stops = edges.take(runs), edges.take(runs + 1)
    doubled = starts + stops + 1 - 2 * firsts
    scores = xp.empty(rows.size)
    n_present = n_rows - is_missing.sum(axis=0)[:, None]
    scores[order] = _look_up_scores(xp, table, doubled, n_present).ravel()
    most_tied = (stops - starts).max(axis=1)
    return xp.where(is_missing, np.nan, scores.reshape(rows.shape).T), most_tied


def _sparse_normal_scores(X: Any, table: np.ndarray) -> tuple[sparse.csc_array, np.ndarray]:
    """Rank the stored values, and one more entry for each column that stands for its zeros."""
    n_rows, n_columns = X.shape
    lengths = np.diff(X.indptr)
    columns = np.append(np.repeat(np.arange(n_columns), lengths), np.arange(n_columns))
    values = np.append(X.data.astype(np.float64), np.zeros(n_columns))
    is_missing = np.isnan(values)
    values[is_missing] = np.inf
    order = np.lexsort((values, columns))
    counts = np.append(np.ones(X.nnz, np.int64), n_rows - lengths)[order]
    ascending, owners = values[order], columns[order]
    is_new = np.append(True, (ascending[1:] != ascending[:-1]) | (owners[1:] != owners[:-1]))

    before = np.append(0, np.cumsum(counts))
    edges = before[np.append(np.flatnonzero(is_new), len(order))]
    runs = np.cumsum(is_new) - 1
    doubled = edges[runs] + edges[runs + 1] + 1 - 2 * n_rows * owners
    n_present = n_rows - np.bincount(columns[is_missing], minlength=n_columns)
    scores = np.empty(len(order))
    scores[order] = _look_up_scores(np, table, doubled, n_present[owners])
    scores[is_missing] = np.nan
    shifted = scores[: X.nnz] - np.repeat(scores[X.nnz :], lengths)
    most_tied = np.zeros(n_columns, np.int64)
    np.maximum.at(most_tied, owners[is_new], np.diff(edges))
    return sparse.csc_array((shifted, X.indices, X.indptr), X.shape), most_tied


def _look_up_scores(xp: Any, table: Array, doubled: Array, n_present: Array) -> Array:
    """Return the scores of doubled ranks, which in a column with gaps are first stretched to n."""
    n_rows = len(table) // 2 - 1
    stretched = (2 * doubled * (n_rows + 1) + n_present + 1) // (2 * (n_present + 1))
    return table.take(xp.minimum(stretched, len(table) - 1))
