"""Warnings of studies that would mislead: raw counts, repeated patients and unbalanced classes."""

import re
from argparse import Namespace

import numpy as np
import pandas as pd
from scipy import sparse

from gpufs.inputs.counts import sequencing_depths
from gpufs.inputs.target import Classes
from gpufs.io import Dataset
from gpufs.io.names import is_id_name
from gpufs.report.cohort import Cohort

_LEAST_GENES = 100
_LEAST_COUNT = 10  # that some value reaches; genotypes and indicators do not
_AT_A_FLOOR = 0.05  # the share of a microarray's whole numbers that were raised to a least value
_GREATEST_LOGARITHM = 32
_UNEQUAL_DEPTHS = 1.25  # the ratio of the 95th to the 5th percentile of the samples' totals
_VALUES_EXAMINED = 1 << 20
_UNBALANCED = 4  # the ratio of the largest class to the smallest
_MOST_SAMPLES_PER_ID = 20  # on average; beyond it, an id is rather a batch's or a platform's
_SUBJECT = re.compile(
    r"""(patient | participant | subject | donor | individual | person | animal | mouse | family)
        ([ _.]?(id | name | code | no\.? | nr\.? | num | number))?""",
    re.IGNORECASE | re.VERBOSE,
)


def check_counts(dataset: Dataset, options: Namespace) -> None:
    """Warn of counts whose depth is left in, and of logarithms that are transformed again."""
    if dataset.X.shape[1] < _LEAST_GENES:
        return
    values = _some_values(dataset)
    if len(values) == 0 or values.min() < 0:
        return
    are_whole = np.mean(values % 1 == 0) > 0.5  # estimated counts have some fractions
    if options.transform and not are_whole and values.max() < _GREATEST_LOGARITHM:
        options.warnings.add(
            f"The values are fractions below {_GREATEST_LOGARITHM}, as logarithms are, but "
            "--transform is for counts."
        )
    if options.transform == "logcpm" or not are_whole or values.max() < _LEAST_COUNT:
        return
    if values.min() > _LEAST_COUNT and np.mean(values == values.min()) > _AT_A_FLOOR:
        return
    depths = sequencing_depths(dataset.X)
    shallow, deep = np.quantile(depths, [0.05, 0.95])
    if deep > _UNEQUAL_DEPTHS * shallow:
        options.warnings.add(
            f"The values look like counts, and the samples' totals run from {depths.min():,.0f} to "
            f"{depths.max():,.0f}. If they are reads, features will be ranked by the depth of "
            "sequencing. --transform logcpm removes it."
        )


def _some_values(dataset: Dataset) -> np.ndarray:
    """Return values from all over X, without zeros and NaN."""
    values = dataset.X.data if sparse.issparse(dataset.X) else dataset.X.ravel(order="K")
    if len(values) > _VALUES_EXAMINED:
        values = values[np.random.default_rng(0).integers(len(values), size=_VALUES_EXAMINED)]
    return values[(values != 0) & ~np.isnan(values)].astype(np.float64)


def check_validation(cohort: Cohort, options: Namespace) -> None:
    """Warn of what would make a cross-validated error mislead."""
    if not options.groups:
        _check_independence(cohort.dataset, options)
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


def _check_independence(dataset: Dataset, options: Namespace) -> None:
    for name, values in dataset.annotations.items():
        present = values[~pd.isna(values)]
        n_distinct = len(set(present))
        if name == options.target or not 2 < n_distinct < len(present):
            continue
        is_rare = len(present) <= _MOST_SAMPLES_PER_ID * n_distinct
        if _SUBJECT.fullmatch(name) or (is_id_name(name) and is_rare):
            options.warnings.add(
                f"{name!r} has {n_distinct:,} values for {len(present):,} samples. If samples that "
                "share one come from one patient, a model can recognise the patient, and the error "
                f"will be far too low. --groups {name!r} keeps them in one fold."
            )
            return
