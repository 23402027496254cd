"""Whether a selection predicts better than chance, and one method better than another."""

from dataclasses import dataclass

import numpy as np

from gpufs.evaluation.compare import Comparison
from gpufs.evaluation.noise import margin_of_noise
from gpufs.report.analysis import Analysis
from gpufs.report.cohort import Cohort
from gpufs.report.scoring import Scoring

_LEVEL = 0.05
_DIGITS = 12  # scores that differ only by rounding are equal


@dataclass(frozen=True)
class Verdict:
    beats_chance: bool
    headline: str
    reason: str


def judge(analysis: Analysis) -> Verdict:
    """Ask for a lower error than the best constant answer's, by more than noise.

    Noise is judged by the permutation test if it had enough permutations to reach the level, and
    otherwise by a one-sided t-test over the folds, corrected for their shared rows.
    """
    evaluation = analysis.evaluation
    splits = tuple(split for repeat in evaluation.splits for split in repeat)
    by_repeat = zip(evaluation.scores, evaluation.splits, strict=True)
    scores = np.concatenate([row[: len(its_splits)] for row, its_splits in by_repeat])
    gains = (scores - analysis.scoring.of_chance(analysis.cohort, splits)).round(_DIGITS)

    n_permutations = len(evaluation.permutation_scores)
    if evaluation.p_value is not None and 1 / (1 + n_permutations) <= _LEVEL:
        is_clear = evaluation.p_value <= _LEVEL
        test = f"p = {evaluation.p_value:.2g} from {n_permutations:,} permutations of the labels"
    else:
        is_clear = np.nanmean(gains) > margin_of_noise(gains, splits, 1 - _LEVEL)
        test = f"by a corrected t-test over the folds, at {_LEVEL:.0%}"

    failed = "These features predict no better than chance"
    overall = analysis.scoring.of_chance(analysis.cohort).item()
    if np.nanmean(gains) <= 0 or np.nanmean(scores) <= overall:
        return Verdict(False, f"{failed}.", "Always giving the same answer does at least as well.")
    if not is_clear:
        return Verdict(
            False,
            f"{failed}, as far as these samples can show.",
            f"Their lead over always giving the same answer is within the noise ({test}).",
        )
    return Verdict(
        True,
        "These features predict better than chance.",
        f"Their lead over always giving the same answer is beyond the noise ({test}).",
    )


def judge_comparison(comparison: Comparison, cohort: Cohort, scoring: Scoring) -> list[str]:
    """Say in sentences which method leads, which cannot be told from it, and what chance scores."""
    table = comparison.to_frame()
    best = table.loc[table.mean_score.idxmax()]
    others = table[(table.n_features == best.n_features) & (table.method != best.method)]
    findings = [
        f"The best mean {scoring.name} is {best.mean_score:.3g}, by {best.method} with "
        f"{best.n_features} features. Always giving the same answer scores "
        f"{scoring.of_chance(cohort).item():.3g}."
    ]
    if level := others.method[others.within_noise].tolist():
        findings.append(f"At that size, these are within the noise of it: {', '.join(level)}.")
    if worse := others.method[~others.within_noise].tolist():
        findings.append(f"At that size, these are clearly worse: {', '.join(worse)}.")

    scores = comparison.scores[best.method][:, comparison.n_features == best.n_features][:, 0]
    gains = (scores - scoring.of_chance(cohort, comparison.splits)).round(_DIGITS)
    if not np.nanmean(gains) > margin_of_noise(gains, comparison.splits):
        findings.insert(
            0, "Even the best is no better than chance, as far as these samples can show."
        )
    return findings
