"""From a fitted selector to a rule."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gpufs import __version__, backends
from gpufs._utils.names import placeholders_among, unnumbered
from gpufs.estimators.arguments import input_rules_of
from gpufs.estimators.l1svc import has_own_rule
from gpufs.estimators.univariate import Univariate
from gpufs.evaluation.adapter import FittedSteps
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Continuous, Survival, Target
from gpufs.scoring.subsets import SubsetScorer
from gpufs.signature import matching
from gpufs.signature.columns import ColumnSummary, as_reference
from gpufs.signature.rule import Rule
from gpufs.signature.training import Origin

_COLUMNS_SAMPLED = 1000
_MOST_REFERENCE_FEATURES = 100
_SMALL_RATIO = 0.2  # a correlation ratio at which another mix of classes moves a mean little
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


def fit_selected(found: FittedSteps, matrix: Matrix, target: Target, balanced: bool) -> LinearFit:
    """Return the discriminant's own rule, or else fit the scoring model on what was selected."""
    fitted, features = found.selector, found.order[: found.n_selected]
    if len(features) == 0:
        raise ValueError("The selector chose no features, so there is no signature.")
    _refuse_categories(matrix, features)
    summary = ColumnSummary.of(_read(matrix, features))
    if has_own_rule(fitted):
        coef = fitted.coef_[:, pd.Index(found.columns).get_indexer(pd.Index(features))]
        intercepts = fitted.intercept_ + coef @ summary.mean
        return LinearFit(fitted, features, coef * summary.scale, intercepts, "L1 discriminant")
    scorer = SubsetScorer(None, "balanced_accuracy" if balanced else None)
    passed_on = input_rules_of(fitted).as_passed_on(matrix, np.arange(matrix.n_samples))
    weights, intercepts = scorer.fit_all_rows(passed_on, target, features[None])
    if passed_on is not matrix:  # it has filled the gaps, which makes the deviations smaller
        weights = weights * summary.scale / ColumnSummary.of(_read(passed_on, features)).scale
    return LinearFit(fitted, features, weights[0], intercepts[0], _MODELS[target.kind])


def make_rule(fit: LinearFit, matrix: Matrix, target: Target, origin: Origin) -> Rule:
    """Add to a fit on `matrix` all that is needed to apply it to a new cohort."""
    features = fit.features
    _refuse_categories(matrix, features)
    _refuse_shared_names(matrix, features)
    values = _read(matrix, features)
    summary = ColumnSummary.of(values)
    names = list(map(str, range(matrix.n_features) if matrix.names is None else matrix.names))
    n_measured = matrix.n_features - len(origin.added)
    is_repeated = np.zeros(len(names), bool)
    if matrix.names is not None and (stems := matching.repeated_stems(names)):
        is_repeated = np.array([unnumbered(name) in stems for name in names])
    placeholders = placeholders_among(names)
    is_identified = ~is_repeated & np.array([name not in placeholders for name in names])
    reference = _least_relevant(matrix, target, features, is_identified[:n_measured])
    alleles = {}
    if matching.has_alleles(origin.annotations):
        for j in [*features[features < n_measured], *reference]:
            if found := matching.alleles_of(j, names, origin.annotations):
                alleles[names[j]] = list(found)
    provenance: dict[str, Any] = {
        "gpufs": __version__,
        "selector": " ".join(repr(fit.selector).split()),
        "model": fit.model,
        "samples": matrix.n_samples,
    }
    rule = Rule(
        kind=target.kind,
        classes=target.classes if isinstance(target, Classes) else None,
        names=tuple(names[j] for j in features),
        is_count=(features < n_measured) & (origin.transform is not None),
        mean=summary.mean,
        scale=summary.scale,
        least=summary.least,
        greatest=summary.greatest,
        least_deviation=_least_deviation(values, target),
        weights=fit.weights,
        intercepts=fit.intercepts,
        transform=origin.transform,
        n_columns=matrix.n_features + origin.n_left_out,
        has_names=matrix.names is not None,
        provenance=provenance | origin.provenance,
        has_probabilities=fit.has_probabilities,
        reference=as_reference(
            [names[j] for j in reference], matrix.read(backends.current(), reference)
        ),
        alleles=alleles or None,
        repeated_names=tuple(names[j] for j in features if is_repeated[j]),
        merges_repeats=origin.merges_repeats,
    )
    if isinstance(target, Survival):
        return replace(rule, risk_cut=float(np.median(rule.decisions(values))))
    return rule


def _least_relevant(
    matrix: Matrix, target: Target, features: np.ndarray, is_allowed: np.ndarray
) -> np.ndarray:
    """Return the columns that will show a shift: some that vary, but not with the target.

    They come from an even sample of the allowed columns, which spares a pass over all of X.
    """
    allowed = np.setdiff1d(np.flatnonzero(is_allowed), [*features, *matrix.coded_columns()])
    sample = allowed[:: 1 + len(allowed) // _COLUMNS_SAMPLED]
    columns = np.append(sample, features)  # of which some vary
    relevance = Univariate(1, target=target.kind).fit(matrix.narrowed(columns), target).relevance_
    order = np.argsort(relevance[: len(sample)], kind="stable")
    size = min(_MOST_REFERENCE_FEATURES, len(is_allowed) // 4)
    n_directions = len(target.classes) - 1 if isinstance(target, Classes) else 1
    # By chance alone, a feature explains a share of about directions / samples of the variance.
    most = max(_SMALL_RATIO, np.sqrt(2 * n_directions / matrix.n_samples))
    is_unrelated = (relevance[order] > 0) & (relevance[order] <= most)
    return np.sort(sample[order[is_unrelated][:size]])


def _read(matrix: Matrix, features: np.ndarray) -> np.ndarray:
    return matrix.read(backends.numpy_backend(), features)


def _least_deviation(values: np.ndarray, target: Target) -> np.ndarray:
    """Return each feature's least standard deviation in a class that has several samples."""
    parts = [np.arange(len(values))]
    if isinstance(target, Classes):
        parts += [np.flatnonzero(target.values == k) for k in np.flatnonzero(target.sizes > 1)]
    deviations = [
        np.where(each.is_present, each.deviation, np.inf)
        for each in ColumnSummary.of_parts(values, parts)
    ]
    return np.nan_to_num(np.min(deviations, axis=0), posinf=0.0)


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
