"""Finding the selector in a pipeline, and following the columns of X through the steps before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gpufs.estimators.counts import CountTransformer
from gpufs.inputs.containers import decode_categories
from gpufs.inputs.counts import transform_counts
from gpufs.inputs.matrix import Matrix, check_matrix


@dataclass(frozen=True)
class Steps:
    """A pipeline, cut at its last selector. A lone selector has no other steps."""

    before: Sequence[Any]
    selector: Any
    after: Sequence[Any]


def split_steps(selector: Any) -> Steps:
    """Cut a selector or a pipeline at its last selector, or raise TypeError if it has none."""
    steps = flatten(selector)
    places = [k for k, step in enumerate(steps) if hasattr(step, "get_support")]
    if not places or any(isinstance(step, type) for step in steps):
        raise TypeError(
            "selector must be a feature selector, such as QPFS() or SelectKBest(), or a pipeline "
            f"that has one; got {selector!r}."
        )
    last = places[-1]
    if len(places) > 1 and last == len(steps) - 1 and hasattr(steps[last], "predict"):
        # L1SVC both selects and classifies. It is the classifier if the selector before it takes a
        # number of features, and it has been given none.
        has_no_size = getattr(steps[last], "n_features_to_select", None) is None
        if has_no_size and size_option(steps[places[-2]]):
            last = places[-2]
    return Steps(before=steps[:last], selector=steps[last], after=steps[last + 1 :])


def size_option(selector: Any) -> str | None:
    """Return the name of the option that sets a selector's number of features, if it has one."""
    options = selector.get_params(deep=False)
    return next((name for name in ("n_features_to_select", "k") if name in options), None)


def flatten(step: Any) -> list[Any]:
    """List the steps of a pipeline, and of any within it."""
    if isinstance(step, Pipeline):
        return [inner for _, each in step.steps for inner in flatten(each)]
    return [] if step is None or step == "passthrough" else [step]


def preprocess(
    steps: Sequence[Any], matrix: Matrix, train: np.ndarray, y: Any
) -> tuple[Matrix, np.ndarray]:
    """Fit `steps` on the rows `train`, whose labels are `y`, and apply them to every row.

    Returns what they pass on, and the column of X that each of its columns came from.
    """
    columns = np.arange(matrix.n_features)
    if matrix.is_lazy and all(isinstance(step, CountTransformer) for step in steps):
        for step in steps:
            clone(step).fit(matrix)  # which checks its option and the counts
            matrix = transform_counts(matrix, step.method)
        return matrix, columns
    values = decode_categories(matrix.take(columns), matrix.categories)
    if matrix.names is not None and not matrix.is_sparse and pd.Index(matrix.names).is_unique:
        # Steps may choose by name.
        values = pd.DataFrame(values).set_axis(list(matrix.names), axis=1)
    for step in steps:
        fitted = clone(step).fit(_rows(values, train), y)
        transformed = fitted.transform(values)
        columns = columns[_sources(fitted, values, transformed)]
        values = transformed
    names = None if matrix.names is None else pd.Index(matrix.names)[columns]
    return replace(check_matrix(values), names=names), columns


def _rows(values: Any, rows: np.ndarray) -> Any:
    if sparse.issparse(values):
        return values.tocsr()[rows]
    return values.iloc[rows] if isinstance(values, pd.DataFrame) else values[rows]


def _sources(step: Any, before: Any, after: Any) -> np.ndarray:
    """Return the column of `before` that each column of `after` stands for."""
    if hasattr(step, "get_support"):
        return step.get_support(indices=True)
    inputs = list(getattr(before, "columns", [f"x{k}" for k in range(before.shape[1])]))
    if hasattr(before, "columns") and hasattr(after, "columns"):
        outputs = list(after.columns)
    elif hasattr(step, "get_feature_names_out"):
        try:
            outputs = step.get_feature_names_out(list(map(str, inputs)))
        except AttributeError as error:
            raise ValueError(
                f"The columns of X cannot be followed through {type(step).__name__}: {error} Give "
                "a FunctionTransformer feature_names_out='one-to-one'."
            ) from None
    else:
        outputs = inputs if after.shape[1] == len(inputs) else [None]

    place_of = {str(name): k for k, name in enumerate(inputs)}
    # A ColumnTransformer writes "scale__age" for "age".
    names = map(str, outputs)
    sources = [place_of.get(name, place_of.get(name.partition("__")[2])) for name in names]
    if None in sources or len(set(sources)) < len(sources):
        raise ValueError(
            f"{type(step).__name__} makes new features, so what the pipeline selects from them is "
            "no set of columns of X. Use scikit-learn's cross_validate for such a pipeline."
        )
    return np.array(sources, np.intp)


def in_place(matrix: Matrix, passed_on: Matrix, columns: np.ndarray) -> Matrix:
    """Return X with `passed_on` in place of `columns`, and zeros in those that were dropped."""
    if passed_on.is_lazy:  # so every column is in its place
        return passed_on
    shape = matrix.shape
    if passed_on.is_sparse:
        values = passed_on.values.tocsr()
        placed = sparse.csr_array((values.data, columns[values.indices], values.indptr), shape)
        return Matrix(placed.tocsc(), matrix.names)
    placed = np.zeros(shape, passed_on.values.dtype)
    placed[:, columns] = passed_on.values
    categories = {int(columns[k]): each for k, each in passed_on.categories.items()}
    return Matrix(placed, matrix.names, categories)
