"""The L1 discriminant with C chosen by cross-validation."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from gpufs.estimators.discriminant import Discriminant
from gpufs.estimators.l1svc import L1SVC
from gpufs.estimators.scoring import Judge
from gpufs.estimators.search import Search
from gpufs.folds import Resampling
from gpufs.inputs.options import flag
from gpufs.l1svm import grid
from gpufs.l1svm.batch import L1SVMPath, Plan, solve_folds, warn_if_unconverged
from gpufs.l1svm.model import Study
from gpufs.sweep import sweep


class L1SVCCV(Discriminant):
    """Choose C by cross-validation, then fit L1SVC on all the rows.

    Parameters
    ----------
    cv : int, splitter or iterable of splits
    Cs : int or array
        As in `l1svm_path`.
    estimator : scikit-learn classifier or None
        What the selected features are for. None scores the discriminant's own predictions.
    one_standard_error : bool
        Take the least C whose mean score is within one standard error of the best.
    scoring, n_jobs, progress
        As in `QPFSCV`.
    loss, fit_intercept, standardize, impute, class_weight
    solver, finish, tol, max_iter, memory_limit
        As in `L1SVC`.

    Attributes
    ----------
    C_ : float
    cv_results_, best_index_, best_params_, best_score_
        As in `QPFSCV`. `cv_results_["mean_n_features"]` is the mean size of each C's support.
    coef_ and every other attribute of `L1SVC`
        Those of a fresh `L1SVC(C_)`.
    """

    def __init__(
        self,
        cv: Any = 5,
        *,
        Cs: Any = 30,
        estimator: Any = None,
        scoring: Any = None,
        one_standard_error: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
        loss: str = "hinge",
        fit_intercept: bool = True,
        standardize: bool = False,
        impute: bool = False,
        class_weight: Any = None,
        solver: str = "auto",
        finish: bool = True,
        tol: float = 1e-7,
        max_iter: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.cv = cv
        self.Cs = Cs
        self.estimator = estimator
        self.scoring = scoring
        self.one_standard_error = one_standard_error
        self.n_jobs = n_jobs
        self.progress = progress
        super().__init__(
            loss,
            fit_intercept,
            standardize,
            impute,
            class_weight,
            solver,
            finish,
            tol,
            max_iter,
            memory_limit,
        )

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search and refit. Rows that share a value of `groups` stay together if `cv` is an int."""
        judge, wanted = Judge(self.estimator, self.scoring), grid.check_Cs("Cs", self.Cs)
        cautious = flag("one_standard_error", self.one_standard_error)
        plan, study = self._plan(depth=1), self._model().check(X, y)
        data = Resampling.by(5 if self.cv is None else self.cv, study.matrix, study.target, groups)
        data.require_test_rows()

        Cs = grid.make_grid(study, wanted)
        job = partial(_score_folds, plan, study, data, Cs, judge)
        results = sweep(job, len(data.splits), self.n_jobs, self.progress)
        scores, sizes, gaps = map(np.array, zip(*results, strict=True))
        warn_if_unconverged(plan, gaps)

        search = Search({"C": Cs}, scores)
        chosen = search.choose("C", cautious)
        self._fit_at(X, study, Cs[chosen], None)
        self.C_ = float(Cs[chosen])
        search.record(self, chosen, mean_n_features=sizes.mean(axis=0))
        return self


def _score_folds(
    plan: Plan, study: Study, data: Resampling, Cs: np.ndarray, judge: Judge, folds: range
) -> Iterator[tuple[range, tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """Yield each fold's scores, sizes of support and certificates."""
    for run, path in solve_folds(plan, study, data, Cs, folds):
        fold_of, _, C_of, feature = path.coef.coords
        for k, fold in enumerate(run):
            supports = [np.unique(feature[(fold_of == k) & (C_of == c)]) for c in range(len(Cs))]
            filled = study.filled(data, fold)
            if judge.estimator is None:
                scores = _score_own(path, k, filled, fold, judge)
            else:
                scores = judge.score(filled, fold, supports)
            yield run[k : k + 1], (scores, np.array(list(map(len, supports))), path.dual_gap[k])


def _score_own(path: L1SVMPath, k: int, data: Resampling, fold: int, judge: Judge) -> np.ndarray:
    """Score the path's own classifiers in its fold k, on just the columns that they use."""
    ours = path.coef.coords[0] == k
    _, problem, C, feature = (index[ours] for index in path.coef.coords)
    columns = np.union1d(feature, [0])
    coef = np.zeros((len(path.Cs), path.intercept.shape[1], len(columns)))
    coef[C, problem, np.searchsorted(columns, feature)] = path.coef.data[ours]

    test = data.splits[fold][1]
    X, y = data.matrix.take(columns)[test], data.target.labels[test]
    scores = []
    for c, weights in enumerate(coef):
        model, size = L1SVC(path.Cs[c]), np.abs(weights).max(axis=0)
        model._keep(X, np.argsort(-size, kind="stable"), int(np.count_nonzero(size)))
        model._adopt(path, (k, slice(None), c), weights)
        model.classes_ = data.target.names
        scores.append(judge.score_fitted(model, X, y))
    return np.array(scores)
