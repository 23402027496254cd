"""From a fitted selector to a rule."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs import __version__, backends
from gpufs.estimators.l1svc_base import has_own_rule
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Continuous, Survival, Target
from gpufs.scoring.subsets import SubsetScorer
from gpufs.signature.counts import abundant_genes
from gpufs.signature.rule import Rule

_MODELS = {
    Classes.kind: "linear SVM",
    Continuous.kind: "ridge regression",
    Survival.kind: "ridge Cox model",
}


@dataclass(frozen=True)
class LinearFit:
    """A linear model of some columns of X, each standardised on the training rows."""

    selector: Any  # fitted
    features: np.ndarray  # best first
    weights: np.ndarray  # (problems, features)
    intercepts: np.ndarray  # (problems,)
    model: str  # its name
    has_probabilities: bool = False


def fit_selected(
    fitted: Any, columns: np.ndarray, matrix: Matrix, target: Target, balanced: bool
) -> LinearFit:
    """Return the discriminant's own rule, or else fit the scoring model on what was selected.

    `fitted` was given the `columns` of `matrix`.
    """
    support = fitted.get_support()
    order = getattr(fitted, "order_", np.arange(len(support)))
    selected = order[support[order]]
    features = columns[selected]
    if len(features) == 0:
        raise ValueError("The selector chose no features, so there is no signature.")
    _refuse_categories(matrix, features)
    if has_own_rule(fitted):
        mean, scale = mean_and_scale(_read(matrix, features))
        coef = fitted.coef_[:, selected]
        intercepts = fitted.intercept_ + coef @ mean
        return LinearFit(fitted, features, coef * scale, intercepts, "L1 discriminant")
    scorer = SubsetScorer(None, "balanced_accuracy" if balanced else None)
    weights, intercepts = scorer.fit_all_rows(matrix, target, features[None])
    return LinearFit(fitted, features, weights[0], intercepts[0], _MODELS[target.kind])


def make_rule(
    fit: LinearFit,
    matrix: Matrix,
    target: Target,
    transform: str | None,
    not_counts: Collection[int] = (),
) -> Rule:
    """Add to a fit all that is needed to apply it to a new cohort.

    `matrix` is all of X after the `transform`, which the columns `not_counts` were spared.
    """
    features = fit.features
    _refuse_categories(matrix, features)
    _refuse_shared_names(matrix, features)
    present = _read(matrix, features)
    mean, scale = mean_and_scale(present)
    names = range(matrix.n_features) if matrix.names is None else matrix.names
    provenance: dict[str, Any] = {
        "gpufs": __version__,
        "selector": " ".join(repr(fit.selector).split()),
        "model": fit.model,
        "samples": matrix.n_samples,
    }
    if transform == "logcpm":
        provenance["abundant_genes"] = abundant_genes(matrix)
    return Rule(
        kind=target.kind,
        classes=target.classes if isinstance(target, Classes) else None,
        names=tuple(str(names[j]) for j in features.tolist()),
        is_count=~np.isin(features, list(not_counts)) & (transform is not None),
        mean=mean,
        scale=scale,
        least=present.min(axis=0).filled(0.0),
        greatest=present.max(axis=0).filled(0.0),
        least_deviation=_least_deviation(present, target),
        weights=fit.weights,
        intercepts=fit.intercepts,
        transform=transform,
        n_columns=matrix.n_features,
        has_names=matrix.names is not None,
        provenance=provenance,
        has_probabilities=fit.has_probabilities,
    )


def mean_and_scale(present: np.ma.MaskedArray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean, and its standard deviation, or 1 if it is constant."""
    varies = (present.max(axis=0) > present.min(axis=0)).filled(False)
    return present.mean(axis=0).filled(0.0), np.where(varies, present.std(axis=0).filled(0.0), 1.0)


def _read(matrix: Matrix, features: np.ndarray) -> np.ma.MaskedArray:
    return np.ma.masked_invalid(matrix.read(backends.numpy_backend(), features))


def _least_deviation(values: np.ma.MaskedArray, target: Target) -> np.ndarray:
    """Return each feature's least standard deviation in a class that has several samples."""
    parts = [values]
    if isinstance(target, Classes):
        parts += [values[target.values == k] for k in np.flatnonzero(target.sizes > 1)]
    return np.ma.stack([part.std(axis=0) for part in parts]).min(axis=0).filled(0.0)


def _refuse_categories(matrix: Matrix, features: np.ndarray) -> None:
    for column in matrix.coded_columns():
        if column in features:
            raise ValueError(
                f"A signature is a rule on numbers, but {matrix.describe(column)} holds "
                "categories. Give each category a column of its own."
            )


def _refuse_shared_names(matrix: Matrix, features: np.ndarray) -> None:
    if matrix.names is not None:
        counts = Counter(map(str, matrix.names))
        for column in features.tolist():
            if counts[str(matrix.names[column])] > 1:
                raise ValueError(
                    f"A signature finds its features by name, but {matrix.describe(column)} shares "
                    "its name with another. Make the names distinct."
                )
