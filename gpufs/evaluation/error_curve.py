"""Test error against the number of features."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, StratifiedShuffleSplit
from sklearn.utils import check_random_state

from gpufs._utils.options import check_boolean
from gpufs._utils.pickles import Versioned
from gpufs.estimators.arguments import kept_by
from gpufs.estimators.search import sizes_with_kept, standard_error
from gpufs.evaluation.task import EvaluationTask
from gpufs.inputs.samples import Samples
from gpufs.inputs.target import Survival
from gpufs.resampling.splits import Split
from gpufs.scoring.metrics import as_errors, name_of_scoring, usual_scoring

# Each size is one more fit of the classifier, so the paper's 1 to 400 is thinned.
SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 300, 400)
_N_SPLITS = 100
_TEST_SHARE = 0.1
_MOST_SURVIVAL_TEST_SHARE = 1 / 3  # unless that would hold no event
_MOST_SURVIVAL_DRAWS = 20 * _N_SPLITS


@dataclass(frozen=True, eq=False)
class ErrorCurve(Versioned):
    """Test errors: one minus the score, or for a negated loss such as RMSE the loss itself.

    Attributes
    ----------
    n_features : array of shape (sizes,)
    errors : array of shape (folds, sizes)
    splits : tuple of (training rows, test rows), one for each fold
    scoring : str
        The name of the score.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.make_microarray(40, 200, n_classes=2)
    >>> curve = gpufs.error_curve(gpufs.QPFS(), X, y, n_features=[1, 5, 20], cv=4)
    >>> curve.errors.shape, curve.mean.shape
    ((4, 3), (3,))
    """

    n_features: np.ndarray
    errors: np.ndarray
    splits: tuple[Split, ...]
    scoring: str = "accuracy"

    @property
    def mean(self) -> np.ndarray:
        """The mean error over the folds: (sizes,)."""
        return self.errors.mean(axis=0)

    @property
    def standard_error(self) -> np.ndarray:
        """How much `mean` depends on the splits. New samples would move it more."""
        return standard_error(self.errors)


def error_curve(
    selector: Any,
    X: Any,
    y: Any,
    *,
    n_features: Any = None,
    cv: Any = None,
    groups: Any = None,
    confounders: Any = None,
    estimator: Any = None,
    scoring: Any = None,
    shuffle_labels: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ErrorCurve:
    """Measure the test error of a selector's best k features, fitting everything inside each split.

    Parameters
    ----------
    selector : a feature selector, of gpufs or scikit-learn, or a pipeline that has one
        It is left as it is, and its own number of features is ignored. The steps of a pipeline
        that follow its last selector are part of the `estimator`.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
    y : classes, measurements or survival, of shape (n_samples,)
    n_features : array of ints, or None
        The values of k. None is 18 values from 1 to 400. They count the selector's kept features.
    cv : int, splitter, iterable of splits, or None
        None is the paper's 100 stratified 90/10 splits, or with `groups` 100 splits of the groups.
        With few events, the test sets grow to hold one or two.
    groups : array of shape (n_samples,)
    confounders : array or frame with a row for each sample
        The selector is given those of each split's training rows. The model never sees them.
    estimator : scikit-learn estimator or None
        None standardises, and fits exactly the papers' L2-loss linear SVM, ridge regression or a
        ridge Cox model. For survival, a regressor is fitted to the martingale residuals.
    scoring : str, callable or None
        None is accuracy, the root mean squared error, or concordance.
    shuffle_labels : bool
        Permute y first. This is a control: its error should be that of chance.
    random_state : int, RandomState or None
        Seeds the default splits, and the permutation.
    n_jobs, progress
        As in `QPFSCV`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> curve = gpufs.error_curve(gpufs.QPFS(), X, y, n_features=[1, 50], cv=5)
    >>> bool(curve.mean[1] < 0.1 < curve.mean[0])
    True
    """
    task = EvaluationTask.check(
        selector, X, y, estimator=estimator, scoring=scoring, groups=groups, confounders=confounders
    )
    if scoring is None:
        scoring = usual_scoring(task.samples.target)
        task = task.scored_by(scoring)
    n_kept = len(kept_by(selector, task.matrix))
    sizes = sizes_with_kept(n_features, SIZES, task.matrix.n_features, n_kept)
    if check_boolean("shuffle_labels", shuffle_labels):
        shuffled = check_random_state(random_state).permutation(len(task.samples))
        task = task.with_labels_of(shuffled)
    data = task.split(_papers_splitter(task.samples, random_state) if cv is None else cv)
    scores = task.score_sizes(data, sizes, n_jobs=n_jobs, progress=progress).scores
    return ErrorCurve(
        n_features=sizes,
        errors=as_errors(scoring, scores),
        splits=data.splits,
        scoring=name_of_scoring(scoring, task.samples.target),
    )


def _papers_splitter(samples: Samples, random_state: Any) -> Any:
    if isinstance(samples.target, Survival):
        return _survival_splits(samples.target, samples.groups, random_state)
    strata = samples.target.strata
    if samples.groups is not None:
        return GroupShuffleSplit(_N_SPLITS, test_size=_TEST_SHARE, random_state=random_state)
    if strata is None:
        return ShuffleSplit(_N_SPLITS, test_size=_TEST_SHARE, random_state=random_state)
    n_strata = len(np.unique(strata))  # a stratified test set holds one of each
    test_size = n_strata if _TEST_SHARE * len(samples) < n_strata else _TEST_SHARE
    return StratifiedShuffleSplit(_N_SPLITS, test_size=test_size, random_state=random_state)


def _survival_splits(target: Survival, groups: np.ndarray | None, random_state: Any) -> list[Split]:
    """Draw splits that have a comparable pair on each side, with two events to a test set."""
    n_events = int(target.events.sum())
    wanted = min(2 / n_events, _MOST_SURVIVAL_TEST_SHARE)
    share = max(_TEST_SHARE, wanted, 1 / max(n_events, 2))
    n_samples = len(target.values)
    if groups is None:
        n_tested = max(math.ceil(share * n_samples), 2)
        splitter = StratifiedShuffleSplit(
            _MOST_SURVIVAL_DRAWS, test_size=n_tested, random_state=random_state
        )
    else:
        splitter = GroupShuffleSplit(
            _MOST_SURVIVAL_DRAWS, test_size=share, random_state=random_state
        )

    def is_usable(split: Split) -> bool:
        return all(target.take(rows).has_comparable_pair for rows in split)

    drawn = splitter.split(np.arange(n_samples), target.strata, groups)
    splits = list(islice(filter(is_usable, drawn), _N_SPLITS))
    if not splits:
        raise ValueError(
            f"y has {n_events} event(s), too few to split: the training rows and the test rows "
            "each need an event that another sample outlasts."
        )
    return splits
