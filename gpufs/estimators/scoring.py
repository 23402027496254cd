"""Scoring subsets of features on a fold's test rows, by a model fitted on its training rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import check_scoring
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from gpufs.folds import Resampling

_SVM = LinearSVC(dual=False, tol=1e-2, max_iter=20_000)


@dataclass(frozen=True)
class Judge:
    """The user's `estimator` and `scoring`.

    Without an estimator it follows the QPFS papers: standardise, then LIBLINEAR's L2-loss SVM in
    the primal, at LIBLINEAR's own tolerance. A continuous target gets ridge regression.
    """

    estimator: Any
    scoring: Any

    def __post_init__(self) -> None:
        if isinstance(self.scoring, list | tuple | set | dict):
            raise ValueError(f"scoring must be one name or callable; got {self.scoring!r}.")
        check_scoring(_SVM if self.estimator is None else self.estimator, self.scoring)

    def score(self, data: Resampling, fold: int, subsets: Iterable[np.ndarray]) -> np.ndarray:
        """Score each subset of columns. Equal subsets, in any order, are fitted once."""
        keys = [tuple(np.sort(subset).tolist()) for subset in subsets]
        columns = np.array(sorted(set().union(*keys)) or [0])
        values, y, (train, test) = data.matrix.take(columns), data.target.labels, data.splits[fold]
        X_train, X_test, model = values[train], values[test], self.estimator
        if model is None:
            X_train, X_test = _standardize(X_train, X_test)
            model = Ridge() if data.target.classes is None else _SVM

        def score(subset: tuple[int, ...]) -> float:
            at = np.searchsorted(columns, subset or columns[:1])
            fitted = (clone(model) if subset else _Featureless()).fit(X_train[:, at], y[train])
            return self.score_fitted(fitted, X_test[:, at], y[test])

        with config_context(skip_parameter_validation=self.estimator is None):
            scores = {key: score(key) for key in dict.fromkeys(keys)}
        return np.array([scores[key] for key in keys])

    def score_fitted(self, model: Any, X: Any, y: np.ndarray) -> float:
        # scikit-learn's checks would cost as much as the fit.
        if self.scoring == "accuracy" and is_classifier(model):
            return float(np.mean(model.predict(X) == y))
        return float(check_scoring(model, self.scoring)(model, X, y))


class _Featureless(DummyClassifier):
    """Stands in for an estimator that was left with no features, whatever the scorer calls."""

    def decision_function(self, X: Any) -> np.ndarray:
        shares = self.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


def _standardize(X_train: Any, X_test: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column is treated alone, so once serves every subset. NaN takes the training mean."""
    parts = [X.toarray() if sparse.issparse(X) else X for X in (X_train, X_test)]
    X_train, X_test = (X.astype(np.float64) for X in parts)
    X_train[:, np.isnan(X_train).all(axis=0)] = 0
    scaler = StandardScaler().set_output(transform="default").fit(X_train)
    return np.nan_to_num(scaler.transform(X_train)), np.nan_to_num(scaler.transform(X_test))
