"""What some variables predict alone, and what the selected features add to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from gpufs import backends
from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.covariates import basis_of, expand, outcomes, residuals
from gpufs.scoring.folds import SubsetProposal, score_folds
from gpufs.scoring.subsets import SubsetScorer
from gpufs.similarity.correlation import standardize

_ROUNDING = 1e-8  # a residual that is shorter than this share of its vector is none
_WEAKEST = 1e-6  # a direction of the design that training rows span more weakly is not fitted
# Two folds' scores each depend on the other's labels, which at most doubles the variance of their
# sum. For more than pairs of folds, this rests on simulation.
_OVERLAP_OF_FOLDS = 2


def p_of_selections(
    data: Resampling, covariates: np.ndarray, selected: Sequence[np.ndarray]
) -> float:
    """Return the p-value that each fold's `selected` features say more of y than `covariates` do.

    In each fold, a ridge on the features' residuals scores the test rows. Repeats are averaged.
    """
    design = np.column_stack([np.ones(len(covariates)), expand(covariates)])
    scores = np.zeros(outcomes(data.target).shape)
    counts = np.zeros(len(scores))
    for (train, test), features in zip(data.splits, selected, strict=True):
        values = data.matrix.read(backends.numpy_backend(), features, exact=False)
        U = _standardised_residuals(values, design, train)
        moments = U[train].T @ outcomes(data.target.take(train))
        weights = np.linalg.solve(U[train].T @ U[train] + len(train) * np.eye(U.shape[1]), moments)
        np.add.at(scores, test, U[test] @ weights)
        np.add.at(counts, test, 1)
    rows = np.flatnonzero(counts)
    tested = data.samples.take(rows)
    scores = scores[rows] / counts[rows, None]
    return p_of_added_value(
        scores, tested.target, covariates[rows], tested.units, _OVERLAP_OF_FOLDS
    )


def _standardised_residuals(
    values: np.ndarray, design: np.ndarray, train: np.ndarray
) -> np.ndarray:
    """Fit the columns on the design in the rows `train`, and drop those that it explains."""
    values = standardize(values)  # only to fill gaps, and so that nothing overflows
    values = values - values[train].mean(axis=0)
    left = values - design @ np.linalg.lstsq(design[train], values[train], rcond=_WEAKEST)[0]
    deviations = left[train].std(axis=0)
    is_left = deviations > _ROUNDING * values[train].std(axis=0) + _ROUNDING**2
    return left[:, is_left] / deviations[is_left]


def p_of_added_value(
    scores: np.ndarray, target: Target, covariates: np.ndarray, units: np.ndarray, overlap: float
) -> float:
    """Return the p-value that `scores` (samples, problems) predict the target beyond `covariates`.

    The statistic sums the products of both residuals, within each unit first. Its variance is
    multiplied by `overlap`, which is 1 for a fixed rule.
    """
    basis = basis_of(covariates)
    n_samples, rank = basis.shape
    if n_samples <= rank + 1:
        raise OptionError(
            Option("covariates"),
            f" take {rank} degrees of freedom, which is too many for {n_samples} samples.",
        )
    left = []
    for values in (scores, outcomes(target)):
        centred = values - values.mean(axis=0)
        left.append(residuals(basis, centred))
        if np.linalg.norm(left[-1]) <= _ROUNDING * np.linalg.norm(centred):
            return 1.0
    products = np.bincount(units, (left[0] * left[1]).sum(axis=1))
    variance = overlap * (products**2).sum() * n_samples / (n_samples - rank)
    return float(stats.norm.sf(products.sum() / np.sqrt(variance))) if variance > 0 else 1.0


def score_with_covariates(
    data: Resampling, covariates: np.ndarray, selected: Sequence[np.ndarray], scoring: str
) -> np.ndarray:
    """Score the default model on `covariates` alone, and with each fold's `selected` features.

    Returns (folds, 2).
    """
    propose = partial(_propose_with_covariates, covariates, selected)
    return score_folds(propose, data, SubsetScorer(None, scoring)).scores


def _propose_with_covariates(
    covariates: np.ndarray, selected: Sequence[np.ndarray], data: Resampling, folds: range
) -> Iterator[SubsetProposal]:
    for fold in folds:
        features = data.matrix.read(backends.numpy_backend(), selected[fold])
        matrix = Matrix(np.hstack([covariates, features]))
        subsets = [np.arange(covariates.shape[1]), np.arange(matrix.n_features)]
        yield SubsetProposal(
            replace(data, matrix=matrix), range(fold, fold + 1), [subsets], np.ones(1)
        )
