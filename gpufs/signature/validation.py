"""`validate`: what a referee asks of a signature in a cohort that it has never seen."""

import math
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from gpufs._utils.errors import OptionWarning
from gpufs._utils.names import find, listing
from gpufs._utils.pickles import Versioned
from gpufs._utils.saving import provenance, write_atomically
from gpufs._utils.warnings import recorded, warn
from gpufs.inference import curves
from gpufs.inference.added_value import p_of_added_value
from gpufs.inference.chance import LEVEL
from gpufs.inference.cohort_scores import score_cohort
from gpufs.inputs.covariates import as_text, as_texts, check_confounders, names_of_columns
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered
from gpufs.inputs.target import Classes, Continuous, Survival, Target, describe_target
from gpufs.inputs.target_checks import as_vector, check_survival, is_structured
from gpufs.scoring.metrics import predictions_of
from gpufs.signature.checks import check_values, warn_of_history
from gpufs.signature.cohort import read_cohort
from gpufs.signature.estimator import Signature, rule_of
from gpufs.signature.rule import Rule

_TITLES = {
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "brier_score": "Brier score",
    "calibration_slope": "calibration slope",
    "rmse": "root mean squared error",
    "r2": "R²",
    "hazard_ratio": "hazard ratio for one standard deviation",
}


class UnscorableError(ValueError):
    """A cohort's labels allow no score, though its samples can be predicted."""


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Versioned):
    """A signature's scores on a cohort. Print it for a summary.

    Attributes
    ----------
    scores : dict from a name to (value, low, high), with a 95% interval
        For classes: "accuracy", "balanced_accuracy" and each "recall_CLASS"; for two, "roc_auc";
        and with probabilities "brier_score" and "calibration_slope". Of two classes, the recall of
        the cases is the sensitivity, and that of the others is the specificity. For a measurement:
        "rmse" and "r2". For survival: "concordance" and "hazard_ratio". One that the cohort does
        not define is left out.
    positive_class : the second of two classes, which the curves are drawn for; otherwise None
    confusion : frame with a row for each true class, or None
    log_rank_p_value : float or None
        For survival, whether the two risk groups differ. Their cut was fixed in training.
    added_value_p_value : float or None
        With covariates, whether the score says more of the target than they do.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> signature = gpufs.SignatureCV(n_features=20).fit(X[::2], y[::2])
    >>> list(gpufs.validate(signature, X[1::2], y[1::2]).to_frame())
    ['score', 'value', 'low', 'high']
    """

    scores: dict[str, tuple[float, float, float]]
    positive_class: Any
    log_rank_p_value: float | None
    added_value_p_value: float | None
    summary: dict[str, Any] = field(default_factory=dict)  # what the page says of its making
    exhibits: dict[str, Any] = field(default_factory=dict)  # what it draws

    @property
    def confusion(self) -> pd.DataFrame | None:
        if "confusion" not in self.exhibits:
            return None
        names, counts = zip(*self.exhibits["confusion"], strict=True)
        return pd.DataFrame(counts, pd.Index(names, name="true"), pd.Index(names, name="predicted"))

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each score."""
        rows = [(name, *interval) for name, interval in self.scores.items()]
        return pd.DataFrame(rows, columns=["score", "value", "low", "high"])

    def save_report(self, path: str | PathLike[str]) -> None:
        """Write one HTML page that needs no other file."""
        from gpufs.report.page import render_validation  # matplotlib is slow to import

        write_atomically(Path(path), render_validation(self.summary, self.exhibits))

    def __repr__(self) -> str:
        line = "{title}: {shown_value} (95% interval {shown_interval})"
        lines = [line.format(**row) for row in self.summary["scores"]]
        if (confusion := self.confusion) is not None:
            lines.append(confusion.to_string())
        return "\n".join([*lines, *self.summary["findings"]])


def validate(
    signature: Signature, X: Any, y: Any, *, covariates: Any = None, groups: Any = None
) -> Validation:
    """Score a fitted signature on a cohort with labels. Nothing is fitted, and nothing is adapted.

    Parameters
    ----------
    signature : a fitted `Signature` or `SignatureCV`
    X : the cohort, as for `signature.predict`
    y : classes, measurements or survival
        A sample without a label, or of an unknown class, is left out with a warning.
    covariates : array or frame with a row for each sample
        Clinical variables, read as `confounders` are. The score is tested for adding to them.
    groups : array of shape (n_samples,)
        Samples that share a value, such as one patient's, are not taken to be independent.

    Examples
    --------
    >>> import gpufs
    >>> srbct = gpufs.datasets.load_srbct()
    >>> X, y, train = srbct.data, srbct.target, srbct.is_train
    >>> signature = gpufs.SignatureCV().fit(X[train], y[train])
    >>> accuracy, low, high = gpufs.validate(signature, X[~train], y[~train]).scores["accuracy"]
    >>> accuracy > 0.9 > low
    True
    """
    if not isinstance(signature, Signature):
        raise TypeError(
            "signature must be a Signature or a SignatureCV, such as a study's .signature; got "
            f"{type(signature).__name__}."
        )
    check_is_fitted(signature)
    if y is None:
        raise ValueError("validate needs the cohort's labels as y. Without them, use predict.")
    rule = rule_of(signature)
    with recorded() as warnings:
        warn_if_reordered(X, y=y, covariates=covariates, groups=groups)
        cohort = read_cohort(rule, X)
        check_values(rule, cohort.values, cohort.reference, cohort.depths)
        warn_of_history(rule, cohort.values)
        result = validate_decisions(rule, rule.decisions(cohort.values), y, covariates, groups)
    record = {"warnings": list(map(str, warnings)), "provenance": provenance({})}
    return replace(result, summary=result.summary | record)


def validate_decisions(
    rule: Rule, decisions: np.ndarray, y: Any, covariates: Any, groups: Any
) -> Validation:
    """Return the `Validation` of decision values (samples, problems) that a rule has given."""
    rows, target = _read_labels(rule, y, len(decisions))
    known = check_samples(Continuous(decisions[:, 0]), groups=groups)
    if covariates is not None:
        known = replace(known, confounders=check_confounders(covariates, len(known), "covariate"))
    samples = replace(known.take(rows), target=target)
    decisions = decisions[rows]
    scores = score_cohort(target, decisions, samples.units, rule.has_probabilities)
    _warn_of_undefined(rule, target, scores)

    findings = []
    log_rank = added_value = None
    if isinstance(target, Survival) and scores:
        log_rank, finding = _compare_risk_groups(samples, decisions[:, 0] > rule.risk_cut)
        findings.append(finding)
    if isinstance(target, Continuous) and "r2" in scores:
        baseline = f"{target.values.std():.{_decimals('rmse', scores['rmse'].value)}f}"
        findings.append(f"Guessing the cohort's own mean for every sample errs by {baseline}.")
    if samples.confounders is not None:
        added_value = p_of_added_value(decisions, target, samples.confounders, samples.units, 1)
        verb = "adds" if added_value <= LEVEL else "is not shown to add"
        given = names_of_columns(covariates, "")
        names = listing(given) if all(given) else "the covariates"
        findings.append(f"The score {verb} to {names} (p = {added_value:.2g}).")

    classes = [] if rule.classes is None else rule.classes.tolist()
    summary = {
        "data": {
            "samples": len(rows),
            "groups": None if groups is None else len(np.unique(samples.units)),
            "target": describe_target(target),
            "notes": [],
        },
        "signature": _describe_signature(rule),
        "scores": [_row_of_score(name, *interval) for name, interval in scores.items()],
        "findings": findings,
    }
    predicted = predictions_of(decisions[None], target)[0]
    return Validation(
        scores={name: (value, low, high) for name, (value, low, high) in scores.items()},
        positive_class=classes[1] if len(classes) == 2 else None,
        log_rank_p_value=log_rank,
        added_value_p_value=added_value,
        summary=summary,
        exhibits=curves.prediction_curves(
            target, decisions, predicted, rule.has_probabilities, rule.risk_cut
        ),
    )


def _row_of_score(name: str, value: float, low: float, high: float) -> dict[str, Any]:
    decimals = _decimals(name, value)
    return {
        "name": name,
        "title": _TITLES.get(name, name.replace("recall_", "recall of ", 1)),
        "value": value,
        "low": low,
        "high": high,
        "shown_value": f"{value:.{decimals}f}",
        "shown_interval": f"{low:.{decimals}f} to {high:.{decimals}f}",
    }


def _decimals(name: str, value: float) -> int:
    """Return how many decimals to show. A small error needs more, to show three digits."""
    if name == "rmse" and 0 < value < 1:
        return 2 - math.floor(math.log10(value))
    return 3


def _describe_signature(rule: Rule) -> dict[str, Any]:
    """Return what the page says of the rule. The provenance of a file may hold anything."""
    shares = rule.recorded("shares", dict).items()
    return rule.provenance | {
        "features": len(rule.names),
        "absent": rule.recorded("absent", list),
        "shares": {name: share for name, share in shares if isinstance(share, float)},
    }


def _read_labels(rule: Rule, y: Any, n_samples: int) -> tuple[np.ndarray, Target]:
    """Return the rows that can be scored, and their target as the rule knows it."""
    if (
        rule.kind == Survival.kind
        and is_structured(y)
        and len(y.dtype) == 2
        and len(y) == n_samples
    ):
        is_missing = pd.isna(y[y.dtype.names[1]])
    elif rule.kind == Survival.kind:
        check_survival(y, n_samples)  # which says what is wrong
    elif is_structured(y):
        raise UnscorableError(f"y is survival, but the signature's target is {rule.kind}.")
    else:
        y = as_vector(y, n_samples)
        is_missing = pd.isna(y)
    if is_missing.all():
        raise UnscorableError("No sample has a label.")
    if is_missing.any():
        warn(f"{is_missing.sum():,} sample(s) have no label, and are not scored.")
    rows = np.flatnonzero(~is_missing)

    if rule.kind == Survival.kind:
        return rows, check_survival(y[rows], len(rows))
    if rule.classes is not None:
        numbers = _class_numbers(y[rows], rule.classes)
        return rows[numbers >= 0], Classes(numbers[numbers >= 0], rule.classes)
    values = pd.Series(y[rows]).infer_objects().to_numpy()
    if values.dtype.kind not in "biuf" or np.isinf(values).any():
        raise UnscorableError(
            "The signature predicts a measurement, so its labels must be numbers."
        )
    return rows, Continuous(values.astype(np.float64))


def _class_numbers(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's place among the signature's classes, or −1."""
    known = [as_text(name) for name in classes]
    labels, places = np.unique(as_texts(y), return_inverse=True)
    matches = [find(label, known) for label in labels.tolist()]
    numbers = np.array([found[0] if len(found) == 1 else -1 for found in matches])
    if (numbers < 0).any():
        message = (
            f"{np.sum(numbers[places] < 0):,} of {len(y):,} samples are not scored, since their "
            f"labels, {listing([*labels[numbers < 0]])}, are none of the signature's classes: "
            f"{listing(known)}."
        )
        if (numbers < 0).all():
            raise UnscorableError(message)
        warn(OptionWarning(message))
    return numbers[places]


def _warn_of_undefined(rule: Rule, target: Target, scores: dict[str, Any]) -> None:
    note = None
    if isinstance(target, Classes) and np.count_nonzero(target.sizes) == 1:
        note = (
            f"The cohort has only one class, {target.classes[target.values[0]]}, so it cannot show "
            "that the signature tells classes apart. The accuracy is that class's recall."
        )
        if "adapted_to" in rule.provenance:
            note += " Adapting to one class alone makes about half of it look like another."
    elif isinstance(target, Survival) and not scores:
        note = "There is no concordance, since no sample outlasts an event."
    elif isinstance(target, Continuous) and "r2" not in scores:
        note = "There is no R², since the labels do not vary."
    if note:
        warn(OptionWarning(note))


def _compare_risk_groups(samples: Samples, is_high: np.ndarray) -> tuple[float | None, str]:
    assert isinstance(samples.target, Survival)
    sizes = (
        f"The cut that was fixed in training puts {np.sum(is_high):,} samples at higher risk and "
        f"{np.sum(~is_high):,} at lower"
    )
    if len(np.unique(samples.units)) < len(samples):
        return None, f"{sizes}. There is no log-rank test, since it needs independent samples."
    p_value = curves.log_rank_p_value(samples.target, is_high)
    if p_value is None:
        return None, f"{sizes}, so the groups cannot be compared."
    return p_value, f"{sizes} (log-rank p = {p_value:.2g})."
