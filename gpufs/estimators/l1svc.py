"""The L1 discriminant as a classifier and a selector."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpufs import backends
from gpufs.backends.host import is_cupy, namespace_of, to_host
from gpufs.estimators.selector import Selector, check_n_features
from gpufs.folds import make_splits
from gpufs.inputs.matrix import check_matrix
from gpufs.l1svm import grid
from gpufs.l1svm.batch import L1SVMPath, Plan, conclude, make_plan, solve_folds, warn_if_unconverged
from gpufs.l1svm.model import NAN_REMEDY, Model, Study

_GRID_SIZE = 30


class Discriminant(ClassifierMixin, Selector):
    """What L1SVC and L1SVCCV share: the options' meaning, a fit at one C, and prediction."""

    loss: str
    fit_intercept: bool
    standardize: bool
    class_weight: Any
    solver: str
    finish: bool
    tol: float
    max_iter: int | None
    memory_limit: int | str | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    def decision_function(self, X: Any) -> Any:
        """Return w·x + b: (n_samples,) for two classes, otherwise (n_samples, n_classes)."""
        check_is_fitted(self)
        if hasattr(X, "columns"):  # a wrong name explains more than its NaN would
            self._check_columns(X, reset=False)
            values = check_matrix(X, NAN_REMEDY).values
        else:
            values = check_matrix(X, NAN_REMEDY).values
            self._check_columns(values, reset=False)
        place, used = namespace_of(values).asarray, np.flatnonzero(self.coef_.any(axis=0))
        scores = values[:, place(used)] @ place(self.coef_[:, used].T) + place(self.intercept_)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict(self, X: Any) -> Any:
        """Return classes: on the device for CuPy input, unless they are not numbers."""
        scores = self.decision_function(X)
        chosen = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        if is_cupy(chosen) and self.classes_.dtype.kind in "biuf":
            return namespace_of(chosen).asarray(self.classes_)[chosen]
        return self.classes_[to_host(chosen)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on X and y."""
        predicted = to_host(self.predict(X))
        return float(accuracy_score(to_host(y), predicted, sample_weight=to_host(sample_weight)))

    def _plan(self, depth: int | None = None) -> Plan:
        return make_plan(
            backends.current(),
            solver=self.solver,
            finish=self.finish,
            tol=self.tol,
            max_iter=self.max_iter,
            depth=depth,
            memory_limit=self.memory_limit,
        )

    def _study(self, X: Any, y: Any) -> Study:
        model = Model(self.loss, self.fit_intercept, self.standardize, self.class_weight)
        return model.check(X, y)

    def _fit_at(self, X: Any, plan: Plan, study: Study, C: float, n_features: int | None) -> None:
        path = ranked = conclude(plan, study, _solve(plan, study, np.array([C], np.float64)))
        if n_features is not None:
            ranked = _solve(plan, study, grid.make_grid(study, _GRID_SIZE))
            warn_if_unconverged(plan, ranked)
        self._keep(X, ranked.order[0], n_features or len(np.unique(path.coef.coords[3])))
        self.classes_ = study.classes
        self.coef_ = path.coef.toarray()[0, :, 0]
        self.intercept_ = path.intercept[0, :, 0]
        self.objective_ = path.objective[0, :, 0]
        self.dual_gap_ = path.dual_gap[0, :, 0]
        self.used_simplex_ = path.used_simplex[0, :, 0]
        self.converged_ = bool(path.converged.all() and ranked.converged.all())
        self.n_iter_ = max(1, int(path.n_iter.max()))


def _solve(plan: Plan, study: Study, Cs: np.ndarray) -> L1SVMPath:
    (path,) = solve_folds(plan, study, make_splits(None, study.target, None), Cs)
    return path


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
    order_, ranking_, n_features_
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
        class_weight: Any = None,
        solver: str = "auto",
        finish: bool = True,
        tol: float = 1e-7,
        max_iter: int | None = None,
        memory_limit: int | str | None = None,
    ) -> None:
        self.C = C
        self.n_features_to_select = n_features_to_select
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.class_weight = class_weight
        self.solver = solver
        self.finish = finish
        self.tol = tol
        self.max_iter = max_iter
        self.memory_limit = memory_limit

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to X (n_samples, n_features) and the classes y (n_samples,)."""
        if isinstance(self.C, bool) or not isinstance(self.C, Real) or not float(self.C) > 0:
            raise ValueError(f"C must be a positive number; got {self.C!r}.")
        plan, study, wanted = self._plan(), self._study(X, y), self.n_features_to_select
        n_features = None if wanted is None else check_n_features(wanted, study.matrix)
        self._fit_at(X, plan, study, self.C, n_features)
        return self
