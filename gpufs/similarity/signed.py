"""Signed correlation: of all that two features share, Q counts only what concerns the target.

zⱼ is column j, clipped and then standardised to length one. Y holds the centred target: for
classes, each one's indicator over the root of its size. With bⱼ = Yᵀzⱼ,

    sⱼ = ‖bⱼ‖,    Qᵢⱼ = (zᵢ·zⱼ)·cos(bᵢ, bⱼ).

Q is an elementwise product of two Gram matrices, and so is positive semidefinite.

Under confounders, z and Y are their residuals, and z is scaled again. The columns themselves stay
as they are, and so stay sparse: a product of two residuals needs only one of them to be one.
A kept feature is a confounder both as it is and clipped, so that it explains its near-copies.
"""

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import take_columns
from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.backends.interface import TIE, Array, Backend
from gpufs.inputs.confounders import indicators
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Quantitative, Target
from gpufs.resampling.folds import Resampling
from gpufs.similarity.clipping import clipped, find_residuals_of_clipping
from gpufs.similarity.columns import as_vectors, find_constants_and_copies, unit_columns
from gpufs.similarity.copies import copies_of
from gpufs.similarity.correlation import TiledSimilarity, refuse_categories, standardize
from gpufs.similarity.leaks import EXPLAINED, gives_away, span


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
            is_explained = find_residuals_of_clipping(backend, matrix, trains, self._basis, clip)
        self._columns = unit_columns(backend, matrix, trains, budget, clip)
        varies, copy_of = find_constants_and_copies(backend, self._columns, trains)
        self.varies_in_X = varies.copy()
        varies &= ~(is_explained | copies_of(kept, copy_of))
        scales = self._scales_of_residuals() * backend.to_device(varies)

        b = self._columns.products(as_vectors(backend, outcomes))
        length = xp.sqrt((b * b).sum(axis=1))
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
        if self._basis is None:
            return 1.0
        xp = self.backend.xp
        explained = self._columns.products(self._basis)
        left = 1 - (explained * explained).sum(axis=1)
        return 1 / xp.sqrt(xp.where(left > EXPLAINED, left, np.inf))

    def _entries(self, rows: Array, columns: Array | None) -> Array:
        xp = self.backend.xp
        residuals = self._columns.take(rows)
        if self._basis is not None:
            residuals -= self._basis @ (self._basis.mT @ residuals)
        entries = self._columns.products(residuals, columns)
        directions = self._directions
        of_columns = directions if columns is None else take_columns(xp, directions, columns)
        entries *= take_columns(xp, directions, rows).mT @ of_columns
        return entries


def _outcomes(target: Target) -> np.ndarray:
    """Return Y. Its columns are the classes in the order in which they appear."""
    if isinstance(target, Quantitative):
        return standardize(target.measurement[:, None])
    is_member = indicators(target.values)
    return (is_member - is_member.mean(axis=0)) / np.sqrt(is_member.sum(axis=0))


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
            columns.append(clipped(features[train], clip))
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
