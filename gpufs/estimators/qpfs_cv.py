"""QPFS with θ and the number of features chosen by cross-validation."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from gpufs.estimators.quadratic import Quadratic
from gpufs.estimators.scoring import Judge
from gpufs.estimators.search import Search, check_sizes
from gpufs.folds import Resampling
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.options import flag
from gpufs.qpfs.batch import Plan, solve_folds, warn_if_unconverged
from gpufs.qpfs.theta import check_thetas
from gpufs.similarity.measure import Measure
from gpufs.sweep import sweep

_SIZES = (1, 2, 5, 10, 20, 50, 100, 200)


class QPFSCV(Quadratic):
    """Choose θ and the number of features by cross-validation, then fit QPFS on all the rows.

    Parameters
    ----------
    cv : int, splitter or iterable of splits
    thetas : array of floats, or "auto"
    n_features : array of ints, or None
        The numbers of features to try. None is 1, 2, 5, 10, 20, 50, 100 and 200.
    estimator : scikit-learn estimator or None
        What the selected features are for. None standardises them and fits a linear SVM, or ridge
        regression for a continuous target.
    scoring : str, callable or None
        None is the estimator's own score.
    one_standard_error : bool
        Take the fewest features whose mean score is within one standard error of the best.
    n_jobs : int or None
        joblib workers, which share out the folds.
    progress : bool
        Show a progress bar.
    measure, solver, nystrom, target, binning, n_bins, n_std
    rank_by, tol, max_iter, memory_limit, random_state
        As in `QPFS`.

    Attributes
    ----------
    cv_results_, best_index_, best_params_, best_score_
        As in scikit-learn's GridSearchCV. `best_score_` chose the winner, so it is optimistic.
    theta_, n_features_, order_ and every other attribute of `QPFS`
        Those of a fresh `QPFS(n_features_, theta=theta_)`.
    """

    def __init__(
        self,
        cv: Any = 5,
        *,
        thetas: Any = (0.1, 0.3, 0.5, 0.7, 0.9),
        n_features: Any = None,
        estimator: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
        measure: str = "mutual_info",
        solver: str = "smo",
        nystrom: float | None = None,
        target: str = "auto",
        binning: str = "std",
        n_bins: int = 3,
        n_std: float = 1.0,
        rank_by: str = "weight",
        tol: float = 1e-7,
        max_iter: int = 1_000_000,
        memory_limit: int | str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.cv = cv
        self.thetas = thetas
        self.n_features = n_features
        self.estimator = estimator
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.n_jobs = n_jobs
        self.progress = progress
        super().__init__(
            measure,
            solver,
            nystrom,
            target,
            binning,
            n_bins,
            n_std,
            rank_by,
            tol,
            max_iter,
            memory_limit,
            random_state,
        )

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search and refit. Rows that share a value of `groups` stay together if `cv` is an int."""
        judge, matrix = Judge(self.estimator, self.scoring), check_matrix(X)
        cautious = flag("one_standard_error", self.one_standard_error)
        thetas = check_thetas("thetas", self.thetas, 1)
        target = self._target(y, matrix.n_samples)
        sizes = np.unique(check_sizes(self.n_features, _SIZES, matrix.n_features))
        data = Resampling.by(5 if self.cv is None else self.cv, matrix, target, groups)
        data.require_test_rows()

        plan, n_folds = self._plan(depth=int(sizes.max())), len(data.splits)
        grid = None if thetas is None else np.repeat(thetas, n_folds, axis=0)
        job = partial(_score_folds, plan, self._measure(), data, grid, sizes, judge)
        scores, violations = zip(*sweep(job, n_folds, self.n_jobs, self.progress), strict=True)
        warn_if_unconverged(plan.stopping, np.array(violations))

        tried = np.array(["auto"]) if thetas is None else thetas[0]
        candidates = {
            "theta": np.repeat(tried, len(sizes)),
            "n_features": np.tile(sizes, len(tried)),
        }
        search = Search(candidates, np.array(scores))
        chosen = search.choose("n_features", cautious)
        theta = None if thetas is None else candidates["theta"][chosen].reshape(1, 1)
        self._fit_at(X, matrix, target, theta, int(candidates["n_features"][chosen]))
        search.record(self, chosen)
        return self


def _score_folds(
    plan: Plan,
    measure: Measure,
    data: Resampling,
    thetas: np.ndarray | None,
    sizes: np.ndarray,
    judge: Judge,
    folds: range,
) -> Iterator[tuple[range, tuple[np.ndarray, np.ndarray]]]:
    """Yield each fold's scores, by θ and then by size, and its certificates."""
    for run, path in solve_folds(plan, measure, data, thetas, folds):
        for k, fold in enumerate(run):
            subsets = (order[:size] for order in path.order[k] for size in sizes)
            yield run[k : k + 1], (judge.score(data, fold, subsets), path.kkt_violation[k])
