"""Finding a signature's features in a new cohort."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs._utils.warnings import warn
from gpufs.inputs.counts import log_counts, refuse_negative, sequencing_depths
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules
from gpufs.signature.counts import check_counts
from gpufs.signature.rule import Rule
from gpufs.signature.scale import check_values, listed

_NUMBERED = re.compile(r" \(\d+\)$")  # as the readers tell repeated names apart


def values_of(rule: Rule, X: Any) -> np.ndarray:
    """Return the rule's features of X, after its transform: dense (samples, features)."""
    if isinstance(X, pd.DataFrame) and rule.has_names:  # it may hold ids and labels too
        X = X.loc[:, _may_matter(rule, X)]
        if X.shape[1] == 0:
            raise _missing_features(rule, rule.names)
    matrix = InputRules(numbers_only=True).check_matrix(X)
    columns = _find_columns(rule, matrix)
    taken = matrix.take(columns)
    values = (taken.toarray() if sparse.issparse(taken) else taken).astype(np.float64)
    depths = None
    if rule.transform is not None:
        is_count = rule.is_count
        names = [None if matrix.names is None else matrix.names[j] for j in columns[is_count]]
        if is_count.any():
            refuse_negative(Matrix(values[:, is_count], names), rule.transform)
        check_counts(rule, matrix, columns)
        if rule.transform == "logcpm":  # a depth leaves out the columns that are not counts
            depths = sequencing_depths(matrix.values) - np.nansum(values[:, ~is_count], axis=1)
        values[:, is_count] = log_counts(values[:, is_count], depths)
    check_values(rule, values, depths)
    return values


def _may_matter(rule: Rule, frame: pd.DataFrame) -> np.ndarray:
    """Mark the rule's features and their numbered repeats, and for a depth all other numbers."""
    stems = [_NUMBERED.sub("", str(name)) for name in frame.columns]
    matters = pd.Index(stems).isin([_NUMBERED.sub("", name) for name in rule.names])
    if rule.transform == "logcpm":
        matters |= np.array([pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes])
    return matters


def _find_columns(rule: Rule, matrix: Matrix) -> np.ndarray:
    if matrix.names is None and rule.has_names:
        raise ValueError(
            "The signature finds its features by name, but the columns of X have none. Pass a "
            "frame, such as Dataset.to_frame() gives, or an AnnData."
        )
    if not rule.has_names and not _is_named_by_position(rule, _names(matrix)):
        if matrix.n_features != rule.n_columns:
            raise ValueError(
                f"X has {matrix.n_features} features, but Signature is expecting {rule.n_columns} "
                "features as input. It was fitted without names, so it finds them by position."
            )
        if matrix.names is not None:
            warn("The signature was fitted without names, so it takes X's columns by position.")
        return np.array([int(name) for name in rule.names], np.intp)
    return find_by_name(rule, _names(matrix))


def _is_named_by_position(rule: Rule, names: Sequence[str]) -> bool:
    """Tell whether columns are named by their places in the training data, as pandas names them."""
    are_places = all(name.isdecimal() and int(name) < rule.n_columns for name in names)
    return are_places and set(rule.names) <= set(names)


def _names(matrix: Matrix) -> list[str]:
    return [] if matrix.names is None else list(map(str, matrix.names))


def find_by_name(rule: Rule, names: Sequence[str]) -> np.ndarray:
    places = defaultdict(list)
    for column, name in enumerate(names):
        places[name].append(column)
    if missing := [name for name in rule.names if name not in places]:
        raise _missing_features(rule, missing)
    if repeated := [name for name in rule.names if len(places[name]) > 1]:
        raise ValueError(
            "Several columns have the name of one of the signature's features: "
            f"{listed(repeated)}. Keep one of each, or rename them."
        )
    stems = {_NUMBERED.sub("", name) for name in names if _NUMBERED.search(name)} & set(places)
    if numbered := [name for name in rule.names if _NUMBERED.sub("", name) in stems]:
        warn(
            f"Several features share the name of {listed(numbered)}, and are told apart only by "
            "their order. Check that it is as in the training data."
        )
    return np.array([places[name][0] for name in rule.names], np.intp)


def _missing_features(rule: Rule, missing: Sequence[str]) -> ValueError:
    return ValueError(
        f"The data lacks {len(missing)} of the signature's {len(rule.names)} features: "
        f"{listed(missing)}."
    )
