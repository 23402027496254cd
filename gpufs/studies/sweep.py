"""The study of `gpufs sweep`: a method's own search, judged by the papers' scoring model."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from gpufs._utils.warnings import muted
from gpufs.estimators.protocol import selected_first
from gpufs.estimators.qpfs import NearConstantWarning
from gpufs.estimators.search import check_sizes
from gpufs.evaluation.adapter import FittedSteps
from gpufs.evaluation.error_curve import SIZES, ErrorCurve
from gpufs.evaluation.evaluate import CrossValidation, evaluate_candidates
from gpufs.evaluation.task import EvaluationTask
from gpufs.resampling.folds import Resampling
from gpufs.scoring.metrics import is_balanced, needs_varied_targets
from gpufs.signature.fitting import fit_selected, make_rule
from gpufs.signature.rule import Rule
from gpufs.studies.data import StudyData
from gpufs.studies.evidence import count_selections
from gpufs.studies.exhibits import MOST_IN_HEAT_MAP, exhibits_of
from gpufs.studies.methods import SelectionMethod
from gpufs.studies.summary import EvaluatedSearch
from gpufs.studies.verdict import Scoring, judge


def sweep(
    data: StudyData,
    method: SelectionMethod,
    scoring: Scoring,
    validation: CrossValidation,
    one_standard_error: bool,
) -> EvaluatedSearch:
    """Fit the method's search, and estimate its error. `validation.cv` is a number of folds."""
    folds = scoring.folds(data.samples, validation.cv, validation.random_state)
    splits = Resampling.split(folds, data.matrix, data.samples).for_scoring().splits
    search = method.search(scoring=scoring.name, one_standard_error=one_standard_error)
    fitted = clone(search).set_params(
        cv=splits, n_jobs=validation.n_jobs, progress=validation.progress
    )
    fitted.fit(data.matrix, data.target, **data.fit_arguments)
    scores = [fitted.cv_results_[f"split{fold}_test_score"] for fold in range(len(splits))]

    inner = replace(folds, needs_varied_targets=needs_varied_targets(scoring.name), is_lenient=True)
    task = _task(search.set_params(cv=inner, n_jobs=1), data, scoring)
    with muted(NearConstantWarning):  # the search on all the rows has given it
        (evaluation,) = evaluate_candidates(task, replace(validation, cv=folds))
    return EvaluatedSearch(
        data=data,
        scoring=scoring,
        search=fitted,
        candidate_errors=scoring.errors(scores),
        selection=method.describe_choice(data, fitted),
        evaluation=evaluation,
        verdict=judge(data, scoring, evaluation),
    )


def with_details(
    analysis: EvaluatedSearch,
    method: SelectionMethod,
    validation: CrossValidation,
    n_subsamples: int,
) -> EvaluatedSearch:
    """Add the error curve and the selection frequencies."""
    data, search, scoring = analysis.data, analysis.search, analysis.scoring
    selector = method.chosen_selector(search)
    workers = {"n_jobs": search.n_jobs, "progress": search.progress}

    sizes = np.append(check_sizes(None, SIZES, data.matrix.n_features), search.n_features_)
    sizes = np.unique(np.maximum(sizes, max(len(data.kept), 1)))
    folds = Resampling(data.matrix, data.samples, search.cv)
    scores = _task(selector, data, scoring).score_sizes(folds, sizes, **workers).scores
    return replace(
        analysis,
        curve=ErrorCurve(sizes, scoring.errors(scores), folds.splits, scoring.name),
        frequencies=count_selections(selector, data, validation, n_subsamples),
    )


def sweep_exhibits(analysis: EvaluatedSearch, method: SelectionMethod) -> dict[str, Any]:
    """Return what every study's page shows, and the method's path and its features' redundancy."""
    data, search = analysis.data, analysis.search
    leading = search.order_[: np.clip(search.n_features_, 2, MOST_IN_HEAT_MAP)]
    exhibits = exhibits_of(analysis, has_probabilities=False) | {
        "title": method.title,
        "tested_with": method.tested_with,
        "table_note": f"{method.weights_note} {method.relevance_note}",
        "parameter": asdict(method.parameter) if method.parameter else None,
        "redundancy": {
            "values": data.matrix.take(leading),
            "names": data.names[leading],
            "binning": method.binning,
        },
    }
    if method.parameter:
        exhibits["path"] = {"result": method.path(data, search), "names": data.names}
    return exhibits


def sweep_rule(analysis: EvaluatedSearch, method: SelectionMethod) -> Rule:
    """Return the model that the nested error is an estimate for, fitted on all the samples."""
    data = analysis.data
    search, columns = analysis.search, np.arange(data.matrix.n_features)
    order = selected_first(search.order_, search.get_support())
    found = FittedSteps(search, order, int(search.get_support().sum()), columns, data.matrix)
    fit = fit_selected(found, data.matrix, data.target, is_balanced(analysis.scoring.name))
    fit = replace(fit, selector=method.chosen_selector(analysis.search))
    return make_rule(fit, data.matrix, data.target, data.preprocessing)


def _task(selector: Any, data: StudyData, scoring: Scoring) -> EvaluationTask:
    return EvaluationTask.check(
        selector,
        data.matrix,
        data.target,
        estimator=None,
        scoring=scoring.name,
        **data.fit_arguments,
    )
