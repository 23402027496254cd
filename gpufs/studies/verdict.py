"""Whether a selection predicts better than chance, and one method better than another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpufs import backends
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import listing
from gpufs._utils.options import bad_value
from gpufs._utils.pickles import Versioned
from gpufs.evaluation.compare import Comparison
from gpufs.evaluation.evaluate import Evaluation, evaluate
from gpufs.inference.added_value import score_with_covariates
from gpufs.inference.chance import LEVEL, gains_over, is_beyond_noise, score_chance
from gpufs.inference.intervals import margin_of_noise
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Folds, Split
from gpufs.scoring import metrics
from gpufs.scoring.subsets import SubsetScorer
from gpufs.scoring.suitability import check_scoring_is_possible, needs_varied_targets
from gpufs.studies import pitfalls
from gpufs.studies.data import StudyData
from gpufs.studies.methods.interface import Method

_LEAST_PERMUTATIONS = 19  # that can reach the level


@dataclass(frozen=True)
class Scoring:
    """The score by which a study is judged, and the error that is shown for it."""

    name: str  # scikit-learn's, or "concordance"

    @classmethod
    def check(cls, name: str | None, target: Target, has_probabilities: bool = False) -> Self:
        """Take the usual score for None, and refuse one that the linear models cannot give."""
        if name is None:
            pitfalls.check_balance(target)
            return cls(metrics.usual_scoring(target))
        if not isinstance(name, str):
            raise bad_value("scoring", "the name of a score, such as 'roc_auc'", name)
        SubsetScorer(None, name).check_suits(target)
        check_scoring_is_possible(name, target, has_probabilities)
        if isinstance(target, Classes) and metrics.is_for_measurements(name):
            raise OptionError(
                Option("scoring", name),
                " is for measurements, but the target is classes. Use accuracy, for example.",
            )
        return cls(name)

    @property
    def error_name(self) -> str:
        return metrics.describe_error(self.name)

    def errors(self, scores: Any) -> np.ndarray:
        return metrics.as_errors(self.name, scores)

    def spell(self, score: float) -> str:
        """Write the error that goes with a score."""
        return metrics.spell_error(self.name, self.errors(score).item())

    def of_chance(self, target: Target, splits: Sequence[Split] | None = None) -> np.ndarray:
        """Score the best guess without features on each split's test rows, or on all the rows."""
        tests = [np.arange(len(target.values))] if splits is None else [test for _, test in splits]
        return score_chance(self.name, target, tests)

    def folds(self, samples: Samples, n_folds: int, seed: int) -> Folds:
        """Return shuffled folds: `n_folds`, or fewer if the score is not defined on so many."""
        possible = Folds(n_folds, seed, needs_varied_targets(self.name)).split(samples)
        return Folds(len(possible), seed)


@dataclass(frozen=True)
class Verdict(Versioned):
    """What a nested evaluation shows. As text, it is the headline and the reason."""

    beats_chance: bool
    headline: str
    reason: str
    # These are None unless variables are kept or adjusted for.
    covariates_error: float | None = None  # of those variables alone
    is_due_to_covariates: bool | None = None

    def __str__(self) -> str:
        return f"{self.headline} {self.reason}"


def judge(data: StudyData, scoring: Scoring, evaluation: Evaluation) -> Verdict:
    """Ask whether the features beat chance, and add to any kept and adjusted-for variables."""
    verdict = _against_chance(data, scoring, evaluation)
    if not (names := data.covariate_names):
        return verdict
    alone, together, explains = _against_covariates(data, scoring, evaluation)
    error = scoring.errors(alone).item()
    figures = (
        f"On the same folds, the error of {listing(names)} alone is {scoring.spell(alone)}, and "
        f"with the selected features {scoring.spell(together)}."
    )
    if verdict.beats_chance and explains:
        headline = _deny_gain("the selected features", names, together > alone)
        reason = f"{figures} The model does beat chance, but the features may have no part in that."
        return Verdict(True, headline, reason, covariates_error=error, is_due_to_covariates=True)
    reason = f"{verdict.reason} {figures}"
    return replace(verdict, reason=reason, covariates_error=error, is_due_to_covariates=False)


def _against_chance(data: StudyData, scoring: Scoring, evaluation: Evaluation) -> Verdict:
    """Ask for a lower error than that of the best guess without features, by more than noise.

    Noise is judged by the permutation test if it had enough permutations to reach the level, and
    otherwise by a one-sided t-test over the folds, corrected for their shared rows.
    """
    splits = evaluation.all_splits
    scores = evaluation.all_scores
    gains = gains_over(scores, scoring.of_chance(data.target, splits))

    is_clear = is_beyond_noise(gains, splits)
    test = f" (by a corrected t-test over the folds, at {LEVEL:.0%})"
    permuted = ""
    if evaluation.p_value is not None:
        n_permutations = len(evaluation.permutation_scores)
        permuted = (
            f" p = {evaluation.p_value:.2g} from {n_permutations:,} permutations of the labels"
        )
        if n_permutations >= _LEAST_PERMUTATIONS:
            is_clear = evaluation.p_value <= LEVEL
            test = ""
        else:
            permuted += f", but {_LEAST_PERMUTATIONS} are needed to reach {LEVEL:g}"
        permuted += "."

    failed = "These features predict no better than chance"
    overall = scoring.of_chance(data.target).item()
    if np.nanmean(gains) <= 0 or np.nanmean(scores) <= overall:
        reason = f"Guessing without them does at least as well.{permuted}"
        return Verdict(False, f"{failed}.", reason)
    if not is_clear:
        reason = f"Their lead over guessing is within the noise{test}.{permuted}"
        return Verdict(False, f"{failed}, as far as these samples can show.", reason)
    reason = f"Their lead over guessing is beyond the noise{test}.{permuted}"
    return Verdict(True, "These features predict better than chance.", reason)


def _against_covariates(
    data: StudyData, scoring: Scoring, evaluation: Evaluation
) -> tuple[float, float, bool]:
    """Return the variables' mean score alone and with the features, and whether they explain it.

    They do if they score above chance, and the features' gain is within the noise.
    """
    splits = evaluation.all_splits
    parts = [data.matrix.read(backends.numpy_backend(), np.array(data.kept, np.intp))]
    if data.samples.confounders is not None:
        parts.append(data.samples.confounders)
    others = [selected[~np.isin(selected, data.kept)] for selected in evaluation.selected]
    folds = Resampling(data.matrix, data.samples, splits)
    alone, together = score_with_covariates(folds, np.hstack(parts), others, scoring.name).T
    leads = gains_over(alone, scoring.of_chance(data.target, splits))
    explains = np.nanmean(leads) > 0 and not is_beyond_noise(gains_over(together, alone), splits)
    return float(np.nanmean(alone)), float(np.nanmean(together)), bool(explains)


def _deny_gain(features: str, names: list[str], has_lead: bool) -> str:
    if has_lead:
        return f"What {features} add to {listing(names)} is within the noise."
    return f"{features.capitalize()} add nothing to {listing(names)}."


def judge_comparison(
    comparison: Comparison, methods: Mapping[str, Method], data: StudyData, scoring: Scoring
) -> list[str]:
    """Say in sentences which method leads, which cannot be told from it, and what chance scores."""
    table = comparison.to_frame()
    best = table.loc[table.mean_score.idxmax()]
    others = table[(table.n_features == best.n_features) & (table.method != best.method)]
    findings = [
        f"The best mean {scoring.name} is {best.mean_score:.3g}, by {best.method} with "
        f"{best.n_features} features. Guessing without features scores "
        f"{scoring.of_chance(data.target).item():.3g}."
    ]
    if level := others.method[others.within_noise].tolist():
        findings.append(f"At that size, these are within the noise of it: {', '.join(level)}.")
    if worse := others.method[~others.within_noise].tolist():
        findings.append(f"At that size, these are clearly worse: {', '.join(worse)}.")

    if names := data.covariate_names:
        selector = methods[best.method].selector(int(best.n_features))
        X, y = data.matrix, data.target
        again = evaluate(selector, X, y, cv=comparison.splits, scoring=scoring.name, **data.known)
        alone, together, explains = _against_covariates(data, scoring, again)
        findings.append(
            f"On the same folds, the score of {listing(names)} alone is {alone:.3g}, and with the "
            f"best method's features {together:.3g}."
        )
        if explains:
            findings.insert(0, _deny_gain("even the best features", names, together > alone))

    scores = comparison.scores[best.method][:, comparison.n_features == best.n_features][:, 0]
    gains = gains_over(scores, scoring.of_chance(data.target, comparison.splits))
    if not np.nanmean(gains) > margin_of_noise(gains, comparison.splits):
        findings.insert(
            0, "Even the best is no better than chance, as far as these samples can show."
        )
    return findings
