"""What some variables predict alone, and what the selected features add to them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gpufs import backends
from gpufs.inputs.matrix import Matrix
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import Subsets, score_folds
from gpufs.scoring.subsets import SubsetScorer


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
