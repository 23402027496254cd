"""The recipe of SignatureCV, one fit at a time, from scikit-learn and scikit-survival."""

import numpy as np
from scipy import optimize, special
from sklearn.base import clone
from sklearn.feature_selection import f_classif
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight


def kind_of(y):
    return "survival" if y.dtype.names else "measurement" if y.dtype.kind == "f" else "classes"


def correlation_ratios(Z, y):
    if kind_of(y) == "classes":
        n_classes = len(set(y))
        between = f_classif(Z, y)[0] * (n_classes - 1)
        return np.sqrt(between / (between + len(y) - n_classes))
    if kind_of(y) == "survival":
        from sksurv.nonparametric import nelson_aalen_estimator

        times, hazard = nelson_aalen_estimator(y["event"], y["time"])
        y = y["event"] - hazard[np.searchsorted(times, y["time"])]
    return np.abs([np.corrcoef(column, y)[0, 1] for column in Z.T])


def decisions(X, y, X_test, penalty, class_weight):
    """Fit the ridge, and return the test rows' values (rows, classes or 1)."""
    scaler = StandardScaler().fit(X)
    Z, Z_test = (np.nan_to_num(scaler.transform(each)) for each in (X, X_test))
    g = correlation_ratios(Z, y)
    g /= np.sqrt(np.mean(g**2))
    if kind_of(y) == "survival":
        from sksurv.linear_model import CoxPHSurvivalAnalysis

        model = CoxPHSurvivalAnalysis(penalty * len(y), tol=1e-13).fit(Z * g, y)
        return model.predict(Z_test * g)[:, None]
    if kind_of(y) == "measurement":
        return Ridge(penalty * len(y)).fit(Z * g, y).predict(Z_test * g)[:, None]
    weights = compute_sample_weight(class_weight, y)
    indicators = y[:, None] == np.unique(y)
    model = Ridge(penalty * len(y)).fit(Z * g, 1.0 * indicators, weights / weights.mean())
    return model.predict(Z_test * g)


def loss_and_slope(D, y, class_weight):
    if kind_of(y) == "measurement":
        return np.mean((D[:, 0] - y) ** 2), 1.0
    if kind_of(y) == "survival":
        events = np.flatnonzero(y["event"])
        terms = [special.logsumexp(D[y["time"] >= y["time"][i]]) - D[i, 0] for i in events]
        return np.sum(terms) / len(y), 1.0
    smoothing = 1 / (len(y) + 2)
    labels = (1 - smoothing) * (y[:, None] == np.unique(y)) + smoothing / D.shape[1]
    weights = compute_sample_weight(class_weight, y)

    def loss(slope):
        losses = -(labels * special.log_softmax(slope * D, axis=1)).sum(axis=1)
        return np.average(losses, weights=weights)

    found = optimize.minimize_scalar(loss, bounds=(0, 2000), options={"xatol": 1e-10})
    return found.fun, found.x


def fit(selector, X, y, splits, sizes, penalties, X_test, class_weight=None, confounders=None):
    """Return each (size, penalty)'s loss, the best of them, its features, and its decisions."""

    def best(rows, size):
        known = {} if confounders is None else {"confounders": confounders[rows]}
        fitted = (
            clone(selector).set_params(n_features_to_select=size).fit(X[rows], y[rows], **known)
        )
        return fitted.order_[:size]

    losses, slopes = {}, {}
    for size in sizes:
        chosen = [best(train, size) for train, _ in splits]
        for penalty in penalties:
            D = np.empty((len(y), len(set(y)) if kind_of(y) == "classes" else 1))
            for (train, test), features in zip(splits, chosen, strict=True):
                of_fold = X[:, features]
                D[test] = decisions(of_fold[train], y[train], of_fold[test], penalty, class_weight)
            losses[size, penalty], slopes[size, penalty] = loss_and_slope(D, y, class_weight)
    size, penalty = min(losses, key=losses.get)
    features = best(np.arange(len(y)), size)
    D = decisions(X[:, features], y, X_test[:, features], penalty, class_weight)
    return losses, (size, penalty), features, slopes[size, penalty] * D
