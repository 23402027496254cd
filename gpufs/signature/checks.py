"""Noticing that a cohort's values are missing, or not comparable with the training data."""

import numpy as np

from gpufs._utils.errors import Option, OptionWarning
from gpufs._utils.names import listing
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.counts import GREATEST_LOGARITHM, column_totals, look_like_logarithms, some_values
from gpufs.inputs.lazy import Block, reduce_blocks
from gpufs.inputs.matrix import Matrix
from gpufs.signature.rule import ColumnSummary, Rule

ADAPT = Option("adapt", in_python="signature.adapt(X)")
MOST_LISTED = 50

_NEARLY_ALL = 0.8

# A cohort of m samples is shifted if its reference features' means have typically moved by more
# than _SHIFT + 1/√m of their deviations. Fewer features or values than these are too noisy to tell.
_SHIFT = 0.25
_LEAST_REFERENCE_FEATURES = 5
_LEAST_REFERENCE_VALUES = 30

# Without those, the rule's own features must show it, and one class alone moves them far.
_FAR = 5.0  # deviations: the typical distance of a value from its training mean
_NARROWER = 0.1  # the typical ratio of a feature's deviation to that in training
# One class alone can be that narrow. So a share of the features must also have under a share of the
# least deviation that they had in any class.
_SHARE_OF_FEATURES = 0.25
_SHARE_OF_DEVIATION = 0.25
_ENOUGH_SAMPLES = 8  # to judge by a share or a deviation

# One feature or one sample must be further off, since a cohort has many.
_ENOUGH_FEATURES = 5  # to judge a sample
_BEYOND_RANGE = 30.0  # deviations, in a quarter of the samples
_BEYOND_RANGE_IN_FEW = 100.0
_FAR_NARROWER = 0.01  # the ratio of its deviation to the least in a class

# Of counts:
_COLUMNS_EXAMINED = 2000
_LEAST_SHARE_OF_GENES = 0.5  # of those in training, for counts per million
_SIMILAR_NUMBER_OF_GENES = 0.1
_ABUNDANT = 0.02  # the share of some training sample's total
_DOMINANT = 0.05  # the share of a cohort's total


def check_values(
    rule: Rule, values: np.ndarray, reference: np.ndarray, depths: np.ndarray | None
) -> None:
    """Warn of what would make a rule's predictions mislead, given the fields of `CohortValues`."""
    _warn_of_gaps(rule, values)
    if np.isnan(values).all():
        return
    is_empty = _find_empty_samples(rule, values, depths)
    if is_empty.any():
        warn(
            f"{is_empty.sum()} sample(s) have only zeros, first in row {is_empty.argmax()}, so "
            "their predictions mean nothing."
        )
    lead = "on another scale than the signature was fitted on"
    if finding := _describe_shift(rule, reference[~is_empty]) or _describe_other_scale(
        rule, values
    ):
        warn(
            OptionWarning(
                f"The values are {lead}, or the cohort is shifted: {finding}. The predictions may "
                "then mean little. Check the units, the normalisation and the logarithm. If it was "
                "measured elsewhere, ",
                ADAPT,
                " standardises it by itself, which assumes a mix of samples like that in training.",
            )
        )
    elif finding := _describe_odd_features(rule, values) or _describe_odd_samples(
        rule, values, is_empty
    ):
        warn(
            f"The values are {lead}: {finding}. That spoils their predictions. Give them in the "
            "same units, with the same normalisation and logarithm."
        )


def warn_of_history(rule: Rule, values: np.ndarray) -> None:
    """Warn if a cohort is the training data, or if the rule did badly in its own study."""
    provenance = rule.provenance
    if len(values) == provenance.get("samples") and "adapted_to" not in provenance:
        summary = ColumnSummary.of(values)
        found = [summary.mean, summary.least, summary.greatest]
        moves = (np.array(found) - [rule.mean, rule.least, rule.greatest]) / rule.scale
        if np.allclose(moves, 0, atol=1e-5):
            note = (
                "These seem to be the samples that the signature was fitted on, so it will predict "
                "them far better than new ones."
            )
            warn(OptionWarning(note))
    if provenance.get("verdict") == "inconclusive":
        warn(OptionWarning("The signature's own study was inconclusive: it may be noise."))
    elif provenance.get("beats_chance") is False:
        warn(OptionWarning("In its own study, this signature predicted no better than chance."))
    if provenance.get("is_due_to_covariates") is True:
        note = (
            "In its own study, this signature's features were not shown to add to the variables "
            "that were kept or adjusted for."
        )
        warn(OptionWarning(note))


def _describe_shift(rule: Rule, reference: np.ndarray) -> str | None:
    """Say how far the reference features have moved, or return None if that may be noise."""
    counts = np.count_nonzero(~np.isnan(reference), axis=0)
    is_present = counts > 0
    if is_present.sum() < _LEAST_REFERENCE_FEATURES or counts.sum() < _LEAST_REFERENCE_VALUES:
        return None
    assert rule.reference is not None
    means, deviations = np.array(list(rule.reference.values()))[is_present].T
    shift = np.median(np.abs(np.nanmean(reference[:, is_present], axis=0) - means) / deviations)
    if shift <= _SHIFT + 1 / np.sqrt(np.median(counts[is_present])):
        return None
    return (
        f"features that have nothing to do with the target have typically moved by {shift:.2g} "
        "standard deviations"
    )


def _warn_of_gaps(rule: Rule, values: np.ndarray) -> None:
    is_missing = np.isnan(values)
    empty = np.flatnonzero(is_missing.mean(axis=0) >= _NEARLY_ALL)
    if len(values) >= _ENOUGH_SAMPLES and len(empty):
        who = "No sample has" if is_missing[:, empty].all() else "Few samples have"
        names = listing([rule.names[j] for j in empty], MOST_LISTED)
        warn(f"{who} a value for {names}, so the training mean stands in.")
    elif len(rule.names) > 1 and (is_blind := is_missing.all(axis=1)).any():
        warn(
            f"{is_blind.sum()} sample(s) have no value for any of the signature's features, first "
            f"in row {is_blind.argmax()}, so their predictions are a guess."
        )


def _find_empty_samples(rule: Rule, values: np.ndarray, depths: np.ndarray | None) -> np.ndarray:
    """Mark the samples without any counts, or with only zeros where training had few."""
    if depths is not None:
        return depths == 0
    return (values == 0).all(axis=1) & (np.mean(rule.least > 0) > 0.5)


def _describe_other_scale(rule: Rule, values: np.ndarray) -> str | None:
    """Say how the cohort as a whole is far off or too narrow, or return None if it is neither."""
    is_present = ~np.isnan(values)
    distance = np.median(np.abs(rule.standardized(values))[is_present])
    deviations = ColumnSummary.of(values).deviation
    varies = (deviations > 0) & (rule.greatest > rule.least)
    spread = np.median((deviations / rule.scale)[varies]) if varies.any() else 1.0
    is_below_classes = (deviations < _SHARE_OF_DEVIATION * rule.least_deviation)[varies]
    is_narrow = spread < _NARROWER and is_below_classes.mean() >= _SHARE_OF_FEATURES

    if distance > _FAR:
        return f"they typically lie {distance:.3g} standard deviations from the training means"
    if len(values) >= _ENOUGH_SAMPLES and is_narrow:
        return f"they typically have {spread:.2g} times the spread of the training data"
    return None


def _describe_odd_features(rule: Rule, values: np.ndarray) -> str | None:
    """Name the features that are on another scale, or return None if there are none."""
    present = np.ma.masked_invalid(values)
    has_enough = present.count(axis=0) >= _ENOUGH_SAMPLES
    beyond = np.maximum(present - rule.greatest, rule.least - present) / rule.scale
    limit = np.where(has_enough, _BEYOND_RANGE, _BEYOND_RANGE_IN_FEW)
    is_far = (beyond > limit).mean(axis=0).filled(0.0) >= 0.25
    deviations = ColumnSummary.of(values).deviation
    is_narrow = has_enough & (deviations > 0) & (deviations < _FAR_NARROWER * rule.least_deviation)
    odd = np.flatnonzero((is_far | is_narrow) & (rule.greatest > rule.least))
    if len(odd) == 0:
        return None
    return (
        f"those of {listing([rule.names[j] for j in odd], MOST_LISTED)} are far larger or smaller"
    )


def _describe_odd_samples(rule: Rule, values: np.ndarray, is_empty: np.ndarray) -> str | None:
    """Say how many samples lie far off, or return None if none does."""
    distances = np.ma.array(np.abs(rule.standardized(values)), mask=np.isnan(values))
    is_far = np.ma.median(distances, axis=1).filled(0.0) > _FAR
    is_far &= distances.count(axis=1) >= _ENOUGH_FEATURES
    is_far &= ~is_empty
    if not is_far.any():
        return None
    return f"those of {is_far.sum()} sample(s) lie far off, first in row {is_far.argmax()}"


def abundant_genes(logcpm: Matrix) -> list[str]:
    """Name the columns that hold much of some sample's total."""
    columns = reduce_blocks(logcpm.values, "Searching", _abundant_columns)
    return [_column_name(logcpm, column) for column in sorted(set(columns))]


def _abundant_columns(block: Block) -> list[int]:
    _, columns = (block.values > np.log2(1e6 * _ABUNDANT)).nonzero()
    return block.columns[np.unique(to_host(columns))].tolist()


def check_counts(rule: Rule, matrix: Matrix, not_counts: np.ndarray) -> None:
    """Check that a cohort has counts like those in training, but for the columns `not_counts`."""
    has_most_genes = matrix.n_features >= _LEAST_SHARE_OF_GENES * rule.n_columns
    if rule.transform == "logcpm":
        _check_number_of_genes(rule, matrix.n_features, has_most_genes)
        _warn_of_dominant_column(rule, matrix, not_counts)
    if has_most_genes:  # a few may all be scarce
        genes = np.delete(np.arange(matrix.n_features), not_counts)
        step = 1 + len(genes) // _COLUMNS_EXAMINED
        if look_like_logarithms(some_values(matrix.narrowed(genes[::step]).values)):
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


def _warn_of_dominant_column(rule: Rule, matrix: Matrix, not_counts: np.ndarray) -> None:
    abundant = rule.provenance.get("abundant_genes")
    if not isinstance(abundant, list):
        return
    totals = column_totals(matrix.values)
    totals[not_counts] = 0
    for column in np.flatnonzero(totals > _DOMINANT * totals.sum()).tolist():
        name = _column_name(matrix, column) if rule.has_names else str(column)
        if name not in abundant:
            warn(
                f"{totals[column] / totals.sum():.0%} of all the counts are in "
                f"{matrix.describe(column)}, far more than in the training data. If it is no gene, "
                "leave it out, since it adds to each sample's total."
            )


def _column_name(matrix: Matrix, column: int) -> str:
    return str(column if matrix.names is None else matrix.names[column])
