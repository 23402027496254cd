"""Nested cross-validation: judging a search on folds that had no part in its choice."""

import warnings
from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from gpufs.inputs.samples import Samples
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Split
from gpufs.resampling.workers import map_folds
from gpufs.scoring.subsets import SubsetScorer


def nested_scores(search: Any, splitter: Any, data: Resampling, scorer: SubsetScorer) -> np.ndarray:
    """Repeat `search` inside each fold's training rows, and score its choice on the others.

    `splitter` makes the inner folds. The search's `n_jobs` and `progress` go to the outer ones.
    """
    inner_search = clone(search).set_params(n_jobs=1, progress=False)
    job = partial(_search_and_score, inner_search, splitter, data, scorer)
    return np.array(list(map_folds(job, len(data.splits), search.n_jobs, search.progress)))


def _search_and_score(
    search: Any, splitter: Any, data: Resampling, scorer: SubsetScorer, folds: range
) -> Iterator[tuple[range, float]]:
    X, y = data.matrix.values, data.target.labels
    for fold in folds:
        train, test = data.splits[fold]
        samples = data.samples.take(train)
        with warnings.catch_warnings():  # the search on all the rows gives these once
            warnings.filterwarnings("ignore", "The least populated class|.*near-constant")
            fitted = clone(search).set_params(cv=_inner_splits(splitter, samples))
            fitted.fit(data.matrix.take_rows(train), y[train], **samples.fit_arguments())

        this_fold = range(fold, fold + 1)
        if is_classifier(fitted):
            score = scorer.score_fitted(fitted, X[test], data.samples.take(test))
        else:
            size = np.array([fitted.n_features_])
            score = scorer.score_orders(data, this_fold, fitted.order_[None, None], size).item()
        yield this_fold, score


def _inner_splits(splitter: Any, samples: Samples) -> list[Split]:
    """Split as the outer folds were, but into fewer if the training rows are too few."""
    strata = samples.target.strata
    most = len(samples) if strata is None else np.bincount(strata).max()
    splitter = copy(splitter)
    splitter.n_splits = max(2, min(splitter.n_splits, most))
    return list(splitter.split(np.arange(len(samples)), strata, samples.groups))
