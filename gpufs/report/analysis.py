"""Choosing a selection by cross-validation, and all that a report says about the choice."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from gpufs.estimators.search import check_sizes
from gpufs.evaluation.error_curve import SIZES, ErrorCurve
from gpufs.evaluation.evaluate import Evaluation, evaluate
from gpufs.evaluation.stability import StabilitySelection
from gpufs.evaluation.task import EvaluationTask
from gpufs.report.cohort import Cohort
from gpufs.report.folds import Folds
from gpufs.report.methods.interface import Method
from gpufs.report.scoring import Scoring
from gpufs.resampling.folds import Resampling


@dataclass(frozen=True)
class Analysis:
    cohort: Cohort
    method: Method
    scoring: Scoring
    data: Resampling
    search: Any  # fitted on all the rows
    candidate_errors: np.ndarray  # (folds, candidates), from the folds that chose
    evaluation: Evaluation  # from folds that did not


@dataclass(frozen=True)
class Details:
    """What the pictures show, at the values that the search chose."""

    curve: ErrorCurve
    path: Any  # None if the method has none
    stability: StabilitySelection


def analyse(
    cohort: Cohort,
    method: Method,
    search: Any,
    scoring: Scoring,
    folds: Folds,
    *,
    n_repeats: int,
    n_permutations: int,
) -> Analysis:
    """Fit the method's `search`, whose folds and scoring are set here, and estimate its error."""
    X, y = cohort.matrix, cohort.dataset.y
    data = Resampling.split(folds.splitter(), X, cohort.samples).for_scoring()
    search = clone(search).set_params(scoring=scoring.name)
    fitted = clone(search).set_params(cv=data.splits).fit(X, y, **cohort.known)
    scores = [fitted.cv_results_[f"split{fold}_test_score"] for fold in range(len(data.splits))]

    with warnings.catch_warnings():  # the search on all the rows has given this
        warnings.filterwarnings("ignore", ".*near-constant")
        evaluation = evaluate(
            clone(search).set_params(cv=folds, n_jobs=1, progress=False),
            X,
            y,
            cv=folds.splitter(),
            scoring=scoring.name,
            n_repeats=n_repeats,
            n_permutations=n_permutations,
            random_state=folds.seed,
            n_jobs=search.n_jobs,
            progress=search.progress,
            **cohort.known,
        )
    return Analysis(
        cohort=cohort,
        method=method,
        scoring=scoring,
        data=data,
        search=fitted,
        candidate_errors=scoring.errors(scores),
        evaluation=evaluation,
    )


def add_details(analysis: Analysis, n_subsamples: int, seed: int) -> Details:
    """Compute the path, the error curve and the selection frequencies."""
    cohort, search, scoring = analysis.cohort, analysis.search, analysis.scoring
    X, y = cohort.matrix, cohort.dataset.y
    selector = analysis.method.chosen_selector(search)
    workers = {"n_jobs": search.n_jobs, "progress": search.progress}

    sizes = np.append(check_sizes(None, SIZES, X.n_features), search.n_features_)
    sizes = np.unique(np.maximum(sizes, max(len(cohort.kept), 1)))
    task = EvaluationTask.check(
        selector, X, y, estimator=None, scoring=scoring.name, **cohort.known
    )
    scores = task.score_sizes(analysis.data, sizes, **workers).scores
    stability = StabilitySelection(
        selector, n_subsamples=n_subsamples, random_state=seed, **workers
    )
    return Details(
        curve=ErrorCurve(sizes, scoring.errors(scores), analysis.data.splits, scoring.name),
        path=analysis.method.path(cohort.dataset, search),
        stability=stability.fit(X, y, **cohort.known),
    )
