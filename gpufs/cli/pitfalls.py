"""Warnings of studies that would mislead: raw counts, repeated patients and unbalanced classes."""

import re
from argparse import Namespace

import numpy as np
import pandas as pd

from gpufs._utils.names import find
from gpufs.inputs.depths import LEAST_GENES, some_values, unequal_depths
from gpufs.inputs.target import Classes
from gpufs.io import Dataset
from gpufs.io.arrays import flatten
from gpufs.io.names import is_id_name
from gpufs.report.cohort import Cohort
from gpufs.signature.counts import GREATEST_LOGARITHM, look_like_logarithms

_UNBALANCED = 4  # the ratio of the largest class to the smallest
_MOST_SAMPLES_PER_ID = 20  # on average; beyond it, an id is rather a batch's or a platform's
_PERSON = "(patient|participant|subject|donor|individual|person|animal|mouse|rat|family)"
_CODE = r"[ _.-]?(id|name|code|barcode|uuid|no\.?|nr\.?|num|number|\#)"
# Only a code may have other words before it: bcr_patient_barcode, but not age_of_patient.
_SUBJECT = re.compile(rf"{_PERSON}|(.*[ _.-])?{_PERSON}{_CODE}|u?subjid", re.IGNORECASE)


def check_counts(dataset: Dataset, options: Namespace) -> None:
    """Warn of counts whose depth is left in, and of logarithms that are transformed again."""
    if dataset.X.shape[1] < LEAST_GENES:
        return
    values = some_values(dataset.X)
    if options.transform and look_like_logarithms(values) and values.min() > 0:
        options.warnings.add(
            f"The values are fractions below {GREATEST_LOGARITHM}, as logarithms are, but "
            "--transform is for counts."
        )
    depths = None if options.transform == "logcpm" else unequal_depths(dataset.X)
    if depths is not None:
        options.warnings.add(
            f"The values look like counts, and the samples' totals run from {depths.min():,.0f} to "
            f"{depths.max():,.0f}. If they are reads, features will be ranked by the depth of "
            "sequencing. --transform logcpm removes it."
        )


def check_validation(cohort: Cohort, options: Namespace) -> None:
    """Warn of what would make a cross-validated error mislead."""
    target = cohort.samples.target
    if isinstance(target, Classes) and options.scoring is None:
        sizes = target.sizes
        if sizes.max() >= _UNBALANCED * sizes.min():
            better = "roc_auc or balanced_accuracy" if len(sizes) == 2 else "balanced_accuracy"
            options.warnings.add(
                f"The classes are unbalanced: {target.classes[sizes.argmax()]} has {sizes.max()} "
                f"samples and {target.classes[sizes.argmin()]} has {sizes.min()}. Accuracy then "
                f"rewards ignoring a small class. Use --scoring {better}."
            )


def check_ids(dataset: Dataset, groups: np.ndarray | None, options: Namespace) -> None:
    """Warn of ids among the features, and of a patient whose samples may fall in several folds."""
    among_features = _ids_among_features(dataset)
    for name in among_features:
        options.warnings.add(
            f"{name!r} is read as a feature, but is named like an id. If it is one, leave it out "
            f"with --ignore {name!r}."
        )
    if options.command != "select":
        _check_independence(dataset.annotations | among_features, groups, options)


def _ids_among_features(dataset: Dataset) -> dict[str, np.ndarray]:
    """Return the features that are named like a patient and hold whole numbers, as ids do."""
    found = {}
    for column, name in enumerate(dataset.feature_names):
        if _SUBJECT.fullmatch(name):
            values = flatten(dataset.X[:, [column]]).astype(np.float64)
            present = values[~np.isnan(values)]
            is_mostly_zero = 2 * np.count_nonzero(present) <= len(present)  # as a word's counts are
            if not (present % 1).any() and not is_mostly_zero:
                found[name] = values
    return found


def _check_independence(
    variables: dict[str, np.ndarray], groups: np.ndarray | None, options: Namespace
) -> None:
    is_grouped = groups is not None and len(set(groups)) < len(groups)
    for name, values in variables.items():
        present = values[~pd.isna(values)]
        n_distinct = len(set(present))
        if find(options.target, [name]) or not 2 < n_distinct < len(present):
            continue
        if is_grouped and pd.Series(groups).groupby(values).nunique().max() == 1:
            continue
        # Once patients are grouped, any other recurring id is rather a plate's.
        is_rare = len(present) <= _MOST_SAMPLES_PER_ID * n_distinct
        if _SUBJECT.fullmatch(name) or (is_id_name(name) and is_rare and not is_grouped):
            options.warnings.add(
                f"{name!r} has {n_distinct:,} values for {len(present):,} samples. If samples that "
                "share one come from one patient, a model can recognise the patient, and the error "
                f"will be far too low. --groups {name!r} keeps them in one fold."
            )
            return
