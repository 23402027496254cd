"""Seeded synthetic inputs."""

import numpy as np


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
