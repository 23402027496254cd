"""QPFS with θ and the number of features chosen by cross-validation."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from gpufs._utils.options import check_boolean
from gpufs.estimators.qpfs import BaseQPFS
from gpufs.estimators.search import run_search, searched_sizes
from gpufs.inputs.kept import check_keep
from gpufs.inputs.samples import CONFOUNDERS_ROUTED, GROUPS_ROUTED
from gpufs.qpfs.batch import QPFSOptions, solve_folds, warn_if_unconverged
from gpufs.qpfs.theta import Thetas, check_thetas
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import OrderProposal
from gpufs.scoring.subsets import SubsetScorer
from gpufs.similarity.measure import Measure


class QPFSCV(BaseQPFS):
    """Choose θ and the number of features by cross-validation, then fit QPFS on all the rows.

    Parameters
    ----------
    cv : int, splitter or iterable of splits
    thetas : array of floats, "auto" or "sampled"
        With "auto", only the number of features is searched.
    n_features : array of ints, or None
        The numbers of features to try. None is 1, 2, 5, 10, 20, 50, 100 and 200.
    estimator : scikit-learn estimator or None
        What the selected features are for. None standardises them and fits a linear SVM, or ridge
        regression for a continuous target, or a ridge Cox model for survival.
    scoring : str, callable or None
        None is the estimator's own score: by default accuracy, R² or concordance.
    one_standard_error : bool
        Take the fewest features whose mean score is within one standard error of the best.
    n_jobs : int or None
        joblib workers, which share out the folds.
    progress : bool
        Show a progress bar.
    keep, measure, solver, nystrom, target, binning, n_bins, n_std
    rank_by, tol, max_iter, memory_limit, random_state
        As in `QPFS`.

    Attributes
    ----------
    cv_results_, best_index_, best_params_, best_score_
        As in scikit-learn's GridSearchCV. `best_score_` chose the winner, so it is optimistic.
    theta_, n_features_, order_ and every other attribute of `QPFS`
        Those of a fresh `QPFS(n_features_, theta=best_params_["theta"])`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> search = gpufs.QPFSCV(3, thetas=[0.3, 0.7], n_features=[1, 20]).fit(X, y)
    >>> search.n_features_
    20
    """

    __metadata_request__fit = GROUPS_ROUTED | CONFOUNDERS_ROUTED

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
        keep: Any = None,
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
            keep=keep,
            measure=measure,
            solver=solver,
            nystrom=nystrom,
            target=target,
            binning=binning,
            n_bins=n_bins,
            n_std=n_std,
            rank_by=rank_by,
            tol=tol,
            max_iter=max_iter,
            memory_limit=memory_limit,
            random_state=random_state,
        )

    def fit(self, X: Any, y: Any, groups: Any = None, confounders: Any = None) -> Self:
        """Search and refit. Rows that share a value of `groups` stay together if `cv` is an int."""
        scorer = SubsetScorer(self.estimator, self.scoring, self.memory_limit)
        one_standard_error = check_boolean("one_standard_error", self.one_standard_error)
        thetas = check_thetas("thetas", self.thetas, 1)
        matrix, samples = self._check_data(X, y, groups=groups, confounders=confounders)
        sizes = searched_sizes(self.n_features, matrix, check_keep(self.keep, matrix))
        options = self._options(matrix, n_wanted=int(sizes.max()), depth=int(sizes.max()))
        tried = np.ravel(thetas)
        candidates = {
            "theta": np.repeat(tried, len(sizes)),
            "n_features": np.tile(sizes, len(tried)),
        }
        search = run_search(
            partial(_rank_at_each_theta, options, self._measure(), thetas, sizes),
            candidates,
            matrix,
            samples,
            cv=self.cv,
            scorer=scorer,
            n_jobs=self.n_jobs,
            progress=self.progress,
        )
        warn_if_unconverged(options.stopping, search.scored.certificates)
        chosen = search.choose("n_features", one_standard_error)
        theta = check_thetas("theta", candidates["theta"][chosen].item(), 1)
        self._fit_at(X, matrix, samples, theta, int(candidates["n_features"][chosen]))
        search.record(self, chosen)
        return self


def _rank_at_each_theta(
    options: QPFSOptions,
    measure: Measure,
    thetas: Thetas,
    sizes: np.ndarray,
    data: Resampling,
    folds: range,
) -> Iterator[OrderProposal]:
    """Propose each fold's orders, one for each θ, to be scored at each of `sizes`."""
    grid = thetas if isinstance(thetas, str) else np.repeat(thetas, len(data.splits), axis=0)
    for run, path in solve_folds(options, measure, data, grid, folds):
        yield OrderProposal(data, run, path.order, sizes, path.kkt_violation)
