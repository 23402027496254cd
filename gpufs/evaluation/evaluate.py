"""How well a selector's features predict samples that had no part in selecting them."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.options import check_integer
from gpufs._utils.pickles import Versioned
from gpufs._utils.warnings import warn
from gpufs.evaluation.task import EvaluationTask, Repeats
from gpufs.inputs.target import Classes
from gpufs.resampling.folds import Resampling
from gpufs.resampling.permutations import permuted
from gpufs.resampling.splits import Split, fold_of_each_row
from gpufs.scoring.folds import Scored
from gpufs.scoring.metrics import name_of_scoring, rounded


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
    validation = CrossValidation(cv, n_repeats, n_permutations, random_state, n_jobs, progress)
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


def evaluate_candidates(task: EvaluationTask, validation: CrossValidation) -> list[Evaluation]:
    """Evaluate each candidate that a task proposes. Only a `FoldModel` can have several."""
    n_permutations = check_integer("n_permutations", validation.n_permutations, 0)
    hold_out = partial(task.hold_out, n_jobs=validation.n_jobs, progress=validation.progress)
    repeats = Repeats.split(task, validation.cv, validation.n_repeats, validation.random_state)
    folds = repeats.joined()
    scored = hold_out(folds)
    check_scored(scored.scores[:, 0])
    baselines = repeats.by_repeat(_baseline_scores(task, folds), missing=np.nan)

    permutation_scores = np.empty((0, scored.scores.shape[1]))
    if n_permutations:
        data, numbers = permuted(
            repeats.each[0], repeats.first_splitter, n_permutations, repeats.rng
        )
        permutation_scores = pd.DataFrame(hold_out(data).scores).groupby(numbers).mean().to_numpy()

    evaluations = []
    for k, by_fold in enumerate(scored.scores.T):
        scores = repeats.by_repeat(by_fold, missing=np.nan)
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
            scoring=name_of_scoring(task.scorer.scoring, task.samples.target),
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


def _baseline_scores(task: EvaluationTask, data: Resampling) -> list[float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a scorer may object to one answer for all
        folds = range(len(data.splits))
        return [task.scorer.score_subsets(data, fold, [[]]).item() for fold in folds]


def _p_value(scores: np.ndarray, permutation_scores: np.ndarray) -> float:
    observed, *others = rounded(np.append(np.nanmean(scores), permutation_scores))
    n_as_good = sum(not other < observed for other in others)
    return (1 + n_as_good) / (1 + len(others))


def _out_of_fold(
    repeats: Repeats, scored: Scored, candidate: int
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
