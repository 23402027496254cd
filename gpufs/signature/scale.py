"""Noticing that a cohort's values are missing, or not comparable with the training data."""

from collections.abc import Sequence

import numpy as np

from gpufs._utils.warnings import warn
from gpufs.signature.rule import Rule

_MOST_LISTED = 50
_NEARLY_ALL = 0.8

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

# One feature or one sample must be further off, since a cohort has many.
_ENOUGH_FEATURES = 5  # to judge a sample
_BEYOND_RANGE = 30.0  # deviations, in a quarter of the samples
_BEYOND_RANGE_IN_FEW = 100.0
_FAR_NARROWER = 0.01  # the ratio of its deviation to the least in a class


def check_values(rule: Rule, values: np.ndarray, depths: np.ndarray | None) -> None:
    """Warn of the transformed `values` (samples, features) of a cohort. `depths` are for logcpm."""
    _warn_of_gaps(rule, values)
    if np.isnan(values).all():
        return
    is_empty = _find_empty_samples(rule, values, depths)
    if is_empty.any():
        warn(
            f"{is_empty.sum()} sample(s) have only zeros, first in row {is_empty.argmax()}, so "
            "their predictions mean nothing."
        )
    finding = _of_all(rule, values) or _of_features(rule, values)
    if finding := finding or _of_samples(rule, values, is_empty):
        warn(
            f"The values are on another scale than the signature was fitted on: {finding}. Its "
            "predictions then mean little. Give them in the same units, with the same "
            "normalisation and logarithm."
        )


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(map(repr, names[:_MOST_LISTED]))
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED} more"


def _warn_of_gaps(rule: Rule, values: np.ndarray) -> None:
    is_missing = np.isnan(values)
    empty = np.flatnonzero(is_missing.mean(axis=0) >= _NEARLY_ALL)
    if len(values) >= _ENOUGH_SAMPLES and len(empty):
        who = "No sample has" if is_missing[:, empty].all() else "Few samples have"
        warn(
            f"{who} a value for {listed([rule.names[j] for j in empty])}, so the training mean "
            "stands in."
        )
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


def _of_all(rule: Rule, values: np.ndarray) -> str | None:
    is_present = ~np.isnan(values)
    distance = np.median(np.abs(rule.standardized(values))[is_present])
    outside = ((values < rule.least) | (values > rule.greatest))[is_present].mean()
    deviations = np.ma.masked_invalid(values).std(axis=0).filled(0.0)
    varies = (deviations > 0) & (rule.greatest > rule.least)
    spread = np.median((deviations / rule.scale)[varies]) if varies.any() else 1.0
    is_below_classes = (deviations < _SHARE_OF_DEVIATION * rule.least_deviation)[varies]
    is_narrow = spread < _NARROWER and is_below_classes.mean() >= _SHARE_OF_FEATURES
    has_enough = len(values) >= _ENOUGH_SAMPLES

    if distance > _FAR:
        return f"they typically lie {distance:.3g} standard deviations from the training means"
    if outside > _MOSTLY_OUTSIDE and (has_enough or is_present.sum() >= 2 * _ENOUGH_SAMPLES):
        return f"they lie outside the range of the training data in {outside:.0%} of cases"
    if has_enough and (spread > _WIDER or is_narrow):
        return f"they typically have {spread:.2g} times the spread of the training data"
    return None


def _of_features(rule: Rule, values: np.ndarray) -> str | None:
    present = np.ma.masked_invalid(values)
    has_enough = present.count(axis=0) >= _ENOUGH_SAMPLES
    beyond = np.maximum(present - rule.greatest, rule.least - present) / rule.scale
    limit = np.where(has_enough, _BEYOND_RANGE, _BEYOND_RANGE_IN_FEW)
    is_far = (beyond > limit).mean(axis=0).filled(0.0) >= 0.25
    deviations = present.std(axis=0).filled(0.0)
    is_narrow = has_enough & (deviations > 0) & (deviations < _FAR_NARROWER * rule.least_deviation)
    odd = np.flatnonzero((is_far | is_narrow) & (rule.greatest > rule.least))
    if len(odd) == 0:
        return None
    return f"those of {listed([rule.names[j] for j in odd])} are far larger or smaller"


def _of_samples(rule: Rule, values: np.ndarray, is_empty: np.ndarray) -> str | None:
    distances = np.ma.array(np.abs(rule.standardized(values)), mask=np.isnan(values))
    is_far = np.ma.median(distances, axis=1).filled(0.0) > _FAR
    is_far &= distances.count(axis=1) >= _ENOUGH_FEATURES
    is_far &= ~is_empty
    if not is_far.any():
        return None
    return f"those of {is_far.sum()} sample(s) lie far off, first in row {is_far.argmax()}"
