"""Test error against the number of features."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit
from sklearn.utils import check_random_state

from gpufs.estimators.scoring import Judge
from gpufs.estimators.search import check_sizes, standard_error
from gpufs.estimators.selector import Selector, check_selector, warn_of_unconverged_folds
from gpufs.folds import Resampling, Split
from gpufs.inputs.options import flag
from gpufs.inputs.target import check_classes
from gpufs.sweep import sweep

# Fitting the classifier costs more than selecting, so the paper's 1 to 400 is thinned.
SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 300, 400)
_N_SPLITS, _TEST_SHARE = 100, 0.1


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """Test errors, as fractions.

    Attributes
    ----------
    n_features : array of shape (sizes,)
    errors : array of shape (folds, sizes)
    splits : tuple of (training rows, test rows), one for each fold
    """

    n_features: np.ndarray
    errors: np.ndarray
    splits: tuple[Split, ...]

    @property
    def mean(self) -> np.ndarray:
        """The mean error over the folds: (sizes,)."""
        return self.errors.mean(axis=0)

    @property
    def standard_error(self) -> np.ndarray:
        """How much `mean` depends on the splits. New samples would move it more."""
        return standard_error(self.errors)


def error_curve(
    selector: Any,
    X: Any,
    y: Any,
    *,
    n_features: Any = None,
    cv: Any = None,
    groups: Any = None,
    estimator: Any = None,
    shuffle_labels: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ErrorCurve:
    """Measure the test error of a selector's best k features, fitting everything inside each split.

    Parameters
    ----------
    selector : a gpufs selector
        It is left as it is, and its own number of features is ignored.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : classes, of shape (n_samples,)
    n_features : array of ints, or None
        The values of k. None is 18 values from 1 to 400.
    cv : int, splitter, iterable of splits, or None
        None is the paper's 100 stratified 90/10 splits, or with `groups` 100 splits of the groups.
    groups : array of shape (n_samples,)
    estimator : scikit-learn classifier or None
        None standardises, and fits LIBLINEAR's L2-loss SVM in the primal.
    shuffle_labels : bool
        Permute y first. This is a control: its error should be that of chance.
    random_state : int, RandomState or None
        Seeds the default splits, and the permutation.
    n_jobs, progress
        As in `QPFSCV`.
    """
    judge, matrix = Judge(estimator, "accuracy"), check_selector(selector)._matrix(X)
    declared = getattr(selector, "target", None) == "classes"
    target = (selector._target if declared else check_classes)(y, matrix.n_samples)
    if flag("shuffle_labels", shuffle_labels):
        target = replace(target, values=check_random_state(random_state).permutation(target.values))
    sizes = check_sizes(n_features, SIZES, matrix.n_features)
    if cv is None:
        kind = StratifiedShuffleSplit if groups is None else GroupShuffleSplit
        n_classes = target.values.max() + 1  # a stratified test set holds one of each
        too_few = groups is None and _TEST_SHARE * matrix.n_samples < n_classes
        cv = kind(
            _N_SPLITS, test_size=n_classes if too_few else _TEST_SHARE, random_state=random_state
        )
    data = Resampling.by(cv, matrix, target, groups)
    data.require_test_rows()
    accuracy = score_curve(selector, data, sizes, judge, n_jobs, progress)
    return ErrorCurve(sizes, 1 - accuracy, data.splits)


def score_curve(
    selector: Selector,
    data: Resampling,
    sizes: np.ndarray,
    judge: Judge,
    n_jobs: int | None,
    progress: bool,
) -> np.ndarray:
    """Score the best features of each fold: (folds, sizes)."""
    selector = clone(selector)
    if "n_features_to_select" in selector.get_params():
        selector.set_params(n_features_to_select=int(sizes.max()))
    job = partial(_score_folds, selector, data, sizes, judge)
    scores, converged = zip(*sweep(job, len(data.splits), n_jobs, progress), strict=True)
    warn_of_unconverged_folds(converged)
    return np.array(scores)


def _score_folds(
    selector: Selector, data: Resampling, sizes: np.ndarray, judge: Judge, folds: range
) -> Iterator[tuple[range, tuple[np.ndarray, bool]]]:
    for run, ranked in selector._rank_folds(data, folds):
        for k, fold in enumerate(run):
            subsets = (ranked.order[k, :size] for size in sizes)
            scores = judge.score(selector._as_transformed(data, fold), fold, subsets)
            yield run[k : k + 1], (scores, ranked.converged)
