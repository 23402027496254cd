"""The L1 discriminant with C chosen by cross-validation."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from gpufs._utils.options import check_boolean
from gpufs.estimators.l1svc import L1SVC, BaseL1SVC
from gpufs.estimators.search import run_search
from gpufs.inputs.samples import GROUPS_ROUTED
from gpufs.l1svm import grid
from gpufs.l1svm.batch import solve_folds, warn_if_unconverged
from gpufs.l1svm.options import L1SolverOptions
from gpufs.l1svm.result import L1SVMPath
from gpufs.l1svm.training import TrainingSet
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import ModelProposal, SubsetProposal
from gpufs.scoring.subsets import SubsetScorer


class L1SVCCV(BaseL1SVC):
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
    solver, finish, rank_by, tol, max_iter, memory_limit
        As in `L1SVC`.

    Attributes
    ----------
    C_ : float
    cv_results_, best_index_, best_params_, best_score_
        As in `QPFSCV`. `cv_results_["mean_n_features"]` is the mean size of each C's support.
    coef_ and every other attribute of `L1SVC`
        Those of a fresh `L1SVC(C_)`.

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> gpufs.L1SVCCV(3, Cs=[0.001, 1.0], standardize=True).fit(X, y).C_
    1.0
    """

    __metadata_request__fit = GROUPS_ROUTED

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
        rank_by: str = "entry",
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
            loss=loss,
            fit_intercept=fit_intercept,
            standardize=standardize,
            impute=impute,
            class_weight=class_weight,
            solver=solver,
            finish=finish,
            rank_by=rank_by,
            tol=tol,
            max_iter=max_iter,
            memory_limit=memory_limit,
        )

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search and refit. Rows that share a value of `groups` stay together if `cv` is an int.

        A row's `sample_weight` counts as that many repeats of it, in fitting and in scoring.
        """
        scorer = SubsetScorer(self.estimator, self.scoring)
        wanted = grid.check_Cs(self.Cs, may_be_breakpoints=False)
        one_standard_error = check_boolean("one_standard_error", self.one_standard_error)
        options = self._solver_options(depth=1)
        training = TrainingSet.check(
            self._model_options(), X, y, groups=groups, sample_weight=sample_weight
        )
        Cs = grid.make_grid(options, training, wanted)
        search = run_search(
            partial(_solve_at_each_C, options, training, Cs, self.estimator is None),
            {"C": Cs},
            training.matrix,
            training.samples,
            cv=self.cv,
            scorer=scorer,
            n_jobs=self.n_jobs,
            progress=self.progress,
        )
        warn_if_unconverged(options, search.scored.certificates)
        chosen = search.choose("C", one_standard_error)
        training.forget_path()  # or "auto" might choose another solver than `L1SVC(C_)` does
        self._fit_at(X, training, Cs[chosen], None)
        self.C_ = float(Cs[chosen])
        sizes = [list(map(len, fold.selected)) for fold in search.scored.folds]
        search.record(self, chosen, mean_n_features=np.mean(sizes, axis=0))
        return self


def _solve_at_each_C(
    options: L1SolverOptions,
    training: TrainingSet,
    Cs: np.ndarray,
    predicts_itself: bool,
    data: Resampling,
    folds: range,
) -> Iterator[ModelProposal | SubsetProposal]:
    """Propose each fold's classifiers, or for another estimator their supports."""
    for run, path in solve_folds(options, training, data, Cs, folds):
        for k, fold in enumerate(run):
            train, test = data.splits[fold]
            matrix = training.as_filled(train)
            features, coef = path.active(k)
            supports = [features[coef[:, step].any(axis=0)] for step in range(len(Cs))]
            if not predicts_itself:
                own = slice(k, k + 1)
                yield SubsetProposal(
                    replace(data, matrix=matrix), run[own], [supports], path.dual_gap[own]
                )
                continue
            if len(features) == 0:  # a classifier needs a column, if only to ignore it
                features, coef = np.array([0]), np.zeros((*coef.shape[:2], 1))
            X = matrix.take(features)[test]
            models = _as_classifiers(path, k, coef, X, training.target.names)
            yield ModelProposal(
                data, fold, [(model, X) for model in models], supports, path.dual_gap[k]
            )


def _as_classifiers(
    path: L1SVMPath, fold: int, coef: np.ndarray, X: Any, classes: np.ndarray
) -> Iterator[L1SVC]:
    """Yield a fold's classifier at each C, as if fitted on just the columns that X has."""
    for step, C in enumerate(path.Cs):
        model = L1SVC(C)
        size = np.abs(coef[:, step]).max(axis=0)
        model._set_order(X, np.argsort(-size, kind="stable"), int(np.count_nonzero(size)))
        model._adopt(path, fold, step, coef[:, step])
        model.classes_ = classes
        yield model
