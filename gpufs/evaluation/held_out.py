"""Selecting and fitting on each fold's training rows, and predicting its test rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from gpufs.estimators.arguments import fit_arguments_of
from gpufs.estimators.pipelines import preprocess
from gpufs.estimators.protocol import Ranked
from gpufs.evaluation.curves import warn_of_unconverged_folds
from gpufs.evaluation.trial import Trial
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.workers import map_folds
from gpufs.scoring.designs import NO_FEATURE
from gpufs.scoring.metrics import predicted_classes


@dataclass(frozen=True)
class HeldOut:
    """What one fold gives."""

    score: float
    predictions: np.ndarray  # (test rows,): class numbers, measurements or risks
    decisions: np.ndarray  # (test rows, problems); only more than two classes make several
    selected: np.ndarray  # columns of X, best first
    converged: bool = True


def hold_out(trial: Trial, data: Resampling, n_jobs: int | None, progress: bool) -> list[HeldOut]:
    job = partial(_by_own_rule if trial.has_own_rule else _by_scoring_model, trial, data)
    runs = map_folds(job, len(data.splits), n_jobs, progress)
    results = [result for run in runs for result in run]
    warn_of_unconverged_folds(result.converged for result in results)
    return results


def _by_own_rule(
    trial: Trial, data: Resampling, folds: range
) -> Iterator[tuple[range, list[HeldOut]]]:
    for fold in folds:
        train, test = data.splits[fold]
        samples = data.samples_in(fold)
        trained = samples.take(train)
        y = trained.target.labels
        matrix = data.matrix
        columns = np.arange(matrix.n_features)
        if trial.steps.before:
            matrix, columns = preprocess(trial.steps.before, matrix, train, y)
        model = clone(trial.steps.selector)
        model.fit(matrix.take_rows(train), y, **fit_arguments_of(model, trained))
        X_test = matrix.take_rows(test).take(np.arange(matrix.n_features))
        score = trial.scorer.score_fitted(model, X_test, samples.take(test))
        selected = columns[model.order_[: model.n_features_]]
        result = HeldOut(score, *_outputs(model, X_test, data.target), selected)
        yield range(fold, fold + 1), [result]


def _by_scoring_model(
    trial: Trial, data: Resampling, folds: range
) -> Iterator[tuple[range, list[HeldOut]]]:
    predict = _by_default_model if trial.scorer.estimator is None else _by_estimator
    for ranked in trial.selector.rank_folds(trial.as_selected(data), folds, trial.own_size):
        yield ranked.folds, list(predict(trial, replace(data, matrix=ranked.matrix), ranked))


def _by_default_model(trial: Trial, data: Resampling, ranked: Ranked) -> Iterator[HeldOut]:
    n_selected = np.minimum(ranked.n_selected, data.matrix.n_features)
    depth = max(int(n_selected.max()), 1)
    orders = np.where(np.arange(depth) < n_selected[:, None], ranked.order[:, :depth], NO_FEATURE)
    for part, models in trial.scorer.default_models(data, ranked.folds, orders):
        folds = ranked.folds[part]
        scores = trial.scorer.score_models(models, data, folds, orders[part], np.array([depth]))
        decisions = models.designs.backend.to_host(models.decisions())
        is_classes = isinstance(data.target, Classes)
        predictions = predicted_classes(decisions) if is_classes else decisions[:, :, 0]
        for k, fold in enumerate(folds):
            n_rows = len(data.splits[fold][1])
            yield HeldOut(
                score=scores[k, 0],
                predictions=predictions[k, :n_rows],
                decisions=decisions[k, :n_rows],
                selected=orders[part][k, : n_selected[part][k]],
                converged=ranked.converged,
            )


def _by_estimator(trial: Trial, data: Resampling, ranked: Ranked) -> Iterator[HeldOut]:
    for fold, order, n_selected in zip(ranked.folds, ranked.order, ranked.n_selected, strict=True):
        selected = order[:n_selected].copy()
        ((model, X_test, tested),) = trial.scorer.fit_subsets(data, fold, [selected])
        score = trial.scorer.score_fitted(model, X_test, tested)
        yield HeldOut(score, *_outputs(model, X_test, data.target), selected, ranked.converged)


def _outputs(model: Any, X: Any, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Return a fitted estimator's predictions and decision values, as `HeldOut` has them."""
    predictions = np.asarray(model.predict(X))
    if not isinstance(target, Classes):
        return predictions.ravel(), predictions.reshape(-1, 1)
    predictions = _class_numbers(predictions, target)
    known = _class_numbers(model.classes_, target)
    if hasattr(model, "decision_function"):
        values = np.asarray(model.decision_function(X))
        values = np.column_stack([-values, values]) if values.ndim == 1 else values
    elif hasattr(model, "predict_proba"):
        values = model.predict_proba(X)
    else:
        values = predictions[:, None] == known
    decisions = np.full((len(predictions), len(target.classes)), -np.inf)
    decisions[:, known] = values
    return predictions, decisions[:, 1:] if len(target.classes) == 2 else decisions


def _class_numbers(labels: Sequence[Any] | np.ndarray, target: Classes) -> np.ndarray:
    number_of = {name: number for number, name in enumerate(target.names.tolist())}
    return np.array([number_of[label] for label in np.asarray(labels).tolist()])
