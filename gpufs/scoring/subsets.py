"""Scoring subsets of features on a fold's test rows, by a model fitted on its training rows."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.arrays import chunks
from gpufs._utils.warnings import warn
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.linear import LinearModels, bytes_per_design
from gpufs.scoring.metrics import DECIMALS, find_metric


@dataclass(frozen=True)
class SubsetScorer:
    """The user's `estimator` and `scoring`.

    Without an estimator it uses the batched model of `gpufs.scoring.linear`, whose classes may be
    balanced and whose batches fit within `memory_limit`.
    """

    estimator: Any
    scoring: Any
    memory_limit: Any = None
    balance_classes: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one name or callable; got {self.scoring!r}.")
        check_scoring(LinearSVC() if self.estimator is None else self.estimator, self.scoring)

    def score_orders(
        self, data: Resampling, folds: range, orders: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Score the leading features of `orders` (folds, orders, depth): (folds, orders, sizes)."""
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

    def score_subsets(
        self, data: Resampling, fold: int, subsets: Iterable[np.ndarray]
    ) -> np.ndarray:
        """Score each subset by the user's estimator. Equal ones, in any order, are fitted once."""
        keys = [tuple(np.sort(subset).tolist()) for subset in subsets]
        columns = np.array(sorted(set().union(*keys)) or [0])
        values = data.matrix.take(columns)
        train, test = data.splits[fold]
        X_train, X_test = values[train], values[test]
        trained, tested = data.samples.take(train), data.samples.take(test)

        def score(subset: tuple[int, ...]) -> float:
            at = np.searchsorted(columns, subset or columns[:1])
            model = clone(self.estimator) if subset else _Featureless()
            model.fit(X_train[:, at], trained.target.labels, **_weights_for_fit(model, trained))
            return self.score_fitted(model, X_test[:, at], tested)

        scores = {key: score(key) for key in dict.fromkeys(keys)}
        return np.array([scores[key] for key in keys])

    def score_fitted(self, model: Any, X: Any, samples: Samples) -> float:
        """Score a fitted model on the rows X, which are `samples`."""
        y = samples.target.labels
        # scikit-learn's checks would cost as much as the fit.
        if self.scoring == "accuracy" and is_classifier(model):
            return float(np.average(model.predict(X) == y, weights=samples.weights))
        scorer = check_scoring(model, self.scoring)
        return float(scorer(model, X, y, **_weights_for(scorer, samples)))

    def _score_by_default_model(
        self, data: Resampling, folds: range, orders: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Return (folds × orders, sizes), for ascending `sizes`."""
        backend, metric = backends.current(), find_metric(self.scoring, data.target)
        fold_of = np.repeat(folds, orders.shape[1])
        designs = orders[:, :, : sizes[-1]].reshape(len(fold_of), -1)
        _warn_of_codes(data.matrix, designs)
        budget = min(memory.budget(self.memory_limit, backend), backend.BATCH_BYTES)
        scores = np.empty((len(designs), len(sizes)))
        for part in chunks(len(designs), bytes_per_design(data.target, designs.shape[1]), budget):
            splits = [data.splits[fold] for fold in fold_of[part]]
            models = LinearModels(
                backend, data.matrix, data.target, splits, designs[part], self.balance_classes
            )
            if metric is None:
                scores[part] = self._call_scorer(models, data, fold_of[part], designs[part], sizes)
            else:
                by_size = [
                    metric(backend.xp, models.decisions(), models.test_targets, models.is_test)
                    for _ in models.fit_each(sizes)
                ]
                scores[part] = backend.to_host(backend.xp.stack(by_size, axis=1))
            if not models.solved.all():
                warn(
                    "The scoring model did not reach its optimum in every fit.", ConvergenceWarning
                )
            del models  # or it would be held while the next batch is built
        return scores

    def _call_scorer(
        self,
        models: LinearModels,
        data: Resampling,
        fold_of: np.ndarray,
        designs: np.ndarray,
        sizes: np.ndarray,
    ) -> np.ndarray:
        """Show each model to the user's scorer, with its features in the order that X has them."""
        to_host = models.backend.to_host
        test_samples, offsets = to_host(models.test_samples), to_host(models.offsets)
        scores = np.empty((len(designs), len(sizes)))
        for place, size in enumerate(models.fit_each(sizes)):
            weights, known = to_host(models.weights), {}
            for design, fold in enumerate(fold_of):
                columns = 1 + np.argsort(designs[design, :size])
                key = fold, designs[design, columns - 1].tobytes()
                if key not in known:
                    intercepts = weights[design, :, 0] + offsets[design]
                    model = _as_fitted(data.target, weights[design][:, columns], intercepts)
                    test = data.splits[fold][1]
                    X = test_samples[design, : len(test)][:, columns]
                    known[key] = self.score_fitted(model, X, data.samples.take(test))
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


def _weights_for(function: Callable[..., Any], samples: Samples) -> dict[str, np.ndarray]:
    """Return the keyword argument that hands the samples' weights to `function`, if any."""
    if samples.weights is None:
        return {}
    parameters = inspect.signature(function).parameters.values()
    if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
        name = getattr(function, "__qualname__", function)
        raise ValueError(f"{name} takes no sample_weight, so it would ignore the weights.")
    return {"sample_weight": samples.weights}


def _as_fitted(target: Target, coef: np.ndarray, intercepts: np.ndarray) -> Any:
    """Return the scikit-learn estimator that has this optimum, as if it had been fitted."""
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


class _RoundedSVC(LinearSVC):
    """Keeps equal rows tied for a scorer, though BLAS may round their products differently."""

    def decision_function(self, X: Any) -> np.ndarray:
        return super().decision_function(X).round(DECIMALS)


class _Featureless(DummyClassifier):
    """Stands in for an estimator that was left with no features, whatever the scorer calls."""

    def decision_function(self, X: Any) -> np.ndarray:
        shares = self.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares
