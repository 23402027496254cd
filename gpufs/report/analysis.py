"""Choosing a selection by cross-validation, and judging it on folds that had no part in that."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

import gpufs
from gpufs.estimators.scoring import Judge
from gpufs.estimators.search import check_sizes
from gpufs.estimators.selector import Selector
from gpufs.evaluation.error_curve import SIZES, score_curve
from gpufs.folds import Resampling
from gpufs.inputs.matrix import check_matrix
from gpufs.io import Dataset
from gpufs.report.ranking import deviations
from gpufs.sweep import sweep

_PATH_THETAS = np.linspace(0.1, 1, 19)


@dataclass(frozen=True)
class Analysis:
    """Errors are the share of samples misclassified, or for a continuous target the RMSE."""

    study: Dataset
    search: Any  # a fitted QPFSCV or L1SVCCV
    is_continuous: bool
    candidate_errors: np.ndarray  # (folds, candidates), from the folds that chose
    nested_errors: np.ndarray  # (folds,), from folds that did not
    baseline_error: float  # of always giving the same answer


@dataclass(frozen=True)
class Details:
    """What the pictures show, at the chosen θ or C."""

    curve: gpufs.ErrorCurve
    path: gpufs.QPFSPath | gpufs.L1SVMPath
    stability: gpufs.StabilitySelection


class Analyst:
    """`search` is an unfitted QPFSCV or L1SVCCV, whose folds and scoring are set here."""

    def __init__(self, study: Dataset, search: Any, n_folds: int, seed: int) -> None:
        matrix = check_matrix(study.X)
        target = search._target(study.y, matrix.n_samples)
        self._study, self._seed, self._continuous = study, seed, target.classes is None
        self._splitter = (KFold if self._continuous else StratifiedKFold)(
            n_folds, shuffle=True, random_state=seed
        )
        self._data = Resampling.by(self._splitter, matrix, target, None)
        self._judge = Judge(None, "neg_root_mean_squared_error" if self._continuous else "accuracy")
        self._search = clone(search).set_params(scoring=self._judge.scoring)
        if isinstance(search, gpufs.QPFSCV):  # fewer rows must not change what the target is
            self._search.set_params(target="continuous" if self._continuous else "classes")
        self._spread: dict[str, Any] = {"n_jobs": search.n_jobs, "progress": search.progress}

    def analyse(self) -> Analysis:
        study, data, y = self._study, self._data, self._data.target.values
        search = clone(self._search).set_params(cv=data.splits).fit(study.X, study.y)
        scores = [search.cv_results_[f"split{fold}_test_score"] for fold in range(len(data.splits))]
        inner = clone(self._search).set_params(n_jobs=1, progress=False)
        job = partial(_score_whole_search, inner, self._splitter, data, self._judge)
        nested = list(sweep(job, len(data.splits), search.n_jobs, search.progress))
        baseline = y.std() if self._continuous else 1 - np.bincount(y).max() / len(y)
        return Analysis(
            study, search, self._continuous, self._errors(scores), self._errors(nested), baseline
        )

    def detail(self, search: Any, n_subsamples: int) -> Details:
        X, y = self._study.X, self._study.y
        path: gpufs.QPFSPath | gpufs.L1SVMPath
        selector: Selector
        if isinstance(search, gpufs.QPFSCV):
            shared = _shared_options(search, gpufs.QPFS())
            selector = gpufs.QPFS(search.n_features_, theta=search.theta_, **shared)
            path = gpufs.qpfs_path(X, y, np.union1d(_PATH_THETAS, search.theta_), depth=1, **shared)
        else:
            shared = _shared_options(search, gpufs.L1SVC())
            selector = gpufs.L1SVC(search.C_, **shared)
            path = gpufs.l1svm_path(X, y, search.cv_results_["param_C"], depth=1, **shared)
            path.coef.data *= deviations(self._study)[path.coef.coords[3]]

        sizes = np.union1d(check_sizes(None, SIZES, X.shape[1]), max(search.n_features_, 1))
        scores = score_curve(selector, self._data, sizes, self._judge, **self._spread)
        curve = gpufs.ErrorCurve(sizes, self._errors(scores), self._data.splits)
        stability = gpufs.StabilitySelection(
            selector, n_subsamples=n_subsamples, random_state=self._seed, **self._spread
        )
        return Details(curve, path, stability.fit(X, y))

    def _errors(self, scores: Any) -> np.ndarray:
        return (0 if self._continuous else 1) - np.asarray(scores)


def _shared_options(search: Any, selector: Any) -> dict[str, Any]:
    return {k: v for k, v in search.get_params(deep=False).items() if k in selector.get_params()}


def _score_whole_search(
    search: Any, splitter: Any, data: Resampling, judge: Judge, folds: range
) -> Iterator[tuple[range, float]]:
    """Repeat the search inside each fold's training rows, and score its choice on the rest."""
    X, y = data.matrix.values, data.target.labels
    for fold in folds:
        train, test = data.splits[fold]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class|.*near-constant")
            inner = clone(splitter, safe=False)
            largest = (
                len(train)
                if data.target.classes is None
                else np.bincount(data.target.values[train]).max()
            )
            inner.n_splits = max(2, min(inner.n_splits, largest))
            splits = list(inner.split(train, y[train]))
            fitted = clone(search).set_params(cv=splits).fit(X[train], y[train])
        if isinstance(fitted, gpufs.L1SVCCV):
            score = fitted.score(X[test], y[test])
        else:
            (score,) = judge.score(data, fold, [fitted.get_support(indices=True)])
        yield range(fold, fold + 1), score
