"""Choosing a selection by cross-validation, and all that a report says about the choice."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold

from gpufs.estimators.search import check_sizes
from gpufs.evaluation.curves import score_curve
from gpufs.evaluation.error_curve import SIZES, ErrorCurve
from gpufs.evaluation.nested import nested_scores
from gpufs.evaluation.stability import StabilitySelection
from gpufs.evaluation.trial import Trial
from gpufs.inputs.matrix import check_matrix
from gpufs.io import Dataset
from gpufs.report.errors import ERROR_MEASURES, ErrorMeasure
from gpufs.report.methods.interface import Method
from gpufs.resampling.folds import Resampling
from gpufs.scoring.subsets import SubsetScorer


@dataclass(frozen=True)
class Analysis:
    dataset: Dataset
    method: Method
    data: Resampling
    measure: ErrorMeasure
    search: Any  # fitted
    candidate_errors: np.ndarray  # (folds, candidates), from the folds that chose
    nested_errors: np.ndarray  # (folds,), from folds that did not


@dataclass(frozen=True)
class Details:
    """What the pictures show, at the values that the search chose."""

    curve: ErrorCurve
    path: Any  # None if the method has none
    stability: StabilitySelection


def analyse(dataset: Dataset, method: Method, search: Any, n_folds: int, seed: int) -> Analysis:
    """Fit the method's `search`, whose folds and scoring are set here, and estimate its error."""
    target = method.target
    measure = ERROR_MEASURES[target.kind]
    kind_of_splitter = KFold if target.strata is None else StratifiedKFold
    splitter = kind_of_splitter(n_folds, shuffle=True, random_state=seed)
    data = Resampling.split(splitter, check_matrix(dataset.X), method.samples).for_scoring()

    search = clone(search).set_params(scoring=measure.scoring)
    fitted = clone(search).set_params(cv=data.splits).fit(dataset.X, dataset.y, **method.adjusted)
    scores = [fitted.cv_results_[f"split{fold}_test_score"] for fold in range(len(data.splits))]
    nested = nested_scores(search, splitter, data, SubsetScorer(None, measure.scoring))
    return Analysis(
        dataset=dataset,
        method=method,
        data=data,
        measure=measure,
        search=fitted,
        candidate_errors=measure.of_scores(scores),
        nested_errors=measure.of_scores(nested),
    )


def add_details(analysis: Analysis, n_subsamples: int, seed: int) -> Details:
    """Compute the path, the error curve and the selection frequencies."""
    dataset, search, data = analysis.dataset, analysis.search, analysis.data
    selector = analysis.method.chosen_selector(search)
    workers = {"n_jobs": search.n_jobs, "progress": search.progress}

    usual_sizes = check_sizes(None, SIZES, data.matrix.n_features)
    sizes = np.union1d(usual_sizes, max(search.n_features_, 1))
    trial = Trial.check(
        selector, data.matrix, dataset.y, estimator=None, scoring=analysis.measure.scoring
    )
    scores = score_curve(trial, data, sizes, **workers).scores[:, 0]
    stability = StabilitySelection(
        selector, n_subsamples=n_subsamples, random_state=seed, **workers
    )
    return Details(
        curve=ErrorCurve(
            sizes, analysis.measure.of_scores(scores), data.splits, analysis.measure.scoring
        ),
        path=analysis.method.path(dataset, search),
        stability=stability.fit(dataset.X, dataset.y, **analysis.method.adjusted),
    )
