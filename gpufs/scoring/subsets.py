"""Scoring subsets of features on a fold's test rows, by a model fitted on its training rows.

A scikit-learn scorer can only call an estimator, so the file ends with stand-ins for the models
that were fitted in batches.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import (
    brier_score_loss,
    check_scoring,
    f1_score,
    get_scorer_names,
    jaccard_score,
    log_loss,
    make_scorer,
    precision_score,
    recall_score,
)
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.arrays import chunks
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import bad_value
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import labels_for_model, model_needs_residuals
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.cox import CoxModels
from gpufs.scoring.designs import NO_FEATURE, Designs, ScoringModels, warn_unless_solved
from gpufs.scoring.linear import LinearModels, bytes_per_design
from gpufs.scoring.metrics import (
    DECIMALS,
    concordance,
    find_metric,
    is_balanced,
    predicted_classes,
    probabilities_of,
    truths,
)

_SCORES_OF_A_CLASS = {
    "f1": f1_score,
    "jaccard": jaccard_score,
    "precision": precision_score,
    "recall": recall_score,
}
_LOSSES_OF_PROBABILITIES = {"neg_log_loss": log_loss, "neg_brier_score": brier_score_loss}


@dataclass(frozen=True)
class SubsetScorer:
    """The user's `estimator` and `scoring`.

    Without an estimator it uses the default models, in batches that fit within `memory_limit`.
    Under a balanced metric, they give every class the same weight.
    """

    estimator: Any
    scoring: Any
    memory_limit: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one name or callable; got {self.scoring!r}.")
        if not isinstance(self.scoring, str):
            check_scoring(LinearSVC() if self.estimator is None else self.estimator, self.scoring)
        elif self.scoring not in (*get_scorer_names(), "concordance"):
            allowed = "'concordance' or one of scikit-learn's scorers, such as 'balanced_accuracy'"
            raise bad_value("scoring", allowed, self.scoring)

    def check_suits(self, target: Target) -> None:
        """Raise if survival meets a classifier or another score, or concordance another target."""
        is_survival = isinstance(target, Survival)
        if is_survival:
            model_needs_residuals(self.estimator)  # which refuses a classifier
        if isinstance(self.scoring, str) and is_survival != (self.scoring == "concordance"):
            remedy = "Survival is scored by" if is_survival else "Only survival is scored by"
            raise OptionError(
                Option("scoring", self.scoring),
                f" does not suit this target. {remedy} concordance.",
            )

    def score_orders(
        self, data: Resampling, folds: range, orders: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Score the leading features of `orders` (folds, orders, depth): (folds, orders, sizes)."""
        self.check_suits(data.target)
        if self.estimator is None:
            ascending, places = np.unique(sizes, return_inverse=True)
            scores = self._score_by_default_model(data, folds, orders, ascending)[:, places]
        else:
            scores = np.array(
                [
                    self.score_subsets(data, fold, (order[:k] for order in some for k in sizes))
                    for fold, some in zip(folds, orders, strict=True)
                ]
            )
        return scores.reshape(*orders.shape[:2], len(sizes))

    def score_subsets(self, data: Resampling, fold: int, subsets: Iterable[Any]) -> np.ndarray:
        """Score each subset by the user's estimator. Equal ones, in any order, are fitted once."""
        keys = [tuple(np.sort(subset).tolist()) for subset in subsets]
        distinct = list(dict.fromkeys(keys))
        fits = self.fit_subsets(data, fold, distinct)
        tested = data.test_samples(fold)
        scores = {
            key: self.score_fitted(model, X, tested)
            for key, (model, X) in zip(distinct, fits, strict=True)
        }
        return np.array([scores[key] for key in keys])

    def fit_subsets(
        self, data: Resampling, fold: int, subsets: Sequence[Any]
    ) -> Iterator[tuple[Any, Any]]:
        """Yield the user's estimator fitted on each subset, with the test rows' X."""
        columns = np.array(sorted(set().union(*subsets)) or [0])
        values = data.matrix.take(columns)
        train, test = data.splits[fold]
        X_train, X_test = values[train], values[test]
        trained = data.training_samples(fold)
        for subset in subsets:
            at = np.searchsorted(columns, np.sort(subset)) if len(subset) else [0]
            model = clone(self.estimator) if len(subset) else _featureless_model(data.target)
            y = labels_for_model(model, trained.target)
            model.fit(X_train[:, at], y, **_weights_for_fit(model, trained))
            yield model, X_test[:, at]

    def score_fitted(self, model: Any, X: Any, samples: Samples) -> float:
        """Score a fitted model on the rows X, which are `samples`."""
        y = samples.target.labels
        # scikit-learn's checks would cost as much as the fit.
        if self.scoring == "accuracy" and is_classifier(model):
            return float(np.average(model.predict(X) == y, weights=samples.weights))
        if isinstance(samples.target, Survival) and not callable(self.scoring):
            risks = np.reshape(model.predict(X), (1, -1, 1))
            counted = np.ones((1, len(y)), bool)
            return concordance(np, risks, truths(samples.target)[None], counted).item()
        scorer = check_scoring(model, _without_warning_of_zero(self.scoring))
        return float(scorer(model, X, y, **_weights_for(scorer, samples)))

    def score_decisions(self, decisions: np.ndarray, samples: Samples) -> np.ndarray:
        """Score each candidate's decision values (candidates, rows, problems) for `samples`."""
        target = samples.target
        metric = find_metric(self.scoring, target)
        if isinstance(target, Classes) and self.scoring in _LOSSES_OF_PROBABILITIES:
            # Unlike scikit-learn's scorer, this is defined on rows that lack a class.
            options = {"labels": np.arange(len(target.classes)), "sample_weight": samples.weights}
            loss = _LOSSES_OF_PROBABILITIES[self.scoring]
            return -np.array(
                [loss(target.values, probabilities_of(D), **options) for D in decisions]
            )
        if (
            isinstance(target, Classes)
            and "roc_auc" in str(self.scoring)
            and not target.sizes.all()
        ):
            return np.full(len(decisions), np.nan)
        if metric is None or samples.weights is not None:
            model = _identity_model(target)
            return np.array([self.score_fitted(model, each, samples) for each in decisions])
        truth = np.broadcast_to(truths(target), decisions.shape[:2])
        return metric(np, decisions, truth, np.ones(truth.shape, bool))

    def fit_all_rows(
        self, matrix: Matrix, target: Target, orders: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the default model on each row of features in `orders`.

        Returns the weights (orders, problems, features) of the standardised features, and the
        intercepts (orders, problems).
        """
        data = Resampling.all_rows(matrix, Samples(target))
        weights = []
        offsets = []
        for _, models in self.default_models(data, [0] * len(orders), orders):
            list(models.fit_each(np.array([orders.shape[1]])))
            weights.append(to_host(models.weights))
            offsets.append(to_host(models.offsets))
        joined = np.concatenate(weights)
        return joined[:, :, 1:], joined[:, :, 0] + np.concatenate(offsets)

    def default_models(
        self, data: Resampling, folds: Sequence[int], orders: np.ndarray
    ) -> Iterator[tuple[slice, ScoringModels]]:
        """Yield runs of the designs (folds[d], orders[d]) with their unfitted models."""
        backend = backends.current()
        _warn_of_codes(data.matrix, orders)
        budget = min(memory.budget(self.memory_limit, backend), backend.BATCH_BYTES)
        for part in chunks(len(orders), bytes_per_design(data.target, orders.shape[1]), budget):
            designs = Designs(backend, data, folds[part], orders[part])
            models: ScoringModels
            if isinstance(data.target, Survival):
                models = CoxModels(designs)
            else:
                models = LinearModels(designs, is_balanced(self.scoring))
            yield part, models
            warn_unless_solved(models.solved)
            del designs, models  # or they would be held while the next batch is built

    def score_models(
        self,
        models: ScoringModels,
        data: Resampling,
        folds: Sequence[int],
        orders: np.ndarray,
        sizes: Any,
    ) -> np.ndarray:
        """Fit and score the models of some designs at ascending `sizes`: (designs, sizes)."""
        metric = find_metric(self.scoring, data.target)
        if metric is None:
            return self._call_scorer(models, data, folds, orders, sizes)
        backend = models.designs.backend
        truth = backend.to_device(truths(data.target)[models.designs.test_labels])
        is_test = backend.to_device(models.designs.is_test)
        by_size = [
            metric(backend.xp, models.decisions(), truth, is_test) for _ in models.fit_each(sizes)
        ]
        return backend.to_host(backend.xp.stack(by_size, axis=1))

    def _score_by_default_model(
        self, data: Resampling, folds: range, orders: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Return (folds × orders, sizes), for ascending `sizes`."""
        fold_of = np.repeat(folds, orders.shape[1]).tolist()
        orders = orders[:, :, : sizes[-1]].reshape(len(fold_of), -1)
        scores = np.empty((len(orders), len(sizes)))
        for part, models in self.default_models(data, fold_of, orders):
            scores[part] = self.score_models(models, data, fold_of[part], orders[part], sizes)
            del models
        return scores

    def _call_scorer(
        self,
        models: ScoringModels,
        data: Resampling,
        folds: Sequence[int],
        orders: np.ndarray,
        sizes: np.ndarray,
    ) -> np.ndarray:
        """Score each model by scikit-learn's scorer, with its features in the order of X."""
        test_samples, offsets = to_host(models.designs.test_samples), to_host(models.offsets)
        scores = np.empty((len(orders), len(sizes)))
        for place, size in enumerate(models.fit_each(sizes)):
            weights, known = to_host(models.weights), {}
            for design, fold in enumerate(folds):
                n_features = max(np.count_nonzero(orders[design, :size] != NO_FEATURE), 1)
                columns = 1 + np.argsort(orders[design, :n_features])
                key = fold, orders[design, columns - 1].tobytes()
                if key not in known:
                    intercepts = weights[design, :, 0] + offsets[design]
                    model = _as_fitted_model(data.target, weights[design][:, columns], intercepts)
                    test = data.splits[fold][1]
                    X = test_samples[design, : len(test)][:, columns]
                    known[key] = self.score_fitted(model, X, data.test_samples(fold))
                scores[design, place] = known[key]
        return scores


def _warn_of_codes(matrix: Matrix, features: np.ndarray) -> None:
    """Warn if a linear model is about to be fitted to the arbitrary codes of categories."""
    coded = [column for column in matrix.coded_columns(least_categories=3) if column in features]
    if coded:
        warn(
            f"The default scoring model is linear, and reads {matrix.describe(coded[0])} by its "
            "codes. Pass an estimator that suits categories, such as a tree."
        )


def _weights_for_fit(model: Any, samples: Samples) -> dict[str, np.ndarray]:
    """Hand the weights to a model, or to the last step of a pipeline and any other that can."""
    if samples.weights is None or not isinstance(model, Pipeline):
        return _weights_for(model.fit, samples)
    _weights_for(model[-1].fit, samples)
    steps = ((name, step) for name, step in model.steps if hasattr(step, "fit"))
    takers = (name for name, step in steps if has_fit_parameter(step, "sample_weight"))
    return {f"{name}__sample_weight": samples.weights for name in takers}


def _without_warning_of_zero(scoring: Any) -> Any:
    """Return a scorer that gives a class that is never predicted a precision of 0, silently.

    The baseline would otherwise always warn.
    """
    stem, _, average = scoring.partition("_") if isinstance(scoring, str) else ("", "", "")
    if stem not in _SCORES_OF_A_CLASS:
        return scoring
    options = {"average": average, "pos_label": None} if average else {}
    return make_scorer(_SCORES_OF_A_CLASS[stem], zero_division=0, **options)


def _weights_for(function: Callable[..., Any], samples: Samples) -> dict[str, np.ndarray]:
    """Return the keyword argument that hands the samples' weights to `function`, if any."""
    if samples.weights is None:
        return {}
    parameters = inspect.signature(function).parameters.values()
    if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
        name = getattr(function, "__qualname__", function)
        raise ValueError(f"{name} takes no sample_weight, so it would ignore the weights.")
    return {"sample_weight": samples.weights}


def _featureless_model(target: Target) -> Any:
    """Return an unfitted estimator that gives every sample the same answer."""
    if isinstance(target, Classes):
        return _FeaturelessClassifier()
    return _EqualRisks() if isinstance(target, Survival) else DummyRegressor()


def _as_fitted_model(target: Target, coef: np.ndarray, intercepts: np.ndarray) -> Any:
    """Return the scikit-learn estimator that has this optimum, as if it had been fitted.

    For survival, what it predicts is the risk.
    """
    if isinstance(target, Classes):
        model = _RoundedSVC()
        present = np.flatnonzero(intercepts > -np.inf)
        model.classes_ = target.names if len(coef) == 1 else target.names[present]
        problems = present[-1:] if len(model.classes_) == 2 else present
        model.coef_, model.intercept_ = coef[problems], intercepts[problems]
    else:
        model = Ridge()
        model.coef_, model.intercept_ = coef[0], intercepts[0]
    model.n_features_in_ = coef.shape[1]
    return model


def _identity_model(target: Target) -> Any:
    """Return a fitted estimator whose decision values (rows, problems) are the X it is given."""
    if isinstance(target, Classes):
        return _IdentityClassifier(target.names)
    return _as_fitted_model(target, np.ones((1, 1)), np.zeros(1))


class _IdentityClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes_: np.ndarray) -> None:
        self.classes_ = classes_

    def fit(self, X: np.ndarray, y: np.ndarray) -> "_IdentityClassifier":
        """Do nothing. A scorer only insists that the method exists."""
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return (X[:, 0] if X.shape[1] == 1 else X).round(DECIMALS)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[predicted_classes(X[None])[0]]

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return probabilities_of(X)


class _RoundedSVC(LinearSVC):
    """Keeps equal rows tied for a scorer, though BLAS may round their products differently."""

    def decision_function(self, X: Any) -> np.ndarray:
        return super().decision_function(X).round(DECIMALS)


class _FeaturelessClassifier(DummyClassifier):
    """Stands in for an estimator that was left with no features, whatever the scorer calls."""

    def decision_function(self, X: Any) -> np.ndarray:
        shares = self.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


class _EqualRisks(DummyRegressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return super().fit(X, np.zeros(len(y)))
