"""Whether a selection predicts better than chance, and one method better than another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gpufs._utils.names import listing
from gpufs.evaluation.compare import Comparison
from gpufs.evaluation.evaluate import Evaluation, evaluate
from gpufs.evaluation.noise import margin_of_noise
from gpufs.report.analysis import Analysis
from gpufs.report.cohort import Cohort
from gpufs.report.covariates import covariate_names, score_covariates
from gpufs.report.methods.interface import Method
from gpufs.report.scoring import Scoring

_LEVEL = 0.05
_LEAST_PERMUTATIONS = 19  # that can reach the level
_DIGITS = 12  # scores that differ only by rounding are equal


@dataclass(frozen=True)
class Verdict:
    beats_chance: bool
    headline: str
    reason: str
    # These are None unless variables are kept or adjusted for.
    covariates_error: float | None = None  # of those variables alone
    is_due_to_covariates: bool | None = None


def judge(analysis: Analysis) -> Verdict:
    """Ask whether the features beat chance, and add to any kept and adjusted-for variables."""
    cohort, scoring = analysis.cohort, analysis.scoring
    verdict = _against_chance(analysis)
    if not (names := covariate_names(cohort)):
        return verdict
    alone, together, explains = _against_covariates(cohort, scoring, analysis.evaluation)
    error = scoring.errors(alone).item()
    figures = (
        f"On the same folds, the error of {listing(names)} alone is {scoring.spell(error)}, and "
        f"with the selected features {scoring.spell(scoring.errors(together).item())}."
    )
    if verdict.beats_chance and explains:
        headline = _deny_gain("the selected features", names, together > alone)
        reason = f"{figures} The model does beat chance, but the features may have no part in that."
        return Verdict(True, headline, reason, covariates_error=error, is_due_to_covariates=True)
    reason = f"{verdict.reason} {figures}"
    return replace(verdict, reason=reason, covariates_error=error, is_due_to_covariates=False)


def _against_chance(analysis: Analysis) -> Verdict:
    """Ask for a lower error than that of the best guess without features, by more than noise.

    Noise is judged by the permutation test if it had enough permutations to reach the level, and
    otherwise by a one-sided t-test over the folds, corrected for their shared rows.
    """
    evaluation = analysis.evaluation
    splits = tuple(split for repeat in evaluation.splits for split in repeat)
    by_repeat = zip(evaluation.scores, evaluation.splits, strict=True)
    scores = np.concatenate([row[: len(its_splits)] for row, its_splits in by_repeat])
    gains = (scores - analysis.scoring.of_chance(analysis.cohort, splits)).round(_DIGITS)

    is_clear = np.nanmean(gains) > margin_of_noise(gains, splits, 1 - _LEVEL)
    test = f" (by a corrected t-test over the folds, at {_LEVEL:.0%})"
    permuted = ""
    if evaluation.p_value is not None:
        n_permutations = len(evaluation.permutation_scores)
        permuted = (
            f" p = {evaluation.p_value:.2g} from {n_permutations:,} permutations of the labels"
        )
        if n_permutations >= _LEAST_PERMUTATIONS:
            is_clear = evaluation.p_value <= _LEVEL
            test = ""
        else:
            permuted += f", but {_LEAST_PERMUTATIONS} are needed to reach {_LEVEL:g}"
        permuted += "."

    failed = "These features predict no better than chance"
    overall = analysis.scoring.of_chance(analysis.cohort).item()
    if np.nanmean(gains) <= 0 or np.nanmean(scores) <= overall:
        reason = f"Guessing without them does at least as well.{permuted}"
        return Verdict(False, f"{failed}.", reason)
    if not is_clear:
        reason = f"Their lead over guessing is within the noise{test}.{permuted}"
        return Verdict(False, f"{failed}, as far as these samples can show.", reason)
    reason = f"Their lead over guessing is beyond the noise{test}.{permuted}"
    return Verdict(True, "These features predict better than chance.", reason)


def _against_covariates(
    cohort: Cohort, scoring: Scoring, evaluation: Evaluation
) -> tuple[float, float, bool]:
    """Return the variables' mean score alone and with the features, and whether they explain it.

    They do if they score above chance, and the features' gain is within the noise.
    """
    scores = score_covariates(cohort, evaluation)
    leads = (scores.alone - scoring.of_chance(cohort, scores.splits)).round(_DIGITS)
    gains = (scores.with_features - scores.alone).round(_DIGITS)
    is_clear = np.nanmean(gains) > margin_of_noise(gains, scores.splits, 1 - _LEVEL)
    explains = bool(np.nanmean(leads) > 0 and not is_clear)
    return float(np.nanmean(scores.alone)), float(np.nanmean(scores.with_features)), explains


def _deny_gain(features: str, names: list[str], has_lead: bool) -> str:
    if has_lead:
        return f"What {features} add to {listing(names)} is within the noise."
    return f"{features.capitalize()} add nothing to {listing(names)}."


def judge_comparison(
    comparison: Comparison, methods: Mapping[str, Method], cohort: Cohort, scoring: Scoring
) -> list[str]:
    """Say in sentences which method leads, which cannot be told from it, and what chance scores."""
    table = comparison.to_frame()
    best = table.loc[table.mean_score.idxmax()]
    others = table[(table.n_features == best.n_features) & (table.method != best.method)]
    findings = [
        f"The best mean {scoring.name} is {best.mean_score:.3g}, by {best.method} with "
        f"{best.n_features} features. Guessing without features scores "
        f"{scoring.of_chance(cohort).item():.3g}."
    ]
    if level := others.method[others.within_noise].tolist():
        findings.append(f"At that size, these are within the noise of it: {', '.join(level)}.")
    if worse := others.method[~others.within_noise].tolist():
        findings.append(f"At that size, these are clearly worse: {', '.join(worse)}.")

    if names := covariate_names(cohort):
        selector = methods[best.method].selector(int(best.n_features))
        X, y = cohort.matrix, cohort.dataset.y
        again = evaluate(selector, X, y, cv=comparison.splits, scoring=scoring.name, **cohort.known)
        alone, together, explains = _against_covariates(cohort, scoring, again)
        findings.append(
            f"On the same folds, the score of {listing(names)} alone is {alone:.3g}, and with the "
            f"best method's features {together:.3g}."
        )
        if explains:
            findings.insert(0, _deny_gain("even the best features", names, together > alone))

    scores = comparison.scores[best.method][:, comparison.n_features == best.n_features][:, 0]
    gains = (scores - scoring.of_chance(cohort, comparison.splits)).round(_DIGITS)
    if not np.nanmean(gains) > margin_of_noise(gains, comparison.splits):
        findings.insert(
            0, "Even the best is no better than chance, as far as these samples can show."
        )
    return findings
