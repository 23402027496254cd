"""The columns that a signature is fitted on, and what it must remember of how they were made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from gpufs._utils.errors import Option, OptionError
from gpufs.backends.host import to_host
from gpufs.estimators.arguments import input_rules_of
from gpufs.estimators.counts import CountTransformer
from gpufs.estimators.pipelines import Steps
from gpufs.inputs import containers
from gpufs.inputs.counts import transform_counts
from gpufs.inputs.covariates import (
    LEAST_ROWS_PER_CATEGORY,
    as_features,
    as_texts,
    read_measurement,
    warn_of_missing_kept,
)
from gpufs.inputs.kept import check_keep
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.io import Dataset
from gpufs.io.variables import has_feature_names
from gpufs.signature.checks import abundant_genes


@dataclass(frozen=True)
class Origin:
    """How the training columns were made. Kept variables follow the measured features."""

    transform: str | None = None  # of the measured features
    added: tuple[str, ...] = ()  # the names of the columns that were made of kept variables
    n_left_out: int = 0  # measured features that were no candidates, but count toward a total
    annotations: Mapping[str, Any] = field(default_factory=dict)  # of the features
    merges_repeats: bool = False
    provenance: dict[str, Any] = field(default_factory=dict)

    def recording(self, **entries: Any) -> "Origin":
        return replace(self, provenance=self.provenance | entries)

    def with_kept(
        self, kept: Sequence[str], added: Sequence[str], categories: dict[str, list[str]]
    ) -> "Origin":
        """Note the `kept` variables, the columns `added` for them, and their categories."""
        entries = {"kept": list(kept), "added_features": list(added), "categories": categories}
        return replace(self.recording(**entries), added=tuple(added))


def transformed(matrix: Matrix, transform: str | None) -> tuple[Matrix, Origin]:
    if transform is None:
        return matrix, Origin()
    CountTransformer(transform).fit(matrix)  # which checks its option and the counts
    logs = transform_counts(matrix, transform)
    provenance = {"abundant_genes": abundant_genes(logs)} if transform == "logcpm" else {}
    return logs, Origin(transform, provenance=provenance)


def training_columns(X: Any, transform: str | None, steps: Steps) -> tuple[Matrix, Origin, Steps]:
    """Check and transform X, with columns of numbers for any kept text or dates of a frame.

    Also returns the steps, whose selector then keeps those columns.
    """
    rules = input_rules_of(steps.selector)
    if isinstance(X, Dataset):
        names = X.feature_names if has_feature_names(X) else None
        matrix, origin = transformed(replace(rules.check_matrix(X.X), names=names), transform)
        origin = replace(origin, annotations=X.feature_annotations, merges_repeats=X.is_merged)
        return matrix, origin, steps

    keep = getattr(steps.selector, "keep", None)
    frame = X if keep is None else containers.as_pandas(X)
    kept: list[int] = []
    if isinstance(frame, pd.DataFrame):
        kept = list(check_keep(keep, Matrix(np.empty((0, frame.shape[1])), frame.columns)))
    for j in kept:
        warn_of_missing_kept(str(frame.columns[j]), frame.iloc[:, j])
    encoded = [j for j in kept if not _holds_numbers(frame.iloc[:, j])]
    if not encoded:
        return *transformed(rules.check_matrix(X), transform), steps

    measured = np.delete(np.arange(frame.shape[1]), encoded).tolist()
    matrix, origin = transformed(rules.check_matrix(frame.iloc[:, measured]), transform)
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
            categories[name] = sorted(set(values) - {None})
        made = as_features(name, values)
        columns += range(len(measured) + len(added), len(measured) + len(added) + len(made))
        added |= made

    parts = [to_host(matrix.values), np.column_stack(list(added.values()))]
    values = sparse.hstack(parts, format="csc") if matrix.is_sparse else np.hstack(parts)
    return (
        replace(matrix, values=values, names=pd.Index([*matrix.names, *added])),
        origin.with_kept([str(frame.columns[j]) for j in kept], [*added], categories),
        replace(steps, selector=clone(steps.selector).set_params(keep=columns)),
    )


def _holds_numbers(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return not check_matrix(cells.to_frame()).coded_columns()
    return pd.api.types.is_numeric_dtype(cells.infer_objects())


def _read_variable(name: str, cells: pd.Series) -> np.ndarray:
    """Return a measurement as numbers, with dates in days, and categories as text or None."""
    is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
    numbers = None if is_categorical else read_measurement(cells)
    if numbers is not None and np.isnan(numbers).sum() == cells.isna().sum():
        return numbers
    n_categories = cells.nunique()
    has_few_categories = 1 <= n_categories <= len(cells) / LEAST_ROWS_PER_CATEGORY
    if numbers is not None or not has_few_categories:
        raise OptionError(
            Option("keep"), f" names {name!r}, which holds neither numbers nor a few categories."
        )
    return as_texts(cells)
