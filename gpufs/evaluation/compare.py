"""Several selectors side by side, on the same folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from gpufs._utils.pickles import Versioned
from gpufs.estimators.arguments import kept_by, takes_confounders
from gpufs.estimators.pipelines import split_steps
from gpufs.estimators.qpfs import QPFS
from gpufs.estimators.search import sizes_with_kept
from gpufs.estimators.univariate import Univariate
from gpufs.evaluation.evaluate import check_scored
from gpufs.evaluation.stability import StabilitySelection, nogueira_index
from gpufs.evaluation.task import EvaluationTask, RepeatedFolds
from gpufs.inference.intervals import corrected_standard_error, margin_of_noise
from gpufs.inputs.covariates import refusal_of_confounders
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.samples import warn_if_reordered
from gpufs.resampling.splits import Split
from gpufs.scoring.metrics import name_of_scoring

BASELINE = "univariate"

_SIZES = (5, 10, 20, 50)
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Comparison(Versioned):
    """Each method's scores and stability, by its name.

    Attributes
    ----------
    n_features : array of shape (sizes,)
    scores : dict of arrays of shape (folds, sizes)
        Greater is better. The folds of any repeats follow each other.
    stability : dict of arrays of shape (sizes,)
        Nogueira's index over the folds: 1 for the same features in all, and about 0 for chance.
        Folds share most of their rows, so new samples would agree less.
    splits : tuple of (training rows, test rows), one for each fold
    scoring : str
        The name of the score.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> table = gpufs.compare({"JMI": gpufs.JMI(1)}, X, y, n_features=[5]).to_frame()
    >>> table.method.tolist()
    ['JMI', 'univariate']
    """

    n_features: np.ndarray
    scores: dict[str, np.ndarray]
    stability: dict[str, np.ndarray]
    splits: tuple[Split, ...]
    scoring: str

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each number of features and each method.

        `behind_best` is how far its mean score is below the best with so many features, and
        `within_noise` whether a corrected paired t-test at 5% cannot tell the two apart. That test
        and `standard_error` allow for the rows that folds share.
        """
        rows = []
        for k, size in enumerate(self.n_features.tolist()):
            scores = {name: by_fold[:, k] for name, by_fold in self.scores.items()}
            best = max(scores.values(), key=np.nanmean)
            for name, own in scores.items():
                behind = float(np.nanmean(best - own))
                noise = margin_of_noise(best - own, self.splits)
                row = {
                    "method": name,
                    "n_features": size,
                    "mean_score": np.nanmean(own),
                    "standard_error": corrected_standard_error(own, self.splits),
                    "stability": self.stability[name][k],
                    "behind_best": behind,
                    "within_noise": behind <= noise + _ROUNDING,
                }
                rows.append(row)
        return pd.DataFrame(rows)


def compare(
    selectors: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    n_features: Any = None,
    cv: Any = 5,
    groups: Any = None,
    confounders: Any = None,
    estimator: Any = None,
    scoring: Any = None,
    n_repeats: int = 1,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Score the best k features of each selector on the same folds, beside a univariate baseline.

    Parameters
    ----------
    selectors : dict from a name to a selector, or to a pipeline that has one
        Their own numbers of features are ignored. Unless one is named "univariate", a baseline of
        that name is added, which ranks as the F-test does. It has the kept features and the other
        steps of a pipeline that all of them have.
    n_features : array of ints, or None
        The values of k. None is 5, 10, 20 and 50, but no fewer than a selector's `keep` lists.
    X, y, cv, groups, confounders, estimator, scoring, n_repeats, random_state, n_jobs, progress
        As in `evaluate`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> signed = gpufs.QPFS(measure="signed_correlation")
    >>> result = gpufs.compare({"paper": gpufs.QPFS(), "signed": signed}, X, y)
    >>> list(result.scores), result.scores["signed"].shape
    (['paper', 'signed', 'univariate'], (5, 4))
    """
    if not isinstance(selectors, Mapping) or not selectors:
        raise ValueError(
            "selectors must be a dict from a name to a selector, such as {'qpfs': QPFS()}; got "
            f"{selectors!r}."
        )
    matrix = check_matrix(X)  # once, so that all the methods share it
    known = {"groups": groups, "confounders": confounders}
    warn_if_reordered(X, y=y, **known)

    def check(selector: Any) -> EvaluationTask:
        return EvaluationTask.check(
            selector, matrix, y, estimator=estimator, scoring=scoring, **known
        )

    tasks = {name: check(selector) for name, selector in selectors.items()}
    first = next(iter(tasks.values()))
    _refuse_other_kinds(tasks, first)
    for name, task in tasks.items():
        if confounders is not None and not takes_confounders(task.steps.selector):
            raise refusal_of_confounders(f"The method {name!r}")
    if BASELINE not in tasks:
        tasks[BASELINE] = check(_baseline(list(tasks.values())))

    n_columns = matrix.n_features
    n_kept = max(len(kept_by(task.steps.selector, matrix)) for task in tasks.values())
    sizes = pd.unique(sizes_with_kept(n_features, _SIZES, n_columns, n_kept))
    folds = RepeatedFolds.split(first, cv, n_repeats, random_state).joined()
    scores = {}
    stability = {}
    for name, task in tasks.items():
        curve = task.score_sizes(
            replace(folds, matrix=task.matrix), sizes, n_jobs=n_jobs, progress=progress
        )
        check_scored(curve.scores)
        scores[name] = curve.scores
        by_size = zip(*(fold.selected for fold in curve.folds), strict=True)
        stability[name] = np.array([_stability(each, n_columns) for each in by_size])
    return Comparison(
        n_features=sizes,
        scores=scores,
        stability=stability,
        splits=folds.splits,
        scoring=name_of_scoring(scoring, first.samples.target),
    )


def _refuse_other_kinds(tasks: Mapping[str, EvaluationTask], first: EvaluationTask) -> None:
    for name, task in tasks.items():
        if task.samples.target.kind != first.samples.target.kind:
            raise ValueError(
                f"{name!r} reads y as {task.samples.target.kind}, and the first selector as "
                f"{first.samples.target.kind}, so their scores cannot be compared."
            )


def _baseline(tasks: Sequence[EvaluationTask]) -> Any:
    """Return the univariate baseline of a comparison.

    To be fair, it has the kept features and the pipeline steps that all the selectors share.
    """
    first = tasks[0]
    kind = first.samples.target.kind
    keep = None
    if len({frozenset(kept_by(task.steps.selector, task.matrix)) for task in tasks}) == 1:
        keep = _keep_option(first.steps.selector)
    ranking: Any = Univariate(1, keep=keep, target=kind)
    if first.matrix.coded_columns(least_categories=3):  # categories have information, but no F
        ranking = QPFS(theta=1.0, keep=keep, target=kind)
    before = _shared_steps([task.steps.before for task in tasks])
    after = _shared_steps([task.steps.after for task in tasks])
    return make_pipeline(*before, ranking, *after)


def _keep_option(selector: Any) -> Any:
    """Return `keep` as it was given, since earlier steps may move the columns that it names."""
    if isinstance(selector, StabilitySelection):
        return _keep_option(split_steps(selector.selector).selector)
    return getattr(selector, "keep", None)


def _shared_steps(runs_of_steps: Sequence[Sequence[Any]]) -> Sequence[Any]:
    """Return the steps if they are the same in every pipeline, and otherwise none."""
    is_shared = len({repr(list(steps)) for steps in runs_of_steps}) == 1
    return runs_of_steps[0] if is_shared else []


def _stability(subsets: Sequence[np.ndarray], n_features: int) -> float:
    n_folds = len(subsets)
    if n_folds < 2:
        return np.nan
    counts = np.bincount(np.concatenate(subsets), minlength=n_features)
    return nogueira_index(counts / n_folds, n_folds)
