"""Giving a rule the means and scales of a cohort that was measured elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.names import find, listing
from gpufs._utils.options import bad_value, is_real_number
from gpufs._utils.warnings import warn
from gpufs.inputs.covariates import as_text
from gpufs.scoring.metrics import log_odds_of_each_class
from gpufs.signature.cohort import CANDIDATES, CohortValues, refusal_of_absent
from gpufs.signature.rule import ColumnSummary, Rule, as_reference

_LEAST_SAMPLES = 10
_ENOUGH_SAMPLES = 20
_FAR_MOVE = 1.0  # of a kept column's mean, in training deviations
_ROUNDING_OF_SHARES = 0.02  # as in 0.33 three times


def adapt_rule(rule: Rule, cohort: CohortValues, shares: Any) -> Rule:
    """Return the rule with a cohort's means and scales, less any features that the cohort lacks."""
    wanted = None if shares is None else _check_shares(shares, rule)
    n_samples = len(cohort.values)
    _check_size(n_samples)
    is_present = ~np.isnan(cohort.values).all(axis=0)
    absent = [name for name, present in zip(rule.names, is_present, strict=True) if not present]
    if 2 * len(absent) > len(rule.names):
        raise refusal_of_absent(rule, absent)
    if absent:
        note = (
            f"{len(absent)} of the signature's {len(rule.names)} features are absent, and are left "
            f"out: {listing(absent)}. Probabilities and risks are then less extreme. It is better "
            "to fit the signature with "
        )
        warn(OptionWarning(note, CANDIDATES, "."))

    values = cohort.values[:, is_present]
    rule = rule.take(np.flatnonzero(is_present))
    summary = ColumnSummary.of(values)
    # Older patients really are older, whichever laboratory measured their genes.
    is_kept = np.isin(rule.names, list(rule.kept_variables()))
    _warn_of_moved_columns(rule, summary.mean, is_kept)
    scale = np.where((summary.deviation > 0) & ~is_kept, summary.deviation, rule.scale)
    history = {"adapted_to": n_samples, "absent": [*rule.recorded("absent", list), *absent]}
    if wanted is not None and rule.classes is not None:
        history["shares"] = dict(zip(map(as_text, rule.classes), wanted.tolist(), strict=True))
    rule = replace(
        rule,
        mean=np.where(is_kept, rule.mean, summary.mean),
        scale=scale,
        least=np.where(is_kept, rule.least, summary.least),
        greatest=np.where(is_kept, rule.greatest, summary.greatest),
        least_deviation=rule.least_deviation / rule.scale * scale,
        reference=as_reference([*(rule.reference or ())], cohort.reference),
        provenance=rule.provenance | history,
    )
    if rule.has_names:
        rule = replace(rule, n_columns=max(cohort.n_columns, len(rule.names)))
    if wanted is None:
        return rule
    return replace(
        rule, intercepts=rule.intercepts + _intercept_shifts(rule.decisions(values), wanted)
    )


def _warn_of_moved_columns(rule: Rule, means: np.ndarray, is_kept: np.ndarray) -> None:
    """Warn of a kept column whose mean has moved, since it may be a gene that needs adapting."""
    may_be_gene = is_kept & ~np.isin(rule.names, list(rule.added_variables()))
    has_moved = np.abs(means - rule.mean) > _FAR_MOVE * rule.scale
    if moved := [rule.names[j] for j in np.flatnonzero(may_be_gene & has_moved)]:
        note = (
            f"Kept features are not adapted, though the mean of {listing(moved)} has moved by over "
            "a standard deviation. That is right for a clinical variable, such as age. If it was "
            "measured with the other features, put it on the training scale first."
        )
        warn(OptionWarning(note))


def _check_size(n_samples: int) -> None:
    if n_samples < _LEAST_SAMPLES:
        raise ValueError(
            f"Adapting needs at least {_LEAST_SAMPLES} samples, whose means stand for their "
            f"laboratory; got {n_samples}. Adapt to a larger cohort from there, and save that."
        )
    if n_samples < _ENOUGH_SAMPLES:
        note = (
            f"The means of only {n_samples} samples are noisy, so adapting costs some accuracy. "
            f"It is reliable from {_ENOUGH_SAMPLES}."
        )
        warn(OptionWarning(note))


def _check_shares(shares: Any, rule: Rule) -> np.ndarray:
    """Return each class's share. One class that is not named takes the rest."""
    if rule.classes is None or not rule.has_probabilities:
        raise OptionError(
            Option("shares"),
            " needs a signature that gives the probabilities of classes, as that of a study does.",
        )
    if not isinstance(shares, Mapping | pd.Series):
        raise bad_value("shares", "a dict from class to share", shares)
    known = [as_text(name) for name in rule.classes]
    found = np.full(len(known), np.nan)
    for label, share in shares.items():
        places = find(as_text(label), known)
        if len(places) != 1:
            fault = f" names {label!r}, which is none of the classes: {listing(known)}."
            raise OptionError(Option("shares"), fault)
        if not (is_real_number(share) and 0 < share < 1):
            raise bad_value("shares", "above 0 and below 1", share)
        if not np.isnan(found[places[0]]):
            raise OptionError(Option("shares"), f" names the class {known[places[0]]!r} twice.")
        found[places[0]] = share
    if np.isnan(found).sum() == 1:
        found[np.isnan(found)] = 1 - np.nansum(found)
    if not (abs(found.sum() - 1) <= _ROUNDING_OF_SHARES and found.min() > 0):
        raise OptionError(
            Option("shares"),
            f" must sum to 1 over the classes {listing(known)}, of which one may be left to take "
            f"the rest; got {dict(shares.items())}.",
        )
    return found / found.sum()


def _intercept_shifts(decisions: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return what to add to the intercepts, so that the mean probabilities are `shares`.

    That is the least point of a convex function, whose gradient is their difference. The first
    class stays where it is.
    """
    log_odds = log_odds_of_each_class(decisions)

    def loss_and_gradient(moves: np.ndarray) -> tuple[float, np.ndarray]:
        moved = log_odds + np.append(0.0, moves)
        loss = special.logsumexp(moved, axis=1).mean() - shares[1:] @ moves
        return loss, (special.softmax(moved, axis=1).mean(axis=0) - shares)[1:]

    start = np.zeros(len(shares) - 1)
    found = optimize.minimize(loss_and_gradient, start, jac=True, options={"gtol": 1e-10})
    return np.append(0.0, found.x)[-decisions.shape[1] :]
