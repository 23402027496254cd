"""What the QPFS solver does over all the features: gradient, certificate and working sets."""

import numpy as np


def marked_first(marks: np.ndarray) -> np.ndarray:
    if marks.size == marks.shape[-1]:  # one row needs no padding
        return np.flatnonzero(marks).reshape(*marks.shape[:-1], -1)
    rows = marks.reshape(-1, marks.shape[-1])
    marked = [np.flatnonzero(row) for row in rows]
    width = max(map(len, marked))
    columns = np.empty((len(rows), width), np.intp)
    for row, own, listed in zip(rows, marked, columns, strict=True):
        listed[: len(own)] = own
        listed[len(own) :] = np.flatnonzero(~row[:width])[: width - len(own)]
    return columns.reshape(*marks.shape[:-1], width)


def add_weighted_rows(
    total: np.ndarray, weights: np.ndarray, features: np.ndarray, rows: np.ndarray
) -> None:
    for fold, problem in np.ndindex(total.shape[:2]):
        its_weights = weights[fold, problem, features[fold]]
        used = np.flatnonzero((its_weights != 0) & (features[fold] >= 0))
        if len(used):
            # einsum, unlike BLAS, treats every column alike, so equal columns stay exactly tied.
            total[fold, problem] += np.einsum("k,kj", its_weights[used], rows[fold, used])


def certify(
    gradient: np.ndarray,
    weights: np.ndarray,
    relevance: np.ndarray,
    barrier: np.ndarray,
    thetas: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    reward = thetas[:, :, None] * relevance[:, None]
    gradient *= 1 - thetas[:, :, None]
    gradient -= reward
    objective = (weights * (gradient - reward)).sum(axis=2) / 2
    greatest = np.where(weights > 0, gradient, -np.inf).max(axis=2)
    gradient += barrier[:, None]
    return objective, greatest - gradient.min(axis=2)


def working_sets(
    gradient: np.ndarray, weights: np.ndarray, wanted: np.ndarray, least_added: int
) -> np.ndarray:
    marks = np.zeros(weights.shape, bool)
    for fold, problem in np.argwhere(wanted):
        support = weights[fold, problem] > 0
        outside = np.where(support, np.inf, gradient[fold, problem])
        n_added = min(max(support.sum(), least_added), len(outside))
        limit = np.partition(outside, n_added - 1)[n_added - 1]
        below = outside < limit
        marks[fold, problem] = support | below
        if limit < np.inf:
            marks[fold, problem, np.flatnonzero(outside == limit)[: n_added - below.sum()]] = True
    return marks
