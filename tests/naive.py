"""Slow, plain twins of gpufs's routines, from the definitions and other libraries."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import lars_path_gram
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import normalize


def levels(column, binning="std", n_bins=3, n_std=1.0):
    present = ~np.isnan(column)
    x = column[present]
    if binning == "discrete" or len(set(x)) <= n_bins:
        cut = np.unique(x, return_inverse=True)[1]
    elif binning == "std":
        cut = 1 - (x < x.mean() - n_std * x.std()) + (x > x.mean() + n_std * x.std())
    elif binning == "uniform":
        cut = pd.cut(x, n_bins, labels=False)
    else:
        cut = (x[:, None] > np.quantile(x, np.arange(1, n_bins) / n_bins)).sum(axis=1)
    if len(set(cut)) == 1 < len(set(x)):
        cut = (x > x.mean()).astype(int)
    result = np.full(len(column), np.bincount(cut, minlength=1).argmax())
    result[present] = cut
    return result


def discretize(X, **binning):
    return np.column_stack([levels(column, **binning) for column in np.asarray(X, float).T])


def information(D, y):
    return np.array([mutual_info_score(column, y) for column in D.T])


def information_matrix(D):
    """Σ p·ln(p / (p_row·p_column)) over every pair's table, in float64."""
    indicators = [(level == D).astype(float) for level in np.unique(D)]
    Q = np.zeros((D.shape[1], D.shape[1]))
    for a in indicators:
        for b in indicators:
            joint, independent = a.T @ b / len(D), np.outer(a.mean(axis=0), b.mean(axis=0))
            seen = joint > 0
            Q[seen] += joint[seen] * np.log(joint[seen] / independent[seen])
    return Q


def alike_to(X, **binning):
    """The first column whose levels split the rows as each column's do, or −1."""
    first_with, found = {}, []
    for index, column in enumerate(discretize(X, **binning).T):
        first = first_with.setdefault(pd.factorize(column)[0].tobytes(), index)
        found.append(first if first < index and np.ptp(column) else -1)
    return np.array(found)


def copy_of(X, **binning):
    """The first column that bins like each column and carries the same information, or −1."""
    X = np.asarray(X, float)
    D, leaders = discretize(X, **binning), alike_to(X, **binning)

    def is_lossless(j):
        return pd.Series(X[:, j]).groupby(D[:, j]).nunique().max() == 1

    def are_copies(i, j):
        if is_lossless(i) and is_lossless(j):
            return (np.isnan(X[:, i]) == np.isnan(X[:, j])).all()
        pair = np.where(np.isnan(X[:, [i, j]]), np.nanmean(X[:, [i, j]], axis=0), X[:, [i, j]])
        return 1 - abs(np.corrcoef(pair.T)[0, 1]) < 1e-13

    found = np.full(X.shape[1], -1)
    for j in np.flatnonzero(leaders >= 0):
        earlier = [leaders[j], *np.flatnonzero(leaders[:j] == leaders[j])]
        found[j] = next((i for i in earlier if are_copies(i, j)), -1)
    return found


def mrmr_order(Q, s, candidates, n_picks, criterion):
    """The candidates in mRMR's order. Equal scores go by relevance, and then by index."""
    picks, score = [], s
    while True:
        others = [j for j in candidates if j not in picks]
        others.sort(key=lambda j: (-round(score[j], 9), -round(s[j], 9), j))
        if len(picks) == n_picks:
            return picks + others
        picks.append(others[0])
        mean = Q[picks].mean(axis=0)
        score = s - mean if criterion == "difference" else s / np.maximum(mean, 1e-12)


def correlations(X, y, continuous=False):
    X = pd.DataFrame(X).pipe(lambda frame: frame.fillna(frame.mean())).to_numpy()
    outcomes = [(y, 1.0)] if continuous else [(y == k, np.mean(y == k)) for k in np.unique(y)]
    s = sum(share * np.abs([np.corrcoef(x, t)[0, 1] for x in X.T]) for t, share in outcomes)
    return np.abs(np.corrcoef(X.T)), s


def objective(Q, s, theta, weights):
    return (1 - theta) * weights @ Q @ weights / 2 - theta * s @ weights


def violation(Q, s, theta, weights):
    gradient = (1 - theta) * Q @ weights - theta * s
    return gradient[weights > 0].max() - gradient.min()


def solve(Q, s, theta):
    clarabel = pytest.importorskip("clarabel")
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-14
    constraints = sparse.csc_array(np.vstack([np.ones(len(s)), -np.eye(len(s))]))
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(len(s))]
    P, bounds = sparse.csc_array(np.triu((1 - theta) * Q)), np.eye(len(s) + 1)[0]
    return np.array(
        clarabel.DefaultSolver(P, -theta * s, constraints, bounds, cones, settings).solve().x
    )


def residuals(A, confounders):
    design = np.column_stack([np.ones(len(A)), confounders])
    return A - design @ np.linalg.lstsq(design, A, rcond=None)[0]


def signed_correlations(X, y, continuous=False, confounders=None):
    """Q and s of signed correlation, with zeros for the features that take no part."""
    X = pd.DataFrame(X).pipe(lambda frame: frame.fillna(frame.mean()).fillna(0)).to_numpy(float)
    Z = np.clip(X, X.mean(axis=0) - 2 * X.std(axis=0), X.mean(axis=0) + 2 * X.std(axis=0))
    Z = np.where(np.ptp(X, axis=0) > 0, Z - Z.mean(axis=0), 0)
    if continuous:
        Y = (y - y.mean())[:, None] / np.linalg.norm(y - y.mean())
    else:
        Y = np.column_stack([((y == k) - np.mean(y == k)) / np.sum(y == k) ** 0.5 for k in set(y)])
    if confounders is not None:
        Z, Y = residuals(Z, confounders), residuals(Y, confounders)
    Z = normalize(Z * (np.linalg.norm(Z, axis=0) > 1e-9), axis=0)
    B = Y.T @ Z
    s = np.linalg.norm(B, axis=0)
    s[s < 1e-12] = 0
    directions = normalize(B * (s > 0), axis=0)
    return (Z.T @ Z) * (directions.T @ directions), s


def order_of_entry(Q, s):
    """The features in the order in which they first have weight, and the weights on the way."""
    *_, path = lars_path_gram(s, Q, n_samples=1, method="lasso", positive=True, max_iter=5000)
    return list(dict.fromkeys(np.nonzero(path.T[:-1] > 1e-12)[1].tolist())), path.T


def conditional_picks(D, y, n_picks, method, keep=()):
    """The picks and scores of JMI or CMIM, by praznik's definitions. Ties go by relevance."""
    s = information(D, y)
    picks, scores, score = [], [], s
    while len(picks) < n_picks:
        others = [j for j in range(D.shape[1]) if j not in picks]
        best = min(others, key=lambda j: (-round(score[j], 9), -round(s[j], 9), j))
        pick = keep[len(picks)] if len(picks) < len(keep) else best
        scores.append(score[pick])
        joint = information(D + (D.max() + 1) * D[:, [pick]], y)
        if method == "CMIM":
            score = np.minimum(score, joint - s[pick])
        else:
            score = score + joint if picks else joint
        picks.append(pick)
    return picks, scores


def martingale_residuals(y):
    def hazard(until):
        times = y["time"][y["event"] & (y["time"] <= until)]
        return sum(1 / np.sum(y["time"] >= time) for time in times)

    return y["event"] - np.array([hazard(time) for time in y["time"]])
