"""The L1 discriminant as a classifier and a selector."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, Self

import numpy as np

from gpufs.estimators.discriminant import GRID_SIZE, Discriminant
from gpufs.estimators.selector import Ranked, check_n_features
from gpufs.folds import Resampling
from gpufs.l1svm.batch import (
    rank_folds,
    solve_folds,
)
from gpufs.l1svm.model import Study


class L1SVC(Discriminant):
    """A linear classifier with exactly sparse weights, and a selector of the features that it uses.

    Minimises ‖w‖₁ + C·Σᵢ loss(1 − yᵢ(w·xᵢ + b)). More than two classes go one against the rest.

    Parameters
    ----------
    C : float
        A larger C keeps more features; `l1svm_bounds` gives its useful range. `inf` is the hard
        margin.
    n_features_to_select : int or None
        None selects the features with weight at C. A number selects that many, by their order of
        entry along the automatic grid; the classifier is still the one at C.
    loss : {"hinge", "absolute"}
    fit_intercept : bool
        The intercept is not penalised.
    standardize : bool
        Solve on columns of mean 0 and sd 1, as after StandardScaler. Without it, the norm favours
        columns with large values. `coef_` and `intercept_` are in the units of X either way.
    impute : bool
        Fill NaN with its column's mean over the training rows. Otherwise NaN is an error.
    class_weight : dict, "balanced" or None
        Multiplies C for each row. "balanced" gives both sides of each problem the same total.
    solver : {"auto", "simplex", "admm", "subgradient"}
        "auto" is "admm" on a GPU and "simplex" on a CPU.
    finish : bool
        Hand the problems that "admm" or "subgradient" cannot certify to simplex.
    tol : float
        The bound on `dual_gap_`.
    max_iter : int or None
        The limit on the solver's steps for each C. None is no limit for "simplex"; for the others
        it is 3,000 with the finish and 30,000 without.
    memory_limit : int, str or None
        Bytes, or text such as "2 GB", for batches of problems.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    coef_ : array of shape (problems, n_features)
        Two classes make one problem, whose positive class is `classes_[1]`.
    intercept_, objective_, dual_gap_, used_simplex_ : arrays of shape (problems,)
    converged_ : bool
    n_iter_ : int
    order_, ranking_, n_features_, copy_of_
        As in `QPFS`.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
        n_features_to_select: int | None = None,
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
        self.C = C
        self.n_features_to_select = n_features_to_select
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

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (n_samples, n_features) and the classes y (n_samples,)."""
        C, study, wanted = self._C(), self._model().check(X, y), self.n_features_to_select
        n_features = None if wanted is None else check_n_features(wanted, study.matrix)
        self._fit_at(X, study, C, n_features)
        return self

    def _C(self) -> float:
        if isinstance(self.C, bool) or not isinstance(self.C, Real) or not float(self.C) > 0:
            raise ValueError(f"C must be a positive number; got {self.C!r}.")
        return float(self.C)

    def _rank_folds(self, data: Resampling, folds: range) -> Iterator[tuple[range, Ranked]]:
        plan, study = self._plan(), Study(self._model(), data.matrix, data.target)
        if wanted := self.n_features_to_select:
            for run, order, gaps in rank_folds(plan, study, data, GRID_SIZE, folds):
                yield run, Ranked(order, np.full(len(run), wanted), bool((gaps <= plan.tol).all()))
            return
        for run, path in solve_folds(plan, study, data, np.array([self._C()]), folds):
            fold, _, _, feature = path.coef.coords
            sizes = np.array([len(np.unique(feature[fold == k])) for k in range(len(run))])
            yield run, Ranked(path.order, sizes, bool(path.converged.all()))
