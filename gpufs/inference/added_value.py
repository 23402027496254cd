"""What some variables predict alone, and what the selected features add to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from gpufs import backends
from gpufs._utils.errors import Option, OptionError
from gpufs.inference.covariates import basis_of, expand, outcomes, residuals
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import Subsets, score_folds
from gpufs.scoring.subsets import SubsetScorer

_ROUNDING = 1e-8  # a residual that is shorter than this share of its vector is none


def p_of_added_value(
    scores: np.ndarray, target: Target, covariates: np.ndarray, units: np.ndarray, overlap: float
) -> float:
    """Test that `scores` (samples, problems) go with the target beyond what `covariates` explain.

    It sums the products of their residuals, within each unit first. The variance is multiplied by
    `overlap`, which is 1 for a fixed rule, and 2 for scores from folds that share training rows.
    """
    basis = basis_of(expand(covariates))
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
    propose = partial(_propose, covariates, selected)
    return score_folds(propose, data, SubsetScorer(None, scoring)).scores


def _propose(
    covariates: np.ndarray, selected: Sequence[np.ndarray], data: Resampling, folds: range
) -> Iterator[Subsets]:
    for fold in folds:
        features = data.matrix.read(backends.numpy_backend(), selected[fold])
        matrix = Matrix(np.hstack([covariates, features]))
        subsets = [np.arange(covariates.shape[1]), np.arange(matrix.n_features)]
        yield Subsets(replace(data, matrix=matrix), range(fold, fold + 1), [subsets], np.ones(1))
