"""From the user's X to the columns that a signature is fitted on, and from a selector to a rule."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from gpufs import __version__, backends
from gpufs._utils.names import placeholders_among, unnumbered
from gpufs.backends.host import to_host
from gpufs.estimators.arguments import input_rules_of
from gpufs.estimators.counts import CountTransformer
from gpufs.estimators.l1svc import has_own_rule
from gpufs.estimators.pipelines import Steps
from gpufs.estimators.univariate import Univariate
from gpufs.evaluation.adapter import FittedSteps
from gpufs.inputs import containers
from gpufs.inputs.counts import transform_counts
from gpufs.inputs.covariates import (
    as_texts,
    read_measurement,
)
from gpufs.inputs.kept import (
    categories_of,
    check_keep,
    encode_kept,
    refusal_of_kept,
    warn_of_missing_kept,
)
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.target import Classes, Continuous, Survival, Target
from gpufs.io import Dataset
from gpufs.io.variables import has_feature_names
from gpufs.scoring.subsets import SubsetScorer
from gpufs.signature import matching
from gpufs.signature.checks import abundant_genes
from gpufs.signature.rule import ColumnSummary, Rule, as_reference

_COLUMNS_SAMPLED = 1000
_MOST_REFERENCE_FEATURES = 100
_SMALL_RATIO = 0.2  # a correlation ratio at which another mix of classes moves a mean little
_MODELS = {
    Classes.kind: "linear SVM",
    Continuous.kind: "ridge regression",
    Survival.kind: "ridge Cox model",
}


@dataclass(frozen=True)
class Preprocessing:
    """How the training columns were made. Kept variables follow the measured features."""

    transform: str | None = None  # of the measured features
    added: tuple[str, ...] = ()  # the names of the columns that were made of kept variables
    n_left_out: int = 0  # measured features that were no candidates, but count toward a total
    annotations: Mapping[str, Any] = field(default_factory=dict)  # of the features
    merges_repeats: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)

    def recording(self, **entries: Any) -> "Preprocessing":
        """Return a copy with more `entries` for the signature's provenance."""
        return replace(self, provenance=self.provenance | entries)

    def with_kept(
        self, kept: Sequence[str], added: Sequence[str], categories: dict[str, list[str]]
    ) -> "Preprocessing":
        """Note the `kept` variables, the columns `added` for them, and their categories."""
        entries = {"kept": list(kept), "added_features": list(added), "categories": categories}
        return replace(self.recording(**entries), added=tuple(added))


def apply_transform(matrix: Matrix, transform: str | None) -> tuple[Matrix, Preprocessing]:
    """Check and transform counts, if `transform` is given, and return a record of that too."""
    if transform is None:
        return matrix, Preprocessing()
    CountTransformer(transform).fit(matrix)  # which checks its option and the counts
    logs = transform_counts(matrix, transform)
    provenance = {"abundant_genes": abundant_genes(logs)} if transform == "logcpm" else {}
    return logs, Preprocessing(transform, provenance=provenance)


@dataclass(frozen=True)
class TrainingData:
    """The user's X, checked and not yet transformed. Kept text and dates are encoded apart."""

    measured: Matrix
    added: dict[str, np.ndarray]  # the columns that were made of kept variables, by name
    preprocessing: Preprocessing
    steps: Steps  # whose selector keeps the right columns of `to_matrix`

    def to_matrix(self, transform: str | None) -> tuple[Matrix, Preprocessing]:
        """Return the transformed features followed by the added columns, and a record of that."""
        matrix, of_transform = apply_transform(self.measured, transform)
        provenance = of_transform.provenance | self.preprocessing.provenance
        preprocessing = replace(self.preprocessing, transform=transform, provenance=provenance)
        if not self.added:
            return matrix, preprocessing
        parts = [to_host(matrix.values), np.column_stack(list(self.added.values()))]
        values = sparse.hstack(parts, format="csc") if matrix.is_sparse else np.hstack(parts)
        names = pd.Index([*matrix.names, *self.added])
        return replace(matrix, values=values, names=names), preprocessing


def check_training_data(X: Any, steps: Steps) -> TrainingData:
    """Validate X, and encode as numbers any text or dates of a frame that the selector keeps."""
    rules = input_rules_of(steps.selector)
    if isinstance(X, Dataset):
        names = X.feature_names if has_feature_names(X) else None
        preprocessing = Preprocessing(annotations=X.feature_annotations, merges_repeats=X.is_merged)
        return TrainingData(replace(rules.check_matrix(X.X), names=names), {}, preprocessing, steps)

    keep = getattr(steps.selector, "keep", None)
    frame = X if keep is None else containers.as_pandas(X)
    kept: list[int] = []
    if isinstance(frame, pd.DataFrame):
        kept = list(check_keep(keep, Matrix(np.empty((0, frame.shape[1])), frame.columns)))
    for j in kept:
        warn_of_missing_kept(str(frame.columns[j]), frame.iloc[:, j])
    encoded = [j for j in kept if not _holds_numbers(frame.iloc[:, j])]
    if not encoded:
        return TrainingData(rules.check_matrix(X), {}, Preprocessing(), steps)

    measured = np.delete(np.arange(frame.shape[1]), encoded).tolist()
    matrix = rules.check_matrix(frame.iloc[:, measured])
    added: dict[str, np.ndarray] = {}
    categories = {}
    columns = []
    for j in kept:
        if j not in encoded:
            columns.append(measured.index(j))
            continue
        name = str(frame.columns[j])
        values = _read_variable(name, frame.iloc[:, j])
        if values.dtype == object:
            categories[name] = categories_of(values)
        made = encode_kept(name, values)
        columns += range(len(measured) + len(added), len(measured) + len(added) + len(made))
        added |= made

    kept_names = [str(frame.columns[j]) for j in kept]
    return TrainingData(
        measured=matrix,
        added=added,
        preprocessing=Preprocessing().with_kept(kept_names, [*added], categories),
        steps=replace(steps, selector=clone(steps.selector).set_params(keep=columns)),
    )


def _holds_numbers(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return not check_matrix(cells.to_frame()).coded_columns()
    return pd.api.types.is_numeric_dtype(cells.infer_objects())


def _read_variable(name: str, cells: pd.Series) -> np.ndarray:
    """Return a measurement as numbers, with dates in days, and categories as text or None."""
    is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
    numbers = None if is_categorical else read_measurement(cells)
    if numbers is None:
        return as_texts(cells)
    if np.isnan(numbers).sum() != cells.isna().sum():  # some words are among the numbers
        raise refusal_of_kept(name)
    return numbers


@dataclass(frozen=True)
class SelectedColumns:
    """The training values of a signature's features, which are read and summarised once."""

    features: np.ndarray  # columns of X, best first
    values: np.ndarray  # (samples, features), on the host
    summary: ColumnSummary

    @classmethod
    def read(cls, matrix: Matrix, features: np.ndarray) -> Self:
        _refuse_categories(matrix, features)
        values = matrix.read(backends.numpy_backend(), features)
        return cls(features, values, ColumnSummary.of(values))


@dataclass(frozen=True)
class LinearFit:
    """A linear model of some columns of X, each standardised on the training rows."""

    selector: Any  # fitted
    columns: SelectedColumns
    weights: np.ndarray  # (problems, features)
    intercepts: np.ndarray  # (problems,)
    model: str  # its name
    has_probabilities: bool = False


def fit_selected(found: FittedSteps, matrix: Matrix, target: Target, balanced: bool) -> LinearFit:
    """Return the discriminant's own rule, or else fit the scoring model on what was selected."""
    fitted, features = found.selector, found.order[: found.n_selected]
    if len(features) == 0:
        raise ValueError("The selector chose no features, so there is no signature.")
    columns = SelectedColumns.read(matrix, features)
    summary = columns.summary
    if has_own_rule(fitted):
        coef = fitted.coef_[:, pd.Index(found.columns).get_indexer(pd.Index(features))]
        intercepts = fitted.intercept_ + coef @ summary.mean
        return LinearFit(fitted, columns, coef * summary.scale, intercepts, "L1 discriminant")
    scorer = SubsetScorer(None, "balanced_accuracy" if balanced else None)
    passed_on = input_rules_of(fitted).as_passed_on(matrix, np.arange(matrix.n_samples))
    weights, intercepts = scorer.fit_all_rows(passed_on, target, features[None])
    if passed_on is not matrix:  # it has filled the gaps, which makes the deviations smaller
        weights = weights * summary.scale / SelectedColumns.read(passed_on, features).summary.scale
    return LinearFit(fitted, columns, weights[0], intercepts[0], _MODELS[target.kind])


def make_rule(fit: LinearFit, matrix: Matrix, target: Target, preprocessing: Preprocessing) -> Rule:
    """Return a fit as a rule, with all that is needed to apply it to a new cohort."""
    features, values, summary = fit.columns.features, fit.columns.values, fit.columns.summary
    _refuse_shared_names(matrix, features)
    names = list(map(str, range(matrix.n_features) if matrix.names is None else matrix.names))
    n_measured = matrix.n_features - len(preprocessing.added)
    is_repeated = np.zeros(len(names), bool)
    if matrix.names is not None and (stems := matching.repeated_stems(names)):
        is_repeated = np.array([unnumbered(name) in stems for name in names])
    placeholders = placeholders_among(names)
    is_identified = ~is_repeated & np.array([name not in placeholders for name in names])
    reference = _least_relevant(matrix, target, features, is_identified[:n_measured])
    alleles = {}
    if matching.has_alleles(preprocessing.annotations):
        for j in [*features[features < n_measured], *reference]:
            if found := matching.alleles_of(j, names, preprocessing.annotations):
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
        is_count=(features < n_measured) & (preprocessing.transform is not None),
        mean=summary.mean,
        scale=summary.scale,
        least=summary.least,
        greatest=summary.greatest,
        least_deviation=_least_deviation(values, target),
        weights=fit.weights,
        intercepts=fit.intercepts,
        transform=preprocessing.transform,
        n_columns=matrix.n_features + preprocessing.n_left_out,
        has_names=matrix.names is not None,
        provenance=provenance | preprocessing.provenance,
        has_probabilities=fit.has_probabilities,
        reference=as_reference(
            [names[j] for j in reference], matrix.read(backends.current(), reference)
        ),
        alleles=alleles or None,
        repeated_names=tuple(names[j] for j in features if is_repeated[j]),
        merges_repeats=preprocessing.merges_repeats,
    )
    if isinstance(target, Survival):
        return replace(rule, risk_cut=float(np.median(rule.decisions(values))))
    return rule


def _least_relevant(
    matrix: Matrix, target: Target, features: np.ndarray, is_allowed: np.ndarray
) -> np.ndarray:
    """Return the reference columns: some that vary, but not with the target, and so show a shift.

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
