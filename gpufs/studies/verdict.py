"""Whether a selection predicts better than chance, and one method better than another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import stats

from gpufs import backends
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.names import listing
from gpufs._utils.options import bad_value
from gpufs._utils.pickles import Versioned
from gpufs.evaluation.compare import Comparison
from gpufs.evaluation.evaluate import Evaluation, evaluate
from gpufs.inference.added_value import p_of_selections, score_with_covariates
from gpufs.inference.chance import LEVEL, gains_over, is_beyond_noise, score_chance
from gpufs.inference.intervals import corrected_standard_error, margin_of_noise
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes, Target
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Folds, Split
from gpufs.scoring import metrics
from gpufs.scoring.metrics import (
    check_scoring_is_possible,
    needs_probabilities,
    needs_varied_targets,
)
from gpufs.scoring.subsets import SubsetScorer
from gpufs.similarity.correlation import standardize
from gpufs.studies import pitfalls
from gpufs.studies.data import StudyData
from gpufs.studies.methods import SelectionMethod

_LEAST_PERMUTATIONS = 19  # that can reach the level
_NOTABLE = 0.1  # a lead that removes this share of the error of chance is worth more samples
_POWER = 0.8

BETTER, INCONCLUSIVE, NO_BETTER = "better than chance", "inconclusive", "no better than chance"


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
    """What a nested evaluation shows. As text, it is the headline and the reason.

    `kind` is "better than chance", "inconclusive" or "no better than chance".
    """

    beats_chance: bool
    headline: str
    reason: str
    # These are None unless variables are kept or adjusted for.
    covariates_error: float | None = None  # of those variables alone
    is_due_to_covariates: bool | None = None  # they predict, and the features are not shown to add
    added_value_p_value: float | None = None
    kind: str = NO_BETTER

    def __str__(self) -> str:
        return f"{self.headline} {self.reason}"


def judge(data: StudyData, scoring: Scoring, evaluation: Evaluation) -> Verdict:
    """Return the verdict: whether the features beat chance, and add to any covariates.

    The covariates are the variables that are kept or adjusted for.
    """
    names = listing(data.covariate_names)
    if not names:
        return _against_chance(data, scoring, evaluation, None)
    asked = scoring
    if needs_probabilities(scoring.name):  # which the scoring model does not give
        scoring = Scoring(metrics.usual_scoring(data.target))
    found = _against_covariates(data, scoring, evaluation)
    # An adjusted score beats chance just if the features add to the confounders, and that test has
    # more power than one of five folds' scores. But a kept variable may beat chance by itself.
    is_same_question = evaluation.adjusted and not data.kept
    verdict = _against_chance(data, asked, evaluation, found.p_value if is_same_question else None)
    figures = (
        f"On the same folds{', unadjusted' if evaluation.adjusted else ''}, the error of {names} "
        f"alone is {scoring.spell(found.alone)}, and with the selected features "
        f"{scoring.spell(found.together)}. {found.sentence(names)}"
    )
    verdict = replace(
        verdict,
        reason=f"{verdict.reason} {figures}",
        covariates_error=scoring.errors(found.alone).item(),
        is_due_to_covariates=verdict.beats_chance and found.may_explain_it,
        added_value_p_value=found.p_value,
    )
    if not verdict.is_due_to_covariates:
        return verdict
    return replace(
        verdict,
        headline=f"The selected features are not shown to add to {names}.",
        reason=f"{figures} The model does beat chance, but the features may have no part in that.",
    )


def _against_chance(
    data: StudyData, scoring: Scoring, evaluation: Evaluation, p_of_adding: float | None
) -> Verdict:
    """Return whether the error is below that of guessing, by more than noise.

    `p_of_adding` is the p-value of added value, if that test answers the same question.
    """
    splits, scores = evaluation.all_splits, evaluation.all_scores
    overall = scoring.of_chance(data.target).item()
    is_pooled = evaluation.adjusted and isinstance(data.target, Classes)
    by_fold = np.full(len(scores), overall) if is_pooled else scoring.of_chance(data.target, splits)
    gains = gains_over(scores, by_fold)
    lead = min(np.nanmean(gains), np.nanmean(scores) - overall)
    is_clear, test = _test_against_noise(evaluation, gains, p_of_adding)

    failed = "These features predict no better than chance"
    doubt = "The study is inconclusive: these features may predict, or may be noise."
    if lead <= 0:
        reason = "Guessing without them does at least as well."
        if p_of_adding is not None and p_of_adding <= LEVEL:
            reason += " Yet they do know something, which more samples may turn into a rule."
            return Verdict(False, doubt, reason, kind=INCONCLUSIVE)
        return Verdict(
            False, f"{failed}.", reason if evaluation.p_value is None else f"{reason} {test}"
        )
    if is_clear:
        reason = f"Their lead over guessing is beyond the noise. {test}"
        if evaluation.interval[0] <= overall:
            reason += " The interval is a stricter test, and shows that the lead may be slight."
        return Verdict(True, "These features predict better than chance.", reason, kind=BETTER)
    reason = f"Their lead over guessing is within the noise. {test}"
    # A tenth off a squared error is a twentieth off its root.
    if lead < _NOTABLE * scoring.errors(overall) / (2 if "root" in scoring.name else 1):
        return Verdict(False, f"{failed}, as far as these samples can show.", reason)
    low, high = evaluation.interval
    reason += (
        f" The error may be anywhere from {scoring.spell(high)} to {scoring.spell(low)}, where "
        f"guessing has {scoring.spell(overall)}. {_what_would_settle_it(data, gains, splits)}"
    )
    return Verdict(False, doubt, reason, kind=INCONCLUSIVE)


def _test_against_noise(
    evaluation: Evaluation, gains: np.ndarray, p_of_adding: float | None
) -> tuple[bool, str]:
    """Tell whether a lead is beyond noise, by the best test at hand, and say which that is."""
    too_few = ""
    if evaluation.p_value is not None:
        n = len(evaluation.permutation_scores)
        permuted = f"p = {evaluation.p_value:.2g} from {n:,} permutations of the labels"
        if n >= _LEAST_PERMUTATIONS:
            return evaluation.p_value <= LEVEL, f"{permuted}."
        too_few = f" {permuted}, but {_LEAST_PERMUTATIONS} are needed to reach {LEVEL:g}."
    if p_of_adding is not None:
        return p_of_adding <= LEVEL, f"That is by the test of added value, at {LEVEL:.0%}.{too_few}"
    if len(gains) == 1:
        return False, f"One split cannot show otherwise.{too_few}"
    test = f"That is by a corrected t-test over the folds, at {LEVEL:.0%}.{too_few}"
    return is_beyond_noise(gains, evaluation.all_splits), test


def _what_would_settle_it(data: StudyData, gains: np.ndarray, splits: Sequence[Split]) -> str:
    """Say how large a study would probably show a lead of this size, if it is real."""
    if len(gains) == 1:
        return "Several folds, or permutations, may settle it."
    needed = stats.norm.ppf([1 - LEVEL, _POWER]).sum() * corrected_standard_error(gains, splits)
    factor = max((needed / np.nanmean(gains)) ** 2, 2)
    n_units = float(f"{factor * len(np.unique(data.samples.units)):.2g}")
    kind = "samples" if data.samples.groups is None else "groups"
    return f"If the lead is real, a study of about {n_units:,.0f} {kind} would probably show it."


@dataclass(frozen=True)
class _AddedValueTest:
    """The mean scores of the kept and adjusted-for variables, and what the features add."""

    alone: float
    together: float
    p_value: float
    beat_chance: bool

    @property
    def may_explain_it(self) -> bool:
        return self.beat_chance and self.p_value > LEVEL

    def sentence(self, names: str) -> str:
        if self.p_value <= LEVEL:
            return f"The features add to {names} (p = {self.p_value:.2g})."
        return f"That they add is not shown (p = {self.p_value:.2g}), though more samples might."


def _against_covariates(
    data: StudyData, scoring: Scoring, evaluation: Evaluation
) -> _AddedValueTest:
    """Score the covariates alone and with the selected features, on the evaluation's folds."""
    kept = data.matrix.read(backends.numpy_backend(), np.array(data.kept, np.intp), exact=False)
    parts = [standardize(kept)]  # which fills any gaps with the mean
    if data.samples.confounders is not None:
        parts.append(data.samples.confounders)
    covariates = np.hstack(parts)
    others = [selected[~np.isin(selected, data.kept)] for selected in evaluation.selected]
    folds = Resampling(data.matrix, data.samples, evaluation.all_splits)
    alone, together = score_with_covariates(
        folds, np.hstack([kept, *parts[1:]]), others, scoring.name
    ).T
    leads = gains_over(alone, scoring.of_chance(data.target, folds.splits))
    try:
        p_value = p_of_selections(folds, covariates, others)
    except OptionError:  # the variables leave no degrees of freedom, so nothing can be shown
        p_value = 1.0
    return _AddedValueTest(
        float(np.nanmean(alone)), float(np.nanmean(together)), p_value, bool(np.nanmean(leads) > 0)
    )


def judge_comparison(
    comparison: Comparison,
    methods: Mapping[str, SelectionMethod],
    data: StudyData,
    scoring: Scoring,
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
        again = evaluate(
            selector, X, y, cv=comparison.splits, scoring=scoring.name, **data.fit_arguments
        )
        found = _against_covariates(data, scoring, again)
        findings.append(
            f"On the same folds, the score of {listing(names)} alone is {found.alone:.3g}, and "
            f"with the best method's features {found.together:.3g}. "
            f"{found.sentence(listing(names))}"
        )
        if found.may_explain_it:
            findings.insert(0, f"Even the best features are not shown to add to {listing(names)}.")

    scores = comparison.scores[best.method][:, comparison.n_features == best.n_features][:, 0]
    gains = gains_over(scores, scoring.of_chance(data.target, comparison.splits))
    if not np.nanmean(gains) > margin_of_noise(gains, comparison.splits):
        findings.insert(
            0, "Even the best is no better than chance, as far as these samples can show."
        )
    return findings
