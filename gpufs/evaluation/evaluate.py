"""How well a selector's features predict samples that had no part in selecting them."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.options import check_integer
from gpufs._utils.pickles import Versioned
from gpufs._utils.warnings import warn
from gpufs.evaluation.held_out import HeldOut, hold_out
from gpufs.evaluation.trial import Repeats, Trial
from gpufs.inputs.target import Classes
from gpufs.resampling.folds import Resampling
from gpufs.resampling.permutations import permuted
from gpufs.resampling.repeats import fold_of_each_row
from gpufs.resampling.splits import Split
from gpufs.scoring.metrics import name_of_scoring

_DIGITS = 12  # means that differ only by the order of their terms are equal


@dataclass(frozen=True, eq=False)
class Evaluation(Versioned):
    """The scores and predictions of held-out samples. Axes of length one are kept.

    Attributes
    ----------
    scores : array of shape (repeats, folds)
        Greater is better. NaN where the score is not defined on a fold's test rows.
    baseline_scores : array of shape (repeats, folds)
        Those of always giving the training rows' commonest class, or their mean, or one risk.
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

    @property
    def baseline(self) -> float:
        """The mean score of a model that has no features."""
        return float(np.nanmean(self.baseline_scores))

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
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : classes, measurements or survival, of shape (n_samples,)
    cv : int, splitter or iterable of splits
        A number of folds is stratified, also with `groups`.
    groups : array of shape (n_samples,)
        Samples that share a value, such as one patient's, stay in one fold and are permuted as one.
    confounders, estimator
        As in `error_curve`. Without an estimator, an L1 discriminant that is not given a number of
        features predicts by its own rule.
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
    n_permutations = check_integer("n_permutations", n_permutations, 0)
    trial = Trial.check(
        selector, X, y, estimator=estimator, scoring=scoring, groups=groups, confounders=confounders
    )
    repeats = Repeats.split(trial, cv, n_repeats, random_state)
    folds = repeats.joined()
    results = hold_out(trial, folds, n_jobs, progress)
    scores = repeats.by_repeat([result.score for result in results], missing=np.nan)
    check_scored(scores)
    baselines = _baseline_scores(trial, folds)

    p_value = None
    permutation_scores = np.empty(0)
    if n_permutations:
        permutation_scores = _permutation_scores(trial, repeats, n_permutations, n_jobs, progress)
        observed = np.nanmean(scores[0]).round(_DIGITS)
        n_as_good = np.count_nonzero(~(permutation_scores.round(_DIGITS) < observed))
        p_value = (1 + int(n_as_good)) / (1 + n_permutations)

    predictions, decisions = _out_of_fold(repeats, results)
    return Evaluation(
        scores=scores,
        baseline_scores=repeats.by_repeat(baselines, missing=np.nan),
        p_value=p_value,
        permutation_scores=permutation_scores,
        predictions=predictions,
        decisions=decisions,
        n_features=repeats.by_repeat([len(result.selected) for result in results], missing=0),
        selected=tuple(result.selected for result in results),
        splits=tuple(data.splits for data in repeats.each),
        scoring=name_of_scoring(scoring, trial.samples.target),
    )


def check_scored(scores: np.ndarray) -> None:
    """Warn if some scores are NaN, and raise if all are."""
    n_undefined = np.isnan(scores).sum()
    remedy = "Use fewer folds, or a scorer that is defined on each fold's test rows."
    if n_undefined == scores.size:
        raise ValueError(f"Every fold has a score of NaN. {remedy}")
    if n_undefined:
        warn(f"{n_undefined} of {scores.size} scores are NaN, and are left out of means. {remedy}")


def _baseline_scores(trial: Trial, data: Resampling) -> list[float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a scorer may object to one answer for all
        folds = range(len(data.splits))
        return [trial.scorer.score_subsets(data, fold, [[]]).item() for fold in folds]


def _permutation_scores(
    trial: Trial, repeats: Repeats, n_permutations: int, n_jobs: int | None, progress: bool
) -> np.ndarray:
    data, numbers = permuted(repeats.each[0], repeats.first_splitter, n_permutations, repeats.rng)
    scores = pd.Series([result.score for result in hold_out(trial, data, n_jobs, progress)])
    return scores.groupby(numbers).mean().to_numpy()


def _out_of_fold(
    repeats: Repeats, results: list[HeldOut]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the predictions and the decision values, in the order of the rows."""
    target = repeats.each[0].target
    n_samples = len(target.values)
    if any(fold_of_each_row(data.splits, n_samples) is None for data in repeats.each):
        return None, None
    tested = [np.concatenate([test for _, test in data.splits]) for data in repeats.each]
    places = np.argsort(tested, axis=1) + n_samples * np.arange(len(tested))[:, None]
    predictions = np.concatenate([result.predictions for result in results])[places]
    decisions = np.concatenate([result.decisions for result in results])[places]
    if isinstance(target, Classes):
        predictions = target.classes[predictions]
    return predictions, decisions[:, :, 0] if decisions.shape[2] == 1 else decisions
