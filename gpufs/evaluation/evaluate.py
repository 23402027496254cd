"""How well a selector's features predict samples that had no part in selecting them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_boolean, check_integer
from gpufs._utils.pickles import Versioned
from gpufs._utils.warnings import muted, warn
from gpufs.estimators.protocol import FoldModel
from gpufs.evaluation.task import EvaluationTask, RepeatedFolds
from gpufs.inference.adjusted import adjusted_scores, exchangeable_blocks
from gpufs.inference.chance import usual_guess
from gpufs.inference.intervals import corrected_standard_error, nested_interval
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Classes
from gpufs.resampling.folds import Resampling
from gpufs.resampling.permutations import permuted
from gpufs.resampling.splits import Split, fold_of_each_row
from gpufs.scoring.covariates import balancing_weights
from gpufs.scoring.folds import DecisionProposal, FoldScores, score_folds
from gpufs.scoring.metrics import check_scoring_can_be_adjusted, name_of_scoring, rounded
from gpufs.scoring.subsets import SubsetScorer


@dataclass(frozen=True, eq=False)
class Evaluation(Versioned):
    """The scores and predictions of held-out samples. Axes of length one are kept.

    Attributes
    ----------
    scores : array of shape (repeats, folds)
        Greater is better. NaN where the score is not defined on a fold's test rows.
    baseline_scores : array of shape (repeats, folds)
        Those of always giving the training rows' commonest class, or their mean, or one risk.
        If most folds test only one class, it is the commonest class of all the rows.
    p_value : float, or None without permutations
        How often permuted labels score as well as the true ones do in the first repeat.
    permutation_scores : array of shape (permutations,)
    predictions : array of shape (repeats, samples), or None unless each row is tested once
        Classes, measurements or risks.
    decisions : array of shape (repeats, samples), or None likewise
        For two classes, greater favours the second in sorted order. More classes add an axis.
    n_features : array of shape (repeats, folds)
        How many were selected.
    selected : tuple of arrays
        The columns that each fold selected, best first. The folds of any repeats follow each other.
    splits : for each repeat, a tuple of (training rows, test rows)
    scoring : str
        The name of the score.
    interval : (low, high)
        Holds the score on new samples in 19 studies of 20. Quote it beside the mean of `scores`.
    standard_error : float
        Of that mean, corrected for the training rows that the folds share.
    adjusted : bool
        Whether the scores count only what the confounders leave.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> result = gpufs.evaluate(gpufs.QPFS(20), X, y, n_repeats=2)
    >>> result.scores.shape, result.predictions.shape, result.decisions.shape
    ((2, 5), (2, 83), (2, 83, 4))
    >>> list(result.to_frame())
    ['repeat', 'fold', 'score', 'baseline', 'n_features']
    """

    scores: np.ndarray
    baseline_scores: np.ndarray
    p_value: float | None
    permutation_scores: np.ndarray
    predictions: np.ndarray | None
    decisions: np.ndarray | None
    n_features: np.ndarray
    selected: tuple[np.ndarray, ...]
    splits: tuple[tuple[Split, ...], ...]
    scoring: str
    adjusted: bool = False
    n_independent: float | None = None  # the effective number of samples, given groups and weights

    @property
    def standard_error(self) -> float:
        return corrected_standard_error(self.all_scores, self.all_splits)

    @property
    def interval(self) -> tuple[float, float]:
        tested = np.concatenate([test for _, test in self.all_splits])
        n_trials = min(len(np.unique(tested)), self.n_independent or np.inf)
        n_folds = np.count_nonzero(~np.isnan(self.scores), axis=1).max()
        return nested_interval(self.all_scores, self.all_splits, n_folds, self.scoring, n_trials)

    @property
    def baseline(self) -> float:
        """The mean score of a model that has no features."""
        return float(np.nanmean(self.baseline_scores))

    @property
    def all_splits(self) -> tuple[Split, ...]:
        """The folds of all the repeats, in the order of `selected`."""
        return tuple(split for repeat in self.splits for split in repeat)

    @property
    def all_scores(self) -> np.ndarray:
        """The score of each of `all_splits`."""
        by_repeat = zip(self.scores, self.splits, strict=True)
        return np.concatenate([row[: len(splits)] for row, splits in by_repeat])

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each fold of each repeat."""
        repeat, fold = np.indices(self.scores.shape)
        columns: dict[str, Any] = {
            "repeat": repeat,
            "fold": fold,
            "score": self.scores,
            "baseline": self.baseline_scores,
            "n_features": self.n_features,
        }
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def evaluate(
    selector: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    confounders: Any = None,
    adjusted: bool = False,
    estimator: Any = None,
    scoring: Any = None,
    n_repeats: int = 1,
    n_permutations: int = 0,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Cross-validate a selector together with a model of the features that it selects.

    Everything is fitted on each fold's training rows. A selector that searches, such as `QPFSCV`,
    searches again there, which makes this a nested cross-validation.

    Parameters
    ----------
    selector : a feature selector, of gpufs or scikit-learn, or a pipeline that has one
        It may also be a `SignatureCV`, which predicts by its own rule.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : classes, measurements or survival, of shape (n_samples,)
    cv : int, splitter or iterable of splits
        A number of folds is stratified, also with `groups`.
    groups : array of shape (n_samples,)
        Samples that share a value, such as one patient's, stay in one fold and are permuted as one.
    confounders, estimator
        As in `error_curve`. Without an estimator, an L1 discriminant that is not given a number of
        features predicts by its own rule.
    adjusted : bool
        Score only what the `confounders` leave, so that features which know nothing else score as
        chance does, and permute labels only among samples with like confounders.
    scoring : str, callable or None
        None is accuracy, R² or concordance.
    n_repeats : int
        Each repeat after the first shuffles the rows into new folds.
    n_permutations : int
        How many times the first repeat is run again, selection and all, with permuted labels.
    random_state : int, RandomState or None
        Seeds the repeats and the permutations.
    n_jobs, progress
        As in `QPFSCV`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> result = gpufs.evaluate(gpufs.QPFS(20), X, y, n_permutations=19)
    >>> bool(result.scores.mean() > 0.9), round(result.baseline, 2), result.p_value
    (True, 0.35, 0.05)
    """
    task = EvaluationTask.check(
        selector, X, y, estimator=estimator, scoring=scoring, groups=groups, confounders=confounders
    )
    validation = CrossValidation(
        cv, n_repeats, n_permutations, random_state, n_jobs, progress, adjusted
    )
    return evaluate_candidates(task, validation)[0]


@dataclass(frozen=True)
class CrossValidation:
    """How a task is cross-validated. The fields are the options of `evaluate`."""

    cv: Any
    n_repeats: int
    n_permutations: int
    random_state: Any
    n_jobs: int | None
    progress: bool
    adjusted: bool = False


def evaluate_candidates(task: EvaluationTask, validation: CrossValidation) -> list[Evaluation]:
    """Do the work of `evaluate`, and return an evaluation for each candidate model.

    A selector is one candidate. A `FoldModel` may give more, such as the small panels of a study.
    """
    n_permutations = check_integer("n_permutations", validation.n_permutations, 0)
    is_adjusted = check_boolean("adjusted", validation.adjusted)
    blocks = None
    if is_adjusted:
        _check_can_be_adjusted(task)
        blocks = exchangeable_blocks(task.samples) if n_permutations else None
    scoring = name_of_scoring(task.scorer.scoring, task.samples.target)
    n_independent = _count_independent(task.samples, scoring, is_adjusted)

    def hold_out(data: Resampling, runs: np.ndarray) -> tuple[FoldScores, np.ndarray]:
        """Return the results and their scores. `runs` numbers the cross-validation of each fold."""
        scored = task.hold_out(data, n_jobs=validation.n_jobs, progress=validation.progress)
        return scored, _adjust(task, data, scored.folds, runs) if is_adjusted else scored.scores

    repeats = RepeatedFolds.split(
        task, validation.cv, validation.n_repeats, validation.random_state
    )
    folds = repeats.joined()
    runs = np.repeat(range(len(repeats.each)), [len(data.splits) for data in repeats.each])
    scored, all_scores = hold_out(folds, runs)
    check_scored(all_scores[:, 0])
    baselines = repeats.by_repeat(_baseline_scores(task, folds, runs, is_adjusted), missing=np.nan)

    permutation_scores = np.empty((0, all_scores.shape[1]))
    if n_permutations:
        data, numbers = permuted(
            repeats.each[0], repeats.first_splitter, n_permutations, repeats.rng, blocks
        )
        by_fold = pd.DataFrame(hold_out(data, numbers)[1])
        permutation_scores = by_fold.groupby(numbers).mean().to_numpy()

    evaluations = []
    for k in range(all_scores.shape[1]):
        scores = repeats.by_repeat(all_scores[:, k], missing=np.nan)
        selected = tuple(fold.selected[k] for fold in scored.folds)
        predictions, decisions = _out_of_fold(repeats, scored, k)
        evaluation = Evaluation(
            scores=scores,
            baseline_scores=baselines,
            p_value=_p_value(scores[0], permutation_scores[:, k]) if n_permutations else None,
            permutation_scores=permutation_scores[:, k].copy(),
            predictions=predictions,
            decisions=decisions,
            n_features=repeats.by_repeat(list(map(len, selected)), missing=0),
            selected=selected,
            splits=tuple(data.splits for data in repeats.each),
            scoring=scoring,
            adjusted=is_adjusted,
            n_independent=n_independent,
        )
        evaluations.append(evaluation)
    return evaluations


def check_scored(scores: np.ndarray) -> None:
    """Warn if some scores are NaN, and raise if all are."""
    n_undefined = np.isnan(scores).sum()
    remedy = "Use fewer folds, or a scorer that is defined on each fold's test rows."
    if n_undefined == scores.size:
        raise ValueError(f"Every fold has a score of NaN. {remedy}")
    if n_undefined:
        warn(f"{n_undefined} of {scores.size} scores are NaN, and are left out of means. {remedy}")


def _check_can_be_adjusted(task: EvaluationTask) -> None:
    if task.samples.confounders is None:
        raise OptionError(Option("adjusted", True), " needs ", Option("confounders"), ".")
    check_scoring_can_be_adjusted(task.scorer.scoring, isinstance(task.selector, FoldModel))


def _count_independent(samples: Samples, scoring: str, is_adjusted: bool) -> float:
    """Return the effective number of samples behind a score, given its groups and weights."""
    target, weights = samples.target, np.ones(len(samples))
    if isinstance(target, Classes):
        if scoring != "accuracy":  # the others depend on a rare class as much as on a common one
            weights = target.row_weights("balanced")
        if is_adjusted and samples.confounders is not None:
            weights *= balancing_weights(target, samples.confounders)
    of_units = np.bincount(samples.units, weights)
    return float(of_units.sum() ** 2 / (of_units**2).sum())


def _adjust(
    task: EvaluationTask, data: Resampling, results: Sequence[Any], runs: np.ndarray
) -> np.ndarray:
    """Return scores (folds, candidates) that are adjusted for the confounders.

    They come from the held-out decisions in `results`. `runs` numbers each fold's cross-validation.
    """
    scorer = SubsetScorer(None, task.scorer.scoring)
    scores = np.empty((len(results), len(results[0].decisions)))
    for run in np.unique(runs):
        folds = np.flatnonzero(runs == run).tolist()
        scores[folds] = adjusted_scores(
            scorer,
            data.samples_in(folds[0]),
            [data.splits[fold][1] for fold in folds],
            np.concatenate([results[fold].decisions for fold in folds], axis=1),
            np.concatenate([results[fold].predictions for fold in folds], axis=1),
        )
    return scores


def _baseline_scores(
    task: EvaluationTask, data: Resampling, runs: np.ndarray, is_adjusted: bool
) -> np.ndarray:
    """Score each fold by a model that has no features."""
    # If a fold tests one class, that class is the rarer in its training rows, and guessing their
    # commonest class would always lose. The guess then comes from all the rows.
    is_of_all_rows = data.tests_lone_classes

    def guess(data: Resampling, folds: range) -> Iterator[DecisionProposal]:
        for fold in folds:
            seen = data.samples if is_of_all_rows else data.training_samples(fold)
            decisions = np.tile(usual_guess(seen.target), (1, len(data.splits[fold][1]), 1))
            yield DecisionProposal(data, fold, decisions, [])

    scorer = SubsetScorer(None, task.scorer.scoring)
    with muted():
        if callable(scorer.scoring):  # which may look into the model
            folds = range(len(data.splits))
            return np.concatenate([task.scorer.score_subsets(data, fold, [[]]) for fold in folds])
        scored = score_folds(guess, data, scorer, keep_decisions=True)
        if is_adjusted and isinstance(data.target, Classes):
            return _adjust(task, data, scored.folds, runs)[:, 0]
    return scored.scores[:, 0]


def _p_value(scores: np.ndarray, permutation_scores: np.ndarray) -> float:
    """Return the share of the labellings, the true one included, that score at least as well."""
    observed, *others = rounded(np.append(np.nanmean(scores), permutation_scores))
    n_as_good = sum(not other < observed for other in others)
    return (1 + n_as_good) / (1 + len(others))


def _out_of_fold(
    repeats: RepeatedFolds, scored: FoldScores, candidate: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the predictions and the decision values, in the order of the rows."""
    target = repeats.each[0].target
    n_samples = len(target.values)
    if any(fold_of_each_row(data.splits, n_samples) is None for data in repeats.each):
        return None, None
    tested = [np.concatenate([test for _, test in data.splits]) for data in repeats.each]
    places = np.argsort(tested, axis=1) + n_samples * np.arange(len(tested))[:, None]
    folds: Any = scored.folds
    predictions = np.concatenate([fold.predictions[candidate] for fold in folds])[places]
    decisions = np.concatenate([fold.decisions[candidate] for fold in folds])[places]
    if isinstance(target, Classes):
        predictions = target.classes[predictions]
    return predictions, decisions[:, :, 0] if decisions.shape[2] == 1 else decisions
