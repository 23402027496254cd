"""Signed correlation: of all that two features share, Q counts only what concerns the target.

zⱼ is column j, clipped and then standardised to length one. Y holds the centred target: for
classes, each one's indicator over the root of its size. With bⱼ = Yᵀzⱼ,

    sⱼ = ‖bⱼ‖,    Qᵢⱼ = (zᵢ·zⱼ)·cos(bᵢ, bⱼ).

Q is an elementwise product of two Gram matrices, and so is positive semidefinite.

Under confounders, z and Y are their residuals, and z is scaled again. The columns themselves stay
as they are, and so stay sparse: for a product of two residuals, only one need be formed.
A kept feature is a confounder both as it is and clipped, so that it explains its near-copies.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import chunks, side_by_side, take_columns
from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.backends.interface import TIE, Array, Backend
from gpufs.inputs.covariates import indicators
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Quantitative, Target
from gpufs.resampling.folds import Resampling
from gpufs.similarity.columns import as_vectors, survey_columns, unit_columns
from gpufs.similarity.copies import copies_of
from gpufs.similarity.correlation import TiledSimilarity, refuse_categories, standardize
from gpufs.similarity.leaks import EXPLAINED, gives_away, span
from gpufs.similarity.streamed_columns import StreamedUnitColumns

_LEAST_RUN = 32  # features that share a pass over the columns, however long those are

_MOST_GROWTH = 2.0  # of a residual's squared length; beyond it, clipping made most of the residual
_TEMPORARIES = 4  # of a block of columns that is clipped


class SignedCorrelation(TiledSimilarity):
    """A Similarity in which a feature that is unrelated to the target counts as a constant.

    `kept` features are confounders too. `varies_in_X` marks all that are not truly constant.
    """

    def __init__(
        self,
        backend: Backend,
        data: Resampling,
        folds: range,
        budget: int,
        kept: tuple[int, ...],
        clip: float | None,
        may_hold: bool,
    ) -> None:
        matrix = data.matrix
        samples = data.samples
        trains = data.trains(folds)
        super().__init__(backend, trains)
        xp = backend.xp
        refuse_categories("signed_correlation", matrix, excused=kept)
        targets = data.training_targets(folds)
        outcomes = [_outcomes(target) for target in targets]
        self._basis: Array | None = None  # (folds, samples, directions), orthonormal
        if samples.confounders is not None or kept:
            bases = _bases(data, trains, kept, clip)
            cause = Option("confounders" if samples.confounders is not None else "keep")
            outcomes = [
                _adjust_outcomes(*each, cause, is_one_of_many=len(each[1]) < len(samples))
                for each in zip(targets, outcomes, bases, strict=True)
            ]
            if any(basis.size for basis in bases):
                self._basis = as_vectors(backend, bases)

        is_explained = np.zeros((len(trains), matrix.n_features), bool)
        if self._basis is not None and clip is not None:
            is_explained = _find_residuals_of_clipping(backend, matrix, trains, self._basis, clip)
        self._columns = unit_columns(backend, matrix, trains, budget, clip, may_hold)
        self._is_sparse = matrix.is_sparse
        Y = as_vectors(backend, list(map(_without_dependent_column, targets, outcomes)))
        b, varies, copy_of = survey_columns(backend, self._columns, trains, Y)
        self.varies_in_X = varies.copy()
        varies &= ~is_explained
        if kept:
            varies &= ~copies_of(kept, copy_of)
        self._explained = None if self._basis is None else self._columns.products(self._basis)
        scales = self._scales_of_residuals() * backend.to_device(varies)

        length = xp.sqrt(xp.einsum("fdj,fdj->fj", b, b))
        is_related = length * scales > TIE
        self.relevance = length * scales * is_related
        self.diagonal = is_related.astype(np.float64)
        self.varies = backend.to_host(is_related)
        self.copy_of = copy_of
        self.alike_to = copy_of
        # Products of these are the cosines, times the factors that scale both residuals.
        self._directions = b * (scales / xp.where(is_related, length, np.inf))[:, None]

    def _scales_of_residuals(self) -> Array | float:
        """Return the factors (folds, features) that scale each column's residual to length one.

        A column that the confounders explain gets 0. Without confounders, the one factor is 1.
        """
        if self._explained is None:
            return 1.0
        xp = self.backend.xp
        left = 1 - (self._explained * self._explained).sum(axis=1)
        return 1 / xp.sqrt(xp.where(left > EXPLAINED, left, np.inf))

    def block(self, features: Array) -> Array:
        """Multiply the residuals with themselves, if they are dense anyway and fit a tile."""
        n_folds, m = features.shape
        if self._is_sparse or 8 * n_folds * m * max(m, self.n_rows.max()) > self.backend.TILE_BYTES:
            return super().block(features)
        residuals, directions = self._residuals(features), self._directions_of(features)
        if directions.shape[1] == 1:  # a cosine is then a product of two signs
            residuals *= directions
            return self.backend.matmul(residuals.mT, residuals)
        block = self.backend.matmul(residuals.mT, residuals)
        block *= self.backend.matmul(directions.mT, directions)
        return block

    def times(self, features: Array, weights: Array, columns: Array | None = None) -> Array:
        """Multiply `weights` (folds, points, k) with Q between features[f] and columns[f].

        Without `columns`, all features are columns. Returns (folds, points, columns).
        """
        n_folds, n_points, k = weights.shape
        # The columns are multiplied with so many vectors, by factors or by rows of Q.
        n_vectors = min(n_points * self._directions.shape[1], k)
        multiply = self._times_by_factors if n_vectors < k else self._times_by_rows
        if columns is None:
            return multiply(features, weights, None)
        runs = chunks(columns.shape[1], 8 * n_folds * n_vectors, self.backend.TILE_BYTES)
        parts = [multiply(features, weights, columns[:, run]) for run in runs]
        return side_by_side(self.backend.xp, parts)

    def _times_by_rows(self, features: Array, weights: Array, columns: Array | None) -> Array:
        first, *others = self._runs(features)
        product = weights[:, :, first] @ self._entries(features[:, first], columns)
        for run in others:
            product += weights[:, :, run] @ self._entries(features[:, run], columns)
        return product

    def _times_by_factors(self, features: Array, weights: Array, columns: Array | None) -> Array:
        """Do as `times`, without forming rows of Q.

        With dⱼ = bⱼ/sⱼ, (Qβ)ⱼ = zⱼᵀ·(Σᵢ βᵢ·zᵢdᵢᵀ)·dⱼ. The sum has one vector for each column of Y.
        """
        n_folds, n_points, k = weights.shape
        factors = weights[:, :, None] * self._directions_of(features)[:, None]
        factors = factors.reshape(n_folds, -1, k).mT
        first, *others = self._runs(features)
        vectors = self._residuals(features[:, first]) @ factors[:, first]
        for run in others:
            vectors += self._residuals(features[:, run]) @ factors[:, run]

        products = self._columns.products(vectors, columns)
        directions = self._directions_of(columns)
        if directions.shape[1] == 1:  # in place, since this can be the largest array of a fit
            products *= directions
            return products
        products = products.reshape(n_folds, n_points, *directions.shape[1:])
        return self.backend.xp.einsum("ftdj,fdj->ftj", products, directions)

    def _runs(self, features: Array) -> Iterator[slice]:
        """Cut features (folds, k) into runs whose columns fit a tile."""
        fitting = self.backend.TILE_BYTES // (8 * len(features) * int(self.n_rows.max()))
        return chunks(features.shape[1], 1, max(fitting, _LEAST_RUN))

    def _entries(self, rows: Array, columns: Array | None) -> Array:
        entries = self._columns.products(self._residuals(rows), columns)
        entries *= self._directions_of(rows).mT @ self._directions_of(columns)
        return entries

    def _residuals(self, features: Array) -> Array:
        """Return some columns, less their parts along the confounders: (folds, samples, k)."""
        residuals = self._columns.take(features)
        if self._basis is not None:
            residuals -= self._basis @ (self._basis.mT @ residuals)
        return residuals

    def _directions_of(self, features: Array | None) -> Array:
        if features is None:
            return self._directions
        return take_columns(self.backend.xp, self._directions, features)


class SignedCorrelationByRows(SignedCorrelation):
    """Signed correlation of a matrix that is stored by rows, where taking a column costs a pass.

    Q comes from correlations between columns, which each block of rows adds to. So no column is
    ever held, and a row of Q that is known already needs no pass.
    """

    _columns: StreamedUnitColumns

    def block(self, features: Array) -> Array:
        return self._as_entries(self._columns.correlations_among(features), features, features)

    def times(self, features: Array, weights: Array, columns: Array | None = None) -> Array:
        return weights @ self._entries(features, columns)

    def _entries(self, rows: Array, columns: Array | None) -> Array:
        return self._as_entries(self._columns.correlations(rows, columns), rows, columns)

    def _as_entries(self, correlations: Array, rows: Array, columns: Array | None) -> Array:
        xp = self.backend.xp
        if (explained := self._explained) is not None:
            of_columns = explained if columns is None else take_columns(xp, explained, columns)
            correlations -= take_columns(xp, explained, rows).mT @ of_columns
        correlations *= self._directions_of(rows).mT @ self._directions_of(columns)
        return correlations


def _outcomes(target: Target) -> np.ndarray:
    """Return Y. Its columns are the classes in the order in which they appear."""
    if isinstance(target, Quantitative):
        return standardize(target.measurement[:, None])
    is_member = indicators(target.values)
    return (is_member - is_member.mean(axis=0)) / np.sqrt(is_member.sum(axis=0))


def _without_dependent_column(target: Target, outcomes: np.ndarray) -> np.ndarray:
    """Reflect the columns of Y so that the first is 0, and drop it. No s or cosine changes.

    Weighted by the roots of the classes' sizes, the columns sum to 0, and so do their residuals.
    """
    if outcomes.shape[1] == 1:
        return outcomes
    roots = np.sqrt(indicators(target.values).mean(axis=0))
    return outcomes[:, 1:] - outcomes[:, :1] * roots[1:] / (1 + roots[0])


def _bases(
    data: Resampling, trains: list[np.ndarray], kept: tuple[int, ...], clip: float | None
) -> list[np.ndarray]:
    """Return an orthonormal basis of the confounders and the kept features, in each fold."""
    confounders = data.samples.confounders
    if confounders is None:
        confounders = np.empty((len(data.samples), 0))
    elif gives_away(confounders, data.target):
        raise _refusal_of_determined_target(Option("confounders"), where="")
    if not kept:
        return [span(confounders[train]) for train in trains]

    features = _kept_columns(data.matrix, kept)
    if gives_away(features, data.target):
        raise _refusal_of_determined_target(Option("keep"), where="")
    bases = []
    for train in trains:
        columns = [confounders[train], features[train]]
        if clip is not None:
            columns.append(_clipped(features[train], clip))
        bases.append(span(np.column_stack(columns)))
    return bases


def _kept_columns(matrix: Matrix, kept: tuple[int, ...]) -> np.ndarray:
    """Return the kept features as they are in X, with an indicator for each category."""
    values = matrix.read(backends.numpy_backend(), np.array(kept), exact=False)
    coded = matrix.coded_columns()
    columns = [
        indicators(its_values) if feature in coded else its_values
        for feature, its_values in zip(kept, values.T, strict=True)
    ]
    return np.column_stack(columns)


def _refusal_of_determined_target(cause: Option, where: str) -> OptionError:
    return OptionError(
        "The target is determined by ",
        cause,
        f"{where}, so adjusting leaves nothing for a feature to explain. Such a study cannot "
        "tell the target from the confounder; adjust for less.",
    )


def _adjust_outcomes(
    target: Target, outcomes: np.ndarray, basis: np.ndarray, cause: Option, is_one_of_many: bool
) -> np.ndarray:
    """Return the residuals of Y, and raise or warn if the confounders leave nothing of it."""
    residuals = outcomes - basis @ (basis.T @ outcomes)
    is_explained = (residuals**2).sum(axis=0) < EXPLAINED * (outcomes**2).sum(axis=0)
    where = " in the training rows of a fold" if is_one_of_many else ""
    if is_explained.all():
        raise _refusal_of_determined_target(cause, where)
    if is_explained.any() and isinstance(target, Classes):
        first_rows = np.sort(np.unique(target.values, return_index=True)[1])
        names = target.classes[target.values[first_rows]][is_explained]
        warn(
            OptionWarning(
                f"Class {names[0]} is determined by ",
                cause,
                f"{where}, so no feature is selected for telling it from the others.",
            )
        )
    return residuals


def _clipped(columns: np.ndarray, clip: float) -> np.ndarray:
    """Return columns (rows, k) centred, and clipped to `clip` standard deviations."""
    bound = clip / np.sqrt(len(columns))
    return np.clip(standardize(columns), -bound, bound)


def _find_residuals_of_clipping(
    backend: Backend, matrix: Matrix, trains: Sequence[np.ndarray], basis: Array, clip: float
) -> np.ndarray:
    """Mark the features whose residual on `basis` is mostly made by clipping: (folds, features).

    Clipping is not linear, so it can make a signal where the confounders leave none. A confounder's
    own column in X then has a residual, the part that was clipped off, which scaling would make as
    long as any feature.
    """
    xp = backend.xp
    columns = unit_columns(backend, matrix, trains, budget=0, clip=None)
    explained = columns.products(basis)
    left = backend.to_host(1 - (explained * explained).sum(axis=1))
    # Clipping leaves a unit column no longer than 1, so only a short residual can grow so much.
    suspects = np.flatnonzero((_MOST_GROWTH * left < 1).any(axis=0))

    places = suspects
    if matrix.is_lazy and len(suspects):  # so that they take one pass
        columns = unit_columns(backend, matrix.narrowed(suspects).loaded(), trains, 0, clip=None)
        places = np.arange(len(suspects))

    in_fold = as_vectors(backend, [np.ones((len(train), 1)) for train in trains])
    n_rows = in_fold.sum(axis=1, keepdims=True)
    bound = clip / xp.sqrt(n_rows)
    is_made = np.zeros(left.shape, bool)
    for part in chunks(len(suspects), 8 * _TEMPORARIES * in_fold.size, backend.TILE_BYTES):
        features = suspects[part]
        block = columns.take(backend.to_device(np.tile(places[part], (len(trains), 1))))
        block = xp.minimum(xp.maximum(block, -bound), bound)
        block -= in_fold * (block.sum(axis=1, keepdims=True) / n_rows)
        block -= basis @ (basis.mT @ block)
        left_if_clipped = backend.to_host((block * block).sum(axis=1))
        is_made[:, features] = left_if_clipped > _MOST_GROWTH * left[:, features]
    return is_made
