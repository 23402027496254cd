"""Finding a signature's features in a new cohort, and noticing values that are not comparable."""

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
from gpufs.signature.rule import Rule

_MOST_LISTED = 50
_NUMBERED = re.compile(r" \(\d+\)$")  # as the readers tell repeated names apart
_LEAST_SHARE_OF_GENES = 0.5  # of those in training, for counts per million
_SIMILAR_NUMBER_OF_GENES = 0.1

# Values are plainly on another scale if any of these holds. Other patients, or one class alone,
# stay well inside them.
_FAR = 5.0  # deviations: the typical distance of a value from its training mean
_MOSTLY_OUTSIDE = 0.7  # the share of the values that lie beyond their training range
_NARROWER = 0.1  # the typical ratio of a feature's deviation to that in training
_WIDER = 5.0
# One class alone can be that narrow. So a share of the features must also have under a share of the
# least deviation that they had in any class.
_SHARE_OF_FEATURES = 0.25
_SHARE_OF_DEVIATION = 0.25
_ENOUGH_SAMPLES = 8  # to judge by a share or a deviation


def values_of(rule: Rule, X: Any) -> np.ndarray:
    """Return the rule's features of X, after its transform: dense (samples, features)."""
    if isinstance(X, pd.DataFrame) and rule.has_names:  # it may hold ids and labels too
        X = X.loc[:, _may_matter(rule, X)]
        if X.shape[1] == 0:
            raise _missing_features(rule, rule.names)
    matrix = InputRules(numbers_only=True).check_matrix(X)
    columns = _find_columns(rule, matrix)
    values = transformed(matrix, columns, rule.transform, rule.is_count)
    if rule.transform == "logcpm":
        _check_number_of_genes(rule, matrix.n_features)
    _warn_of_gaps(rule, values)
    _warn_of_scale(rule, values)
    return values


def transformed(
    matrix: Matrix, columns: np.ndarray, transform: str | None, is_count: np.ndarray
) -> np.ndarray:
    """Return some columns, dense. A sample's depth leaves out those that are not counts."""
    taken = matrix.take(columns)
    values = (taken.toarray() if sparse.issparse(taken) else taken).astype(np.float64)
    if transform is None:
        return values
    names = [None if matrix.names is None else matrix.names[j] for j in columns[is_count]]
    if is_count.any():
        refuse_negative(Matrix(values[:, is_count], names), transform)
    depths = None
    if transform == "logcpm":
        depths = sequencing_depths(matrix.values) - np.nansum(values[:, ~is_count], axis=1)
    values[:, is_count] = log_counts(values[:, is_count], depths)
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
    are_positions = not rule.has_names and not set(rule.names) <= set(_names(matrix))
    if matrix.names is None or are_positions:
        if matrix.n_features != rule.n_columns:
            raise ValueError(
                f"X has {matrix.n_features} features, but Signature is expecting {rule.n_columns} "
                "features as input. It was fitted without names, so it finds them by position."
            )
        if matrix.names is not None:
            warn("The signature was fitted without names, so it takes X's columns by position.")
        return np.array([int(name) for name in rule.names], np.intp)
    return find_by_name(rule, _names(matrix))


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
            f"{_listed(repeated)}. Keep one of each, or rename them."
        )
    stems = {_NUMBERED.sub("", name) for name in names if _NUMBERED.search(name)} & set(places)
    if numbered := [name for name in rule.names if _NUMBERED.sub("", name) in stems]:
        warn(
            f"Several features share the name of {_listed(numbered)}, and are told apart only by "
            "their order. Check that it is as in the training data."
        )
    return np.array([places[name][0] for name in rule.names], np.intp)


def _missing_features(rule: Rule, missing: Sequence[str]) -> ValueError:
    return ValueError(
        f"The data lacks {len(missing)} of the signature's {len(rule.names)} features: "
        f"{_listed(missing)}."
    )


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(repr, names[:_MOST_LISTED]))
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED} more"


def _check_number_of_genes(rule: Rule, n_columns: int) -> None:
    finding = (
        f"Counts per million are of a sample's total over all genes, of which the training data "
        f"had {rule.n_columns:,} and these data have {n_columns:,}."
    )
    if n_columns < _LEAST_SHARE_OF_GENES * rule.n_columns:
        raise ValueError(f"{finding} Give the counts of all the genes.")
    if abs(n_columns / rule.n_columns - 1) > _SIMILAR_NUMBER_OF_GENES:
        warn(f"{finding} The totals may not be comparable.")


def _warn_of_gaps(rule: Rule, values: np.ndarray) -> None:
    is_missing = np.isnan(values)
    empty = np.flatnonzero(is_missing.all(axis=0))
    if len(values) >= _ENOUGH_SAMPLES and len(empty):
        warn(
            f"No sample has a value for {_listed([rule.names[j] for j in empty])}, so the training "
            "mean stands in for all."
        )
    elif len(rule.names) > 1 and (is_blind := is_missing.all(axis=1)).any():
        warn(
            f"{is_blind.sum()} sample(s) have no value for any of the signature's features, first "
            f"in row {is_blind.argmax()}, so their predictions are a guess."
        )


def _warn_of_scale(rule: Rule, values: np.ndarray) -> None:
    is_present = ~np.isnan(values)
    if not is_present.any():
        return
    distance = np.median(np.abs(rule.standardized(values))[is_present])
    outside = ((values < rule.least) | (values > rule.greatest))[is_present].mean()
    deviations = np.ma.masked_invalid(values).std(axis=0).filled(0.0)
    varies = (deviations > 0) & (rule.greatest > rule.least)
    spread = np.median((deviations / rule.scale)[varies]) if varies.any() else 1.0
    is_below_classes = (deviations < _SHARE_OF_DEVIATION * rule.least_deviation)[varies]
    is_narrow = spread < _NARROWER and is_below_classes.mean() >= _SHARE_OF_FEATURES
    has_enough = len(values) >= _ENOUGH_SAMPLES

    if distance > _FAR:
        finding = f"typically lie {distance:.3g} standard deviations from the training means"
    elif outside > _MOSTLY_OUTSIDE and (has_enough or is_present.sum() >= 2 * _ENOUGH_SAMPLES):
        finding = f"lie outside the range of the training data in {outside:.0%} of cases"
    elif has_enough and (spread > _WIDER or is_narrow):
        finding = f"typically have {spread:.2g} times the spread of the training data"
    else:
        return
    warn(
        f"The values are on another scale than the signature was fitted on: they {finding}. Its "
        "predictions then mean little. Give them in the same units, with the same normalisation "
        "and logarithm."
    )
