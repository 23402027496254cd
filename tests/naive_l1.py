"""The L1 discriminant and its certificate, straight from their definitions."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def standardized(X):
    X = np.asarray(X, float)
    return (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)


def solve(X, signs, C, loss="hinge", fit_intercept=True):
    """Return the objective, w and b of the paper's equation 13 or 16. C may be one for each row."""
    n, p = X.shape
    A, C = sparse.csr_array(signs[:, None] * X), np.broadcast_to(C, n)
    rows = sparse.hstack([A, -A, sparse.eye(n), -sparse.eye(n), signs[:, None]])
    cost = np.r_[np.ones(2 * p), C, C * (loss == "absolute"), 0]
    bounds = [(0, None)] * (2 * p + 2 * n) + [(None, None) if fit_intercept else (0, 0)]
    result = linprog(cost, A_eq=rows, b_eq=np.ones(n), bounds=bounds)
    assert result.success
    return result.fun, result.x[:p] - result.x[p : 2 * p], result.x[-1]


def objective(X, signs, C, w, b, loss="hinge"):
    shortfall = 1 - signs * (X @ w + b)
    return np.abs(w).sum() + np.sum(
        C * (abs(shortfall) if loss == "absolute" else shortfall.clip(0))
    )


def gap(X, signs, C, w, b, dual, loss="hinge", fit_intercept=True):
    """Check that `dual` is feasible, and return the relative gap that it proves."""
    rounding = 1e-12 * max(1, np.abs(dual).sum())
    assert np.abs(X.T @ (signs * dual)).max() <= 1 + rounding * np.abs(X).max()
    assert not fit_intercept or abs(signs @ dual) <= rounding
    assert np.all(dual <= C * (1 + 1e-12))
    assert np.all(dual >= -C * (1 + 1e-12) * (loss == "absolute"))
    return 1 - dual.sum() / objective(X, signs, C, w, b, loss)


def gaps(X, y, path, **model):
    """Recompute the gaps of a two-class path of one fold."""
    signs = np.where(y == path.classes[1], 1.0, -1.0)
    solutions = path.Cs, path.coef.toarray()[0, 0], path.intercept[0, 0], path.dual[0, 0]
    return np.array([gap(X, signs, *each, **model) for each in zip(*solutions, strict=True)])
