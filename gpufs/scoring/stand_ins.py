"""scikit-learn estimators for a scorer to call, in place of models that were fitted otherwise."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from gpufs.inputs.target import Classes, Survival, Target
from gpufs.scoring.metrics import DECIMALS, predicted_classes, probabilities_of


def featureless(target: Target) -> Any:
    """Return an unfitted estimator that gives every sample the same answer."""
    if isinstance(target, Classes):
        return _Featureless()
    return _EqualRisks() if isinstance(target, Survival) else DummyRegressor()


def as_fitted(target: Target, coef: np.ndarray, intercepts: np.ndarray) -> Any:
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


def passing_on(target: Target) -> Any:
    """Return a fitted estimator whose X is its own decision values (rows, problems)."""
    if isinstance(target, Classes):
        return _PassingClassifier(target.names)
    return as_fitted(target, np.ones((1, 1)), np.zeros(1))


class _PassingClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, classes_: np.ndarray) -> None:
        self.classes_ = classes_

    def fit(self, X: np.ndarray, y: np.ndarray) -> "_PassingClassifier":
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


class _Featureless(DummyClassifier):
    """Stands in for an estimator that was left with no features, whatever the scorer calls."""

    def decision_function(self, X: Any) -> np.ndarray:
        shares = self.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


class _EqualRisks(DummyRegressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return super().fit(X, np.zeros(len(y)))
