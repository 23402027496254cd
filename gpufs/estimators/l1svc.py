"""The L1 discriminant as a classifier and a selector, and the base that it shares with L1SVCCV."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpufs._utils.options import bad_value, is_real_number
from gpufs.backends.host import is_cupy, namespace_of, to_host
from gpufs.estimators.base import BaseSelector, check_columns, check_n_features
from gpufs.estimators.protocol import Ranked
from gpufs.inputs.containers import column_names
from gpufs.inputs.covariates import refusal_of_confounders
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import warn_if_reordered
from gpufs.l1svm import batch
from gpufs.l1svm.options import L1ModelOptions, L1SolverOptions
from gpufs.l1svm.result import L1SVMPath
from gpufs.l1svm.training import TrainingSet
from gpufs.resampling.folds import Resampling


class BaseL1SVC(ClassifierMixin, BaseSelector):
    """What L1SVC and L1SVCCV share: their options, a fit at one C, and prediction."""

    def __init__(
        self,
        *,
        loss: str,
        fit_intercept: bool,
        standardize: bool,
        impute: bool,
        class_weight: Any,
        solver: str,
        finish: bool,
        rank_by: str,
        tol: float,
        max_iter: int | None,
        memory_limit: int | str | None,
    ) -> None:
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.impute = impute
        self.class_weight = class_weight
        self.solver = solver
        self.finish = finish
        self.rank_by = rank_by
        self.tol = tol
        self.max_iter = max_iter
        self.memory_limit = memory_limit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.impute
        return tags

    def transform(self, X: Any) -> Any:
        """Keep the selected columns of X, with missing values filled if `impute` is set."""
        check_is_fitted(self)
        if self.impute and (matrix := self.input_rules().check_matrix(X)).has_nan:
            check_columns(self, X, reset=False)
            selected = namespace_of(matrix.values).asarray(self.get_support(indices=True))
            return matrix.filled(self._means).values[:, selected]
        return super().transform(X)

    def decision_function(self, X: Any) -> Any:
        """Return w·x + b: (n_samples,) for two classes, otherwise (n_samples, n_classes)."""
        check_is_fitted(self)
        if column_names(X) is not None:  # a wrong name explains more than its NaN would
            check_columns(self, X, reset=False)
            matrix = self.input_rules().check_matrix(X)
        else:
            matrix = self.input_rules().check_matrix(X)
            check_columns(self, matrix.values, reset=False)
        matrix = matrix.with_sparse_on_host()
        values = matrix.filled(self._means).values if self.impute else matrix.values
        place = namespace_of(values).asarray
        used = np.flatnonzero(self.coef_.any(axis=0))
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
        warn_if_reordered(X, y=y, sample_weight=sample_weight)
        predicted = to_host(self.predict(X))
        return float(accuracy_score(to_host(y), predicted, sample_weight=to_host(sample_weight)))

    def input_rules(self) -> InputRules:
        """Return the rules for the X and y that the classifier accepts."""
        return self._model_options().input_rules

    def _solver_options(self, depth: int | None = None) -> L1SolverOptions:
        return L1SolverOptions(
            solver=self.solver,
            finish=self.finish,
            rank_by=self.rank_by,
            tol=self.tol,
            max_iter=self.max_iter,
            depth=depth,
            memory_limit=self.memory_limit,
        )

    def _model_options(self) -> L1ModelOptions:
        return L1ModelOptions(
            loss=self.loss,
            fit_intercept=self.fit_intercept,
            standardize=self.standardize,
            impute=self.impute,
            class_weight=self.class_weight,
        )

    def _fit_at(self, X: Any, training: TrainingSet, C: float, n_features: int | None) -> None:
        """Fit at one C. Select `n_features` by order of entry, or for None those with weight."""
        options = self._solver_options()
        matrix = training.matrix
        data = Resampling.all_rows(matrix, training.samples)
        ((_, path),) = batch.solve_folds(
            options, training, data, np.array([C], np.float64), range(1)
        )
        order = path.order
        if n_features is not None:
            ((_, order, _),) = batch.rank_folds(options, training, data, n_features, range(1))
        batch.warn_of_faults(options, training, path)

        self._set_order(X, order[0], n_features or path.n_active.item())
        if self.impute:
            self._means = matrix.means(data.splits[0][0], training.samples.weights)
        self.classes_ = training.classes
        self.copy_of_ = training.programs_of_all_rows(options.backend).design.copy_of[0]
        self._adopt(path, fold=0, step=0, coef=path.coef.toarray()[0, :, 0])

    def _adopt(self, path: L1SVMPath, fold: int, step: int, coef: np.ndarray) -> None:
        """Set the fitted attributes from one fold and one C of a path."""
        at = fold, slice(None), step
        self.coef_ = coef
        self.intercept_ = path.intercept[at]
        self.objective_ = path.objective[at]
        self.dual_gap_ = path.dual_gap[at]
        self.used_simplex_ = path.used_simplex[at]
        self.converged_ = bool(path.converged[at].all())
        self.n_iter_ = max(1, int(path.n_iter[at].max()))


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
        training = TrainingSet.check(self._model_options(), X, y, sample_weight=sample_weight)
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
        options = self._solver_options(depth)
        training = TrainingSet(self._model_options(), data.matrix, data.samples)

        if wanted:
            for run, order, entry in batch.rank_folds(options, training, data, wanted, folds):
                if np.isinf(entry.min(axis=1)).any():
                    batch.warn_of_empty_folds()
                matrix = training.as_filled(data.trains(run)[0])  # folds that fill come singly
                yield Ranked(run, order, n_selected=np.full(len(run), wanted), matrix=matrix)
            return
        for run, path in batch.solve_folds(options, training, data, np.array([self._C()]), folds):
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
    training = TrainingSet.check(selector._model_options(), X, y)
    k = check_n_features(selector.n_features_to_select, training.matrix)
    data = Resampling.all_rows(training.matrix, training.samples)
    ((_, (order,), (entry,)),) = batch.rank_folds(
        selector._solver_options(k), training, data, k, range(1)
    )
    return order, entry[order]


def has_own_rule(selector: Any) -> bool:
    """Tell whether a selector is a discriminant that predicts from just the features it selects."""
    return (
        isinstance(selector, BaseL1SVC) and getattr(selector, "n_features_to_select", None) is None
    )
