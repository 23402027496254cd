"""Warnings of studies that would mislead: raw counts, repeated patients and unbalanced classes."""

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionWarning
from gpufs._utils.warnings import warn
from gpufs.inputs.counts import (
    GREATEST_LOGARITHM,
    LEAST_GENES,
    look_like_logarithms,
    some_values,
    unequal_depths,
)
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Classes, Target
from gpufs.io.arrays import flatten
from gpufs.io.names import PATIENT_NAME, is_id_name

_UNBALANCED = 4  # the ratio of the largest class to the smallest
_MOST_SAMPLES_PER_ID = 20  # on average; beyond it, an id is rather a batch's or a platform's


def check_features(matrix: Matrix, transform: str | None) -> dict[str, np.ndarray]:
    """Warn of ids among the features and of counts on the wrong scale, and return those ids."""
    ids = _ids_among_features(matrix)
    for name in ids:
        _warn(
            f"{name!r} is read as a feature, but is named like an id. If it is one, leave it out ",
            "with ",
            Option("ignore", name, in_python=f"X.drop(columns={name!r}) or io.read(ignore=...)"),
            ".",
        )
    if matrix.n_features >= LEAST_GENES:
        _check_counts(matrix, transform)
    return ids


def check_balance(target: Target) -> None:
    """Warn of classes that make accuracy mislead."""
    if not isinstance(target, Classes):
        return
    sizes = target.sizes
    if sizes.max() >= _UNBALANCED * sizes.min():
        _warn(
            f"The classes are unbalanced: {target.classes[sizes.argmax()]} has {sizes.max()} "
            f"samples and {target.classes[sizes.argmin()]} has {sizes.min()}. Accuracy then "
            "rewards ignoring a small class. Use ",
            Option("scoring", "roc_auc" if len(sizes) == 2 else "balanced_accuracy"),
            " or balanced_accuracy." if len(sizes) == 2 else ".",
        )


def check_independence(variables: dict[str, np.ndarray], groups: np.ndarray | None) -> None:
    """Warn of a patient whose samples may fall in several folds."""
    is_grouped = groups is not None and len(set(groups)) < len(groups)
    for name, values in variables.items():
        present = values[~pd.isna(values)]
        n_distinct = len(set(present))
        if not 2 < n_distinct < len(present):
            continue
        if is_grouped and pd.Series(np.asarray(groups)).groupby(values).nunique().max() == 1:
            continue
        # Once patients are grouped, any other recurring id is rather a plate's.
        is_rare = len(present) <= _MOST_SAMPLES_PER_ID * n_distinct
        if PATIENT_NAME.fullmatch(name) or (is_id_name(name) and is_rare and not is_grouped):
            _warn(
                f"{name!r} has {n_distinct:,} values for {len(present):,} samples. If samples that "
                "share one come from one patient, a model can recognise the patient, and the error "
                "will be far too low. ",
                Option("groups", name, in_python="Passing it as groups"),
                " keeps them in one fold.",
            )
            return


def _check_counts(matrix: Matrix, transform: str | None) -> None:
    """Warn of counts whose depth is left in, and of logarithms that are transformed again."""
    if transform:
        values = some_values(matrix.values)
        if look_like_logarithms(values) and values.min() > 0:
            _warn(
                f"The values are fractions below {GREATEST_LOGARITHM}, as logarithms are, but ",
                Option("transform", in_python="CountTransformer"),
                " is for counts.",
            )
    depths = None if transform == "logcpm" else unequal_depths(matrix.values)
    if depths is not None:
        _warn(
            f"The values look like counts, and the samples' totals run from {depths.min():,.0f} to "
            f"{depths.max():,.0f}. If they are reads, features will be ranked by the depth of "
            "sequencing. ",
            Option("transform", "logcpm", in_python="A CountTransformer before the selector"),
            " removes it.",
        )


def _ids_among_features(matrix: Matrix) -> dict[str, np.ndarray]:
    """Return the features that are named like a patient and hold whole numbers, as ids do."""
    found = {}
    for column, name in enumerate([] if matrix.names is None else map(str, matrix.names)):
        if PATIENT_NAME.fullmatch(name):
            values = flatten(matrix.take(np.array([column]))).astype(np.float64)
            present = values[~np.isnan(values)]
            is_mostly_zero = 2 * np.count_nonzero(present) <= len(present)  # as a word's counts are
            if not (present % 1).any() and not is_mostly_zero:
                found[name] = values
    return found


def _warn(*parts: str | Option) -> None:
    warn(OptionWarning(*parts))
