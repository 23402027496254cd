"""Taking out of a score or a target all that some covariates explain, straight or curved.

The *design* D is an intercept, each category's indicator, and a spline of each measured covariate.
Y is the class indicators, the measurement, or the martingale residual.
"""

import numpy as np
from sklearn.preprocessing import SplineTransformer

from gpufs.inputs.confounders import indicators
from gpufs.inputs.target import Classes, Quantitative, Target
from gpufs.similarity.leaks import span

_KNOTS = 4
_DEGREE = 2
_MOST_LEVELS = _KNOTS + _DEGREE - 1  # a spline could fit so few values exactly


def is_measured(covariates: np.ndarray) -> np.ndarray:
    """Mark the columns of (samples, columns) that have more than a few values."""
    return np.array([len(np.unique(column)) > _MOST_LEVELS for column in covariates.T], bool)


def expand(covariates: np.ndarray) -> np.ndarray:
    """Return the columns of D, but for the intercept. They may depend on each other."""
    parts = [np.empty((len(covariates), 0))]
    for column, measured in zip(covariates.T, is_measured(covariates), strict=True):
        if not measured:
            parts.append(indicators(column)[:, 1:])
            continue
        scaled = (column - column.min()) / np.ptp(column)
        knots = np.unique(np.percentile(scaled, np.linspace(0, 100, _KNOTS)))
        spline = SplineTransformer(degree=_DEGREE, knots=knots[:, None])
        parts.append(spline.fit_transform(scaled[:, None]))
    return np.hstack(parts)


def basis_of(expanded: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of D: (samples, rank)."""
    ones = np.full((len(expanded), 1), len(expanded) ** -0.5)
    return np.hstack([ones, span(expanded)]) if expanded.size else ones


def residuals(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)


def outcomes(target: Target) -> np.ndarray:
    """Return Y (samples, problems). As in decision values, two classes have one column."""
    if isinstance(target, Quantitative):
        return target.measurement[:, None]
    assert isinstance(target, Classes)
    is_member = target.values[:, None] == np.arange(len(target.classes))
    return 1.0 * (is_member[:, 1:] if len(target.classes) == 2 else is_member)
