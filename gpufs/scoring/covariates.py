"""Taking out of a score or a target all that some covariates explain, straight or curved.

The *design* D is an intercept, each category's indicator, and a spline of each measured covariate.
Y is the class indicators, the measurement, or the martingale residual.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import SplineTransformer

from gpufs._utils.arrays import Array
from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.covariates import indicators
from gpufs.inputs.target import Classes, Quantitative, Target
from gpufs.similarity.leaks import span

_KNOTS = 4
_DEGREE = 2
_MOST_LEVELS = _KNOTS + _DEGREE - 1  # a spline could fit so few values exactly
_NEARLY_NO_PENALTY = 1e3  # which keeps the fit finite where a batch has one class
_LEAST_PROBABILITY = 1e-12
_LEAST_OVERLAP = 0.5  # a batch with one sample of each class has 1


def is_measured(covariates: np.ndarray) -> np.ndarray:
    """Mark the columns of (samples, columns) that have more than a few values."""
    return np.array([len(np.unique(column)) > _MOST_LEVELS for column in covariates.T], bool)


def expand(covariates: np.ndarray) -> np.ndarray:
    """Return the columns of D, but for the intercept. They may depend on each other."""
    parts = [np.empty((len(covariates), 0))]
    for column, measured in zip(covariates.T, is_measured(covariates), strict=True):
        if not measured:
            parts.append(1.0 * (column[:, None] == np.unique(column)[1:]))
            continue
        scaled = (column - column.min()) / np.ptp(column)
        knots = np.unique(np.percentile(scaled, np.linspace(0, 100, _KNOTS)))
        spline = SplineTransformer(degree=_DEGREE, knots=knots[:, None])
        parts.append(spline.fit_transform(scaled[:, None]))
    return np.hstack(parts)


def basis_of(covariates: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of D: (samples, rank)."""
    expanded = expand(covariates)
    ones = np.full((len(expanded), 1), len(expanded) ** -0.5)
    return np.hstack([ones, span(expanded)]) if expanded.size else ones


def residuals(basis: Array, values: Array) -> Array:
    """Return `values` less their projection on an orthonormal `basis`."""
    return values - basis @ (basis.T @ values)


def outcomes(target: Target) -> np.ndarray:
    """Return Y (samples, problems). As in decision values, two classes have one column."""
    if isinstance(target, Quantitative):
        return target.measurement[:, None]
    assert isinstance(target, Classes)
    is_member = target.values[:, None] == np.arange(len(target.classes))
    return 1.0 * (is_member[:, 1:] if len(target.classes) == 2 else is_member)


def without_covariates(basis: Array, predictions: Array) -> Array:
    """Return predictions (..., samples, 1) less what D explains of them, but with their mean."""
    return residuals(basis, predictions) + predictions.mean(axis=-2, keepdims=True)


def balancing_weights(target: Classes, covariates: np.ndarray) -> np.ndarray:
    """Weigh the samples so that their covariates z say nothing of their class y.

    The weight is P(y) / (P(y|z)·Σₖ 1/P(k|z)), from a logistic fit on D. The sum takes the weight
    off a batch that lacks a class, where nothing can be compared. Each class keeps its total.
    """
    present = target.as_labelled()
    n_samples, n_classes = len(present.values), len(present.classes)
    design = basis_of(covariates)[:, 1:] * np.sqrt(n_samples)
    if np.allclose(design.T @ indicators(present.values), 0):  # a balanced design needs no weights
        return np.ones(n_samples)
    model = LogisticRegression(C=_NEARLY_NO_PENALTY, solver="newton-cholesky", tol=1e-6)
    probabilities = model.fit(design, present.values).predict_proba(design)
    probabilities = np.maximum(probabilities, _LEAST_PROBABILITY)
    overlap = 1 / (1 / probabilities).sum(axis=1)
    if n_classes * overlap.sum() < _LEAST_OVERLAP:
        raise OptionError(
            "No batch, or value of ",
            Option("confounders"),
            ", has samples of every class, so no score can tell the classes from them. Leave out "
            "the classes that share none, or adjust for less: a measurement needs some 20 samples.",
        )
    weights = overlap / probabilities[np.arange(n_samples), present.values]
    return weights * (present.sizes / np.bincount(present.values, weights))[present.values]
