"""Noticing that what a signature is about to transform is not the counts that it was fitted on."""

import numpy as np

from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.counts import sequencing_depths
from gpufs.inputs.depths import are_whole, some_values
from gpufs.inputs.matrix import Matrix
from gpufs.signature.rule import Rule

GREATEST_LOGARITHM = 32

_COLUMNS_EXAMINED = 2000
_LEAST_SHARE_OF_GENES = 0.5  # of those in training, for counts per million
_SIMILAR_NUMBER_OF_GENES = 0.1
_ABUNDANT = 0.02  # the share of some training sample's total
_DOMINANT = 0.05  # the share of a cohort's total


def look_like_logarithms(values: np.ndarray) -> bool:
    return len(values) > 0 and not are_whole(values) and values.max() < GREATEST_LOGARITHM


def abundant_genes(logcpm: Matrix) -> list[str]:
    """Name the columns that hold much of some sample's total."""
    _, columns = (logcpm.values > np.log2(1e6 * _ABUNDANT)).nonzero()
    return [_name(logcpm, column) for column in np.unique(to_host(columns)).tolist()]


def check_counts(rule: Rule, matrix: Matrix, columns: np.ndarray) -> None:
    """Check a cohort before its transform. `columns` are those of the rule's features."""
    has_most_genes = matrix.n_features >= _LEAST_SHARE_OF_GENES * rule.n_columns
    if rule.transform == "logcpm":
        _check_number_of_genes(rule, matrix.n_features, has_most_genes)
        _warn_of_dominant_column(rule, matrix, columns)
    if has_most_genes:  # a few may all be scarce
        genes = np.delete(np.arange(matrix.n_features), columns[~rule.is_count])
        step = 1 + len(genes) // _COLUMNS_EXAMINED
        if look_like_logarithms(some_values(matrix.take(genes[::step]))):
            warn(
                f"The values are fractions below {GREATEST_LOGARITHM}, as logarithms are, but the "
                f"signature applies {rule.transform} itself. Give it the raw counts."
            )


def _check_number_of_genes(rule: Rule, n_columns: int, has_most_genes: bool) -> None:
    finding = (
        f"Counts per million are of a sample's total over all genes, of which the training data "
        f"had {rule.n_columns:,} and these data have {n_columns:,}."
    )
    if not has_most_genes:
        raise ValueError(f"{finding} Give the counts of all the genes.")
    if abs(n_columns / rule.n_columns - 1) > _SIMILAR_NUMBER_OF_GENES:
        warn(f"{finding} The totals may not be comparable.")


def _warn_of_dominant_column(rule: Rule, matrix: Matrix, columns: np.ndarray) -> None:
    abundant = rule.provenance.get("abundant_genes")
    if not isinstance(abundant, list):
        return
    totals = sequencing_depths(matrix.values.T)
    totals[columns[~rule.is_count]] = 0
    for column in np.flatnonzero(totals > _DOMINANT * totals.sum()).tolist():
        name = _name(matrix, column) if rule.has_names else str(column)
        if name not in abundant:
            warn(
                f"{totals[column] / totals.sum():.0%} of all the counts are in "
                f"{matrix.describe(column)}, far more than in the training data. If it is no gene, "
                "leave it out, since it adds to each sample's total."
            )


def _name(matrix: Matrix, column: int) -> str:
    return str(column if matrix.names is None else matrix.names[column])
