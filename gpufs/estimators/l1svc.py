"""The L1 discriminant as a classifier and a selector."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpufs._utils.options import bad_value, is_real_number
from gpufs.estimators.base import check_n_features
from gpufs.estimators.l1svc_base import BaseL1SVC
from gpufs.estimators.protocol import Ranked
from gpufs.inputs.covariates import refusal_of_confounders
from gpufs.l1svm import batch
from gpufs.l1svm.diagnostics import warn_of_empty_folds
from gpufs.l1svm.training import TrainingSet
from gpufs.resampling.folds import Resampling


class L1SVC(BaseL1SVC):
    """A linear classifier with exactly sparse weights, and a selector of the features that it uses.

    Minimises ‖w‖₁ + C·Σᵢ loss(1 − yᵢ(w·xᵢ + b)). More than two classes go one against the rest.

    Parameters
    ----------
    C : float
        A larger C keeps more features; `l1svm_bounds` gives its useful range. `inf` is the hard
        margin.
    n_features_to_select : int or None
        None selects the features with weight at C. A number selects that many, by their exact
        order of entry; the classifier is still the one at C.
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
    solver : {"auto", "parametric", "simplex", "admm", "subgradient"}
        "parametric" walks the exact path up to C. "auto" is that, unless "simplex" is faster.
    finish : bool
        Hand the problems that another solver cannot certify to simplex.
    rank_by : {"entry", "class"}
        "class" lets the classes take turns, each in its own order of entry. With many classes it
        usually selects better, since a few of them lead the plain order.
    tol : float
        The bound on `dual_gap_`.
    max_iter : int or None
        The limit on the solver's steps for each C. None is no limit for "parametric" and
        "simplex"; for the others it is 3,000 with the finish and 30,000 without.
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

    Examples
    --------
    >>> import gpufs
    >>> X, y = gpufs.datasets.load_srbct(return_X_y=True)
    >>> model = gpufs.L1SVC(C=1.0, standardize=True).fit(X, y)
    >>> model.score(X, y), model.n_features_ < 200
    (1.0, True)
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
        rank_by: str = "entry",
        tol: float = 1e-7,
        max_iter: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.C = C
        self.n_features_to_select = n_features_to_select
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X and the classes y. A row's `sample_weight` counts as that many repeats of it."""
        C = self._C()
        training = TrainingSet.check(self._model(), X, y, sample_weight=sample_weight)
        wanted = self.n_features_to_select
        n_features = None if wanted is None else check_n_features(wanted, training.matrix)
        self._fit_at(X, training, C, n_features)
        return self

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        """Rank many folds in one batch. See `gpufs.estimators.protocol`."""
        if data.samples.confounders is not None:
            raise refusal_of_confounders("The L1 discriminant")
        if data.permutations is not None:  # a batch shares its labels
            for fold in folds:
                relabeled = replace(data, samples=data.samples_in(fold), permutations=None)
                yield from self.rank_folds(relabeled, range(fold, fold + 1), sizes)
            return
        depth = None if sizes is None else int(sizes.max())
        wanted = depth or self.n_features_to_select
        plan = self._plan(depth)
        training = TrainingSet(self._model(), data.matrix, data.samples)

        if wanted:
            for run, order, entry in batch.rank_folds(plan, training, data, wanted, folds):
                if np.isinf(entry.min(axis=1)).any():
                    warn_of_empty_folds()
                matrix = training.as_filled(data.trains(run)[0])  # folds that fill come singly
                yield Ranked(run, order, n_selected=np.full(len(run), wanted), matrix=matrix)
            return
        for run, path in batch.solve_folds(plan, training, data, np.array([self._C()]), folds):
            yield Ranked(
                folds=run,
                order=path.order,
                n_selected=path.n_active[:, 0],
                matrix=training.as_filled(data.trains(run)[0]),
                converged=bool(path.converged.all()),
            )

    def _C(self) -> float:
        if not (is_real_number(self.C) and self.C > 0):
            raise bad_value("C", "a positive number", self.C)
        return float(self.C)


def first_entries(selector: L1SVC, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return what `selector` would select and each one's C of entry, without its fit at `C`."""
    training = TrainingSet.check(selector._model(), X, y)
    k = check_n_features(selector.n_features_to_select, training.matrix)
    data = Resampling.all_rows(training.matrix, training.samples)
    ((_, (order,), (entry,)),) = batch.rank_folds(selector._plan(k), training, data, k, range(1))
    return order, entry[order]
