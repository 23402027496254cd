"""From a fitted selector to a rule."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from gpufs import __version__, backends
from gpufs.estimators.l1svc_base import has_own_rule
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Continuous, Survival, Target
from gpufs.resampling.folds import Resampling
from gpufs.scoring.subsets import SubsetScorer
from gpufs.signature.counts import abundant_genes
from gpufs.signature.rule import Rule

_MODELS = {
    Classes.kind: "linear SVM",
    Continuous.kind: "ridge regression",
    Survival.kind: "ridge Cox model",
}


def selected_in_order(fitted: Any) -> np.ndarray:
    """Return what a fitted selector keeps, best first if it has an order."""
    support = fitted.get_support()
    order = getattr(fitted, "order_", np.arange(len(support)))
    return order[support[order]]


def make_rule(
    fitted: Any,
    matrix: Matrix,
    samples: Samples,
    columns: np.ndarray,
    *,
    balanced: bool,
    transform: str | None,
    not_counts: Collection[int] = (),
) -> Rule:
    """Return the discriminant's own rule, or else fit the scoring model on what was selected.

    `matrix` is all of X after the transform, and `fitted` was given its `columns`.
    """
    selected = selected_in_order(fitted)
    features = columns[selected]
    _refuse_unsavable(matrix, features)
    values = matrix.read(backends.numpy_backend(), features)
    present = np.ma.masked_invalid(values)
    mean = present.mean(axis=0).filled(0.0)
    least = present.min(axis=0).filled(0.0)
    greatest = present.max(axis=0).filled(0.0)
    scale = np.where(greatest > least, present.std(axis=0).filled(0.0), 1.0)
    if has_own_rule(fitted):
        coef = fitted.coef_[:, selected]
        weights, intercepts = coef * scale, fitted.intercept_ + coef @ mean
    else:
        weights, intercepts = _fit_scoring_model(matrix, samples, features, balanced)

    target = samples.target
    names = range(matrix.n_features) if matrix.names is None else matrix.names
    provenance: dict[str, Any] = {
        "gpufs": __version__,
        "selector": " ".join(repr(fitted).split()),
        "model": "L1 discriminant" if has_own_rule(fitted) else _MODELS[target.kind],
        "samples": len(samples),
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
        least=least,
        greatest=greatest,
        least_deviation=_least_deviation(present, target),
        weights=weights,
        intercepts=intercepts,
        transform=transform,
        n_columns=matrix.n_features,
        has_names=matrix.names is not None,
        provenance=provenance,
    )


def _least_deviation(values: np.ma.MaskedArray, target: Target) -> np.ndarray:
    """Return each feature's least standard deviation in a class that has several samples."""
    parts = [values]
    if isinstance(target, Classes):
        parts += [values[target.values == k] for k in np.flatnonzero(target.sizes > 1)]
    return np.ma.stack([part.std(axis=0) for part in parts]).min(axis=0).filled(0.0)


def _refuse_unsavable(matrix: Matrix, features: np.ndarray) -> None:
    if len(features) == 0:
        raise ValueError("The selector chose no features, so there is no signature.")
    for column in matrix.coded_columns():
        if column in features:
            raise ValueError(
                f"A signature is a rule on numbers, but {matrix.describe(column)} holds "
                "categories. Give each category a column of its own."
            )
    if matrix.names is not None:
        counts = Counter(map(str, matrix.names))
        for column in features.tolist():
            if counts[str(matrix.names[column])] > 1:
                raise ValueError(
                    f"A signature finds its features by name, but {matrix.describe(column)} shares "
                    "its name with another. Make the names distinct."
                )


def _fit_scoring_model(
    matrix: Matrix, samples: Samples, features: np.ndarray, balanced: bool
) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(samples))
    data = Resampling(matrix, samples, splits=((rows, rows[:1]),))
    scorer = SubsetScorer(None, "balanced_accuracy" if balanced else None)
    for _, models in scorer.default_models(data, [0], features[None]):
        list(models.fit_each(np.array([len(features)])))
    to_host = models.designs.backend.to_host
    weights = to_host(models.weights)[0]
    return weights[:, 1:], weights[:, 0] + to_host(models.offsets)[0]
