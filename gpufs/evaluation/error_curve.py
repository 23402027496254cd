"""Test error against the number of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils import check_random_state

from gpufs._utils.options import check_boolean
from gpufs._utils.pickles import Versioned
from gpufs.estimators.search import check_sizes, standard_error
from gpufs.evaluation.adapter import as_fold_selector
from gpufs.evaluation.curves import score_curve
from gpufs.evaluation.pipelines import split_steps
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered
from gpufs.inputs.target import check_classes
from gpufs.resampling.folds import Resampling
from gpufs.resampling.splits import Split
from gpufs.scoring.subsets import SubsetScorer

# Each size is one more fit of the classifier, so the paper's 1 to 400 is thinned.
SIZES = (1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 40, 50, 70, 100, 150, 200, 300, 400)
_N_SPLITS = 100
_TEST_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class ErrorCurve(Versioned):
    """Test errors, as fractions.

    Attributes
    ----------
    n_features : array of shape (sizes,)
    errors : array of shape (folds, sizes)
    splits : tuple of (training rows, test rows), one for each fold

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
    estimator: Any = None,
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
    y : classes, of shape (n_samples,)
    n_features : array of ints, or None
        The values of k. None is 18 values from 1 to 400.
    cv : int, splitter, iterable of splits, or None
        None is the paper's 100 stratified 90/10 splits, or with `groups` 100 splits of the groups.
    groups : array of shape (n_samples,)
    estimator : scikit-learn classifier or None
        None standardises, and fits the papers' L2-loss linear SVM exactly.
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
    fold_selector = as_fold_selector(selector)
    model = _with_later_steps(split_steps(selector).after, estimator)
    scorer = SubsetScorer(model, "accuracy", getattr(selector, "memory_limit", None))
    rules = fold_selector.input_rules()
    matrix = rules.check_matrix(X)
    warn_if_reordered(X, y=y, groups=groups)
    sizes = check_sizes(n_features, SIZES, matrix.n_features)

    # The model always classifies, also where the selector is told to read y as a measurement.
    n_samples = matrix.n_samples
    classes = (
        rules.check_target(y, n_samples)
        if rules.target == "classes"
        else check_classes(y, n_samples)
    )
    selected_for = rules.check_target(y, n_samples) if rules.target == "continuous" else classes
    if check_boolean("shuffle_labels", shuffle_labels):
        shuffled = check_random_state(random_state).permutation(n_samples)
        classes, selected_for = classes.take(shuffled), selected_for.take(shuffled)

    samples = check_samples(classes, groups=groups)
    data = Resampling.split(
        _papers_splitter(samples, random_state) if cv is None else cv, matrix, samples
    )
    data.require_test_rows()
    accuracy = score_curve(
        fold_selector,
        data,
        sizes,
        scorer,
        selected_for=selected_for,
        n_jobs=n_jobs,
        progress=progress,
    )
    return ErrorCurve(n_features=sizes, errors=1 - accuracy, splits=data.splits)


def _papers_splitter(samples: Samples, random_state: Any) -> Any:
    if samples.groups is not None:
        return GroupShuffleSplit(_N_SPLITS, test_size=_TEST_SHARE, random_state=random_state)
    n_classes = len(np.unique(samples.target.values))  # a stratified test set holds one of each
    test_size = n_classes if _TEST_SHARE * len(samples) < n_classes else _TEST_SHARE
    return StratifiedShuffleSplit(_N_SPLITS, test_size=test_size, random_state=random_state)


def _with_later_steps(steps: Sequence[Any], estimator: Any) -> Any:
    """Return the model that is fitted on the selected features; None is the default one."""
    if not steps:
        return estimator
    if hasattr(steps[-1], "predict"):
        if estimator is not None:
            raise ValueError(
                f"The pipeline ends in {type(steps[-1]).__name__}, so estimator must be None."
            )
        return make_pipeline(*steps)
    if estimator is None:
        default = LinearSVC(tol=1e-8, max_iter=1_000_000, random_state=0)
        return make_pipeline(*steps, StandardScaler(), default)
    return make_pipeline(*steps, estimator)
