"""The selectors whose quality is compared. Each returns its best features, best first."""

import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import f_classif, f_regression
from sklearn.preprocessing import StandardScaler, scale
from sklearn.svm import LinearSVC, LinearSVR

import gpufs
from benchmarks.studies import CLASSES, MEASUREMENT, SURVIVAL, kind_of

DEPTH = 50  # features asked of each method
_N_TREES = 500
_HALVE_ABOVE = 100  # features left in recursive elimination


@dataclass(frozen=True)
class Method:
    title: str
    select: Callable[[np.ndarray, np.ndarray], np.ndarray]
    targets: tuple[str, ...] = (CLASSES, MEASUREMENT, SURVIVAL)
    package: str | None = None  # that it needs, beyond gpufs's own
    slow_above: float = np.inf  # entries of X


def _best_first(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-np.nan_to_num(scores), kind="stable")


def by_entry(path: np.ndarray) -> np.ndarray:
    """Return the features that enter a path (features, steps): the earlier, then larger, first."""
    entered = np.flatnonzero(path.any(axis=1))
    step = (path[entered] != 0).argmax(axis=1)
    return entered[np.lexsort((-np.abs(path[entered, step]), step))]


def _fitted_order(selector: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return clone(selector).fit(X, y).order_


def f_test(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    test = f_classif if kind_of(y) == CLASSES else f_regression
    with warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
        warnings.filterwarnings("ignore", "(?s)Features .* are constant")
        return _best_first(test(X, y)[0])


def forest(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Rank by the mean decrease in impurity. A regression split sees √p features, as others do."""
    model = RandomForestClassifier if kind_of(y) == CLASSES else RandomForestRegressor
    fitted = model(_N_TREES, max_features="sqrt", random_state=0).fit(X, y)
    return _best_first(fitted.feature_importances_)


def svm_rfe(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Drop the features of least squared weight: half at a time down to 100, and then a tenth."""
    Z = StandardScaler().fit_transform(X)
    options = {"tol": 1e-2, "max_iter": 20_000, "random_state": 0}
    if kind_of(y) == CLASSES:
        model = LinearSVC(**options)
    else:
        model = LinearSVR(loss="squared_epsilon_insensitive", **options)
        y = scale(y)
    order = np.arange(X.shape[1])
    n_left = len(order)
    while n_left > 1:
        left = order[:n_left]
        weights = np.atleast_2d(model.fit(Z[:, left], y).coef_)
        order[:n_left] = left[_best_first((weights**2).sum(axis=0))]
        n_left = max(n_left // 2, _HALVE_ABOVE) if n_left > _HALVE_ABOVE else n_left * 9 // 10
    return order


def hsic_lasso(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Rank by entry into pyHSICLasso's path, with its defaults. It can end short of `DEPTH`."""
    from pyHSICLasso import HSICLasso

    model = HSICLasso()
    model.input(X, y)
    run = model.classification if kind_of(y) == CLASSES else model.regression
    # Its handler of a singular matrix names numpy.linalg.linalg, which NumPy 2.4 lacks.
    with (
        patch.object(np.linalg, "linalg", np.linalg, create=True),
        redirect_stdout(io.StringIO()),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),
    ):
        run(DEPTH, n_jobs=1)
    return by_entry(model.path)


def cox_scores(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each column's score statistic in a Cox model of its own, with Breslow's ties."""
    events, times = (y[field] for field in y.dtype.names or ())
    X = X - X.mean(axis=0)
    at_risk = times >= times[events, None]  # (events, samples)
    shares = at_risk / at_risk.sum(axis=1, keepdims=True)
    means = shares @ X
    score = (X[events] - means).sum(axis=0)
    variance = shares.sum(axis=0) @ X**2 - (means**2).sum(axis=0)
    return np.divide(score**2, variance, out=np.zeros(len(score)), where=variance > 0)


def coxnet(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Rank by entry into scikit-survival's elastic-net path, with its defaults."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    return by_entry(CoxnetSurvivalAnalysis().fit(StandardScaler().fit_transform(X), y).coef_)


def _ours(title: str, selector: Any, **known: Any) -> Method:
    return Method(title, partial(_fitted_order, selector), **known)


_SIGNED = "signed_correlation"
_L1: dict[str, Any] = {"n_features_to_select": DEPTH, "standardize": True}
_NOT_SURVIVAL = (CLASSES, MEASUREMENT)
METHODS = {
    "qpfs": _ours("QPFS", gpufs.QPFS(DEPTH)),
    "qpfs-signed": _ours("QPFS, signed", gpufs.QPFS(DEPTH, measure=_SIGNED)),
    "mrmr": _ours("mRMR", gpufs.MRMR(DEPTH)),
    "mrmr-signed": _ours("mRMR, signed", gpufs.MRMR(DEPTH, measure=_SIGNED)),
    "jmi": _ours("JMI", gpufs.JMI(DEPTH)),
    "cmim": _ours("CMIM", gpufs.CMIM(DEPTH)),
    "l1": _ours("L1", gpufs.L1SVC(**_L1), targets=(CLASSES,)),
    "l1-class": _ours("L1, by class", gpufs.L1SVC(rank_by="class", **_L1), targets=(CLASSES,)),
    "f-test": Method("F-test", f_test, _NOT_SURVIVAL),
    "forest": Method("Random forest", forest, _NOT_SURVIVAL),
    "svm-rfe": Method("SVM-RFE", svm_rfe, _NOT_SURVIVAL),
    "hsic": Method("HSIC Lasso", hsic_lasso, _NOT_SURVIVAL, "pyHSICLasso", slow_above=300_000),
    "cox-score": Method("Cox score", lambda X, y: _best_first(cox_scores(X, y)), (SURVIVAL,)),
    "coxnet": Method("Coxnet", coxnet, (SURVIVAL,), "sksurv"),
}
