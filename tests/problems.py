"""Seeded synthetic inputs."""

import numpy as np
from scipy import sparse


def study(seed, n_samples=60, n_features=40, n_classes=3):
    """Correlated features, of which every fourth depends on the class."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_samples) % n_classes)
    X = rng.normal(size=(n_samples, n_features)) + 0.5 * rng.normal(size=(n_samples, 1))
    X[:, ::4] += rng.normal(size=(n_classes, n_features))[y, ::4]
    return X, y


def messy(seed, n_samples=60, n_features=40):
    """A study with counts, rare events, gaps, a copy, a constant and an empty column."""
    X, y = study(seed, n_samples, n_features)
    rng = np.random.default_rng(seed)
    X[:, 1:4] = rng.poisson([0.3, 1, 5], (n_samples, 3))
    X[:, 5] = np.where(rng.random(n_samples) < 0.8, 0, X[:, 5])
    X[:, 6:10][rng.random((n_samples, 4)) < 0.2] = np.nan
    X[:, 10], X[:, 11], X[:, 13] = 2 * X[:, 0], 7.0, np.nan
    return X, y


def cells(seed, n_samples=520, n_features=40, with_gaps=True):
    """Sparse rows with all that is awkward, stored with unsorted indices and explicit zeros."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_samples) % 3)
    rates = rng.choice([0.02, 0.05, 0.12], (3, n_features))[y]
    X = rng.lognormal(size=rates.shape) * (rng.random(rates.shape) < rates)
    X[:, 0:3] = rng.poisson(rates[:, 0:3] * [1, 3, 9])
    X[:, 3:6] *= rng.choice([-1, 1], (n_samples, 3))
    X[:, 6] *= -1
    X[:, 7] = 1e6 + y + rng.normal(size=n_samples)  # it has no zeros, but for the empty rows
    X[:, 8] = 0
    X[:, 9] = -3 * X[:, 15]
    X[:, 10] = X[:, 0] ** 2  # it bins like its source, losing nothing
    X[:, 11:14] = 0
    X[3:5, 11:14] = [1, 5, 2], [1, 5, 2.5]  # rare events
    X[:, 14] *= 1e200
    if with_gaps:
        X[:, 16:19][rng.random((n_samples, 3)) < 0.03] = np.nan
    if seed % 2:
        X[::50] = 0

    rows, columns = np.nonzero((X != 0) | (rng.random(X.shape) < 0.01))
    order = np.lexsort((rng.random(len(rows)), rows))
    starts = np.searchsorted(rows, np.arange(n_samples + 1))
    return sparse.csr_array((X[rows, columns][order], columns[order], starts), X.shape), y


def convex(seed, size):
    """A positive definite Q, and s."""
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(2 * size, size))
    return factor.T @ factor / size, rng.random(size)


def survival(seed, n_samples=80, n_features=30):
    """The first three features raise the hazard. Times are whole, so that some are tied."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_samples, n_features))
    time = rng.exponential(20 * np.exp(-X[:, :3].sum(axis=1)))
    censored_at = rng.exponential(40, n_samples)
    fields = [time < censored_at, np.minimum(time, censored_at).round()]
    return X, np.rec.fromarrays(fields, names="event,time")


def patients(seed, sizes=(4,) * 20, n_features=20):
    """Patients with several similar samples each, and two classes that X says nothing of."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(sizes), n_features))[groups]
    X += 0.3 * rng.normal(size=X.shape)
    return X, rng.permutation(np.arange(len(sizes)) % 2)[groups], groups
