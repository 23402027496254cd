"""The span of some confounders, and whether they give the target away, even if not linearly."""

import numpy as np
from scipy.stats import rankdata

from gpufs.inputs.covariates import are_codes
from gpufs.inputs.target import Classes, Survival, Target
from gpufs.similarity.correlation import standardize

EXPLAINED = 1e-10  # a column of which confounders leave less than this share is explained

_DEPENDENT = 1e-7  # a direction that confounders span more weakly than this is rounding
_LEAST_ROWS = 8  # fewer can agree with the target by chance
_LEAST_RANK_CORRELATION = 0.9  # which a variable of two values cannot reach


def span(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the centred columns: (rows, directions).

    The largest set of indicators gets Helmert's contrasts in closed form, since factorising it
    would take a time that grows with the square of the number of categories.
    """
    run = _longest_run_of_categories(columns)
    contrasts = _contrasts(columns[:, run] @ np.arange(1, len(run) + 1))
    others = standardize(np.delete(columns, run, axis=1))
    for _ in range(2):  # the second pass takes out the rounding of the first
        others = others - contrasts @ (contrasts.T @ others)
    directions, lengths, _ = np.linalg.svd(others, full_matrices=False)
    return np.hstack([contrasts, directions[:, lengths > _DEPENDENT]])


def _longest_run_of_categories(columns: np.ndarray) -> list[int]:
    """Return the longest run of 0/1 columns in which no row has two ones, as for one variable."""
    runs: list[list[int]] = [[]]
    is_marked = np.ascontiguousarray((columns == 1).T)
    is_taken = np.zeros(len(columns), bool)
    for j in np.flatnonzero((is_marked.T | (columns == 0)).all(axis=0)).tolist():
        if (is_taken & is_marked[j]).any():
            runs.append([])
            is_taken[:] = False
        runs[-1].append(j)
        is_taken |= is_marked[j]
    return max(runs, key=len)


def _contrasts(categories: np.ndarray) -> np.ndarray:
    """Return Helmert's orthonormal contrasts, each of one category with all those before it."""
    _, codes, sizes = np.unique(categories, return_inverse=True, return_counts=True)
    own, before = sizes[1:], np.cumsum(sizes)[:-1]
    numbers = np.arange(len(sizes))[:, None]
    table = (numbers < numbers.T[:, 1:]) / before - (numbers == numbers.T[:, 1:]) / own
    return (table / np.sqrt(1 / before + 1 / own))[codes]


def gives_away(columns: np.ndarray, target: Target) -> bool:
    """Tell whether variables (rows, k) hold the classes, the measurement, the event or the time.

    A column may do so as another coding of the classes or of the event, or as a monotone function
    of the measurement or of the time. NaN is a missing value.
    """
    if len(columns) < _LEAST_ROWS:
        return False
    agrees = _codes_classes if isinstance(target, Classes) else _is_monotone
    parts = [(target.values, agrees)]
    if isinstance(target, Survival):
        events = target.events.astype(np.float64)
        parts.append((events, _codes_classes))
        if _spans(columns, events) or _spans(columns, target.values):
            return True
    for column in columns.T:
        is_present = ~np.isnan(column)
        if is_present.sum() < _LEAST_ROWS:
            continue
        for values, test in parts:
            if np.ptp(values[is_present]) > 0 and test(column[is_present], values[is_present]):
                return True
    return False


def _spans(columns: np.ndarray, values: np.ndarray) -> bool:
    """Tell whether `values` are a linear function of the columns."""
    explained = span(columns).T @ standardize(values[:, None])
    return bool(1 - (explained**2).sum() < EXPLAINED)


def _codes_classes(column: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether each value belongs to one class, and there are too few for that to be chance."""
    values, first_rows, codes = np.unique(column, return_index=True, return_inverse=True)
    if (classes != classes[first_rows[codes]]).any():
        return False
    return len(values) == len(np.unique(classes)) or are_codes(column)


def _is_monotone(column: np.ndarray, values: np.ndarray) -> bool:
    """Tell whether a column only rises or only falls with `values`, and has few ties."""
    ranks = standardize(rankdata(np.column_stack([column, values]), axis=0))
    correlation = ranks[:, 0] @ ranks[:, 1]
    if abs(correlation) < _LEAST_RANK_CORRELATION:
        return False
    rising = ranks[:, 0] * np.sign(correlation)
    return bool((np.diff(rising[np.lexsort((rising, values))]) >= 0).all())
