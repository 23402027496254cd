"""What L1SVC and L1SVCCV share: their options, a fit at one C, and prediction."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpufs.backends.host import is_cupy, namespace_of, to_host
from gpufs.estimators.selector import Selector
from gpufs.folds import Resampling
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.target import Target, check_classes
from gpufs.l1svm.batch import (
    L1SVMPath,
    Plan,
    rank_folds,
    solve_whole,
    warn_if_unconverged,
    warn_of_faults,
)
from gpufs.l1svm.model import Model, Study

GRID_SIZE = 30  # of the path that ranks features


class Discriminant(ClassifierMixin, Selector):
    def __init__(
        self,
        loss: str,
        fit_intercept: bool,
        standardize: bool,
        impute: bool,
        class_weight: Any,
        solver: str,
        finish: bool,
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
        if self.impute and (matrix := self._matrix(X)).has_nan:
            self._check_columns(X, reset=False)
            selected = namespace_of(matrix.values).asarray(self.get_support(indices=True))
            return matrix.filled(self._means).values[:, selected]
        return super().transform(X)

    def decision_function(self, X: Any) -> Any:
        """Return w·x + b: (n_samples,) for two classes, otherwise (n_samples, n_classes)."""
        check_is_fitted(self)
        if hasattr(X, "columns"):  # a wrong name explains more than its NaN would
            self._check_columns(X, reset=False)
            matrix = self._matrix(X)
        else:
            matrix = self._matrix(X)
            self._check_columns(matrix.values, reset=False)
        values = matrix.filled(self._means).values if self.impute else matrix.values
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

    def _matrix(self, X: Any) -> Matrix:
        return self._model().check_matrix(X)

    def _target(self, y: Any, n_samples: int) -> Target:
        return check_classes(y, n_samples)

    def _as_transformed(self, data: Resampling, fold: int) -> Resampling:
        return Study(self._model(), data.matrix, data.target).filled(data, fold)

    def _plan(self, depth: int | None = None) -> Plan:
        return Plan(self.solver, self.finish, self.tol, self.max_iter, depth, self.memory_limit)

    def _model(self) -> Model:
        return Model(
            self.loss, self.fit_intercept, self.standardize, self.impute, self.class_weight
        )

    def _fit_at(self, X: Any, study: Study, C: float, n_features: int | None) -> None:
        plan, data = self._plan(), Resampling.whole(study.matrix, study.target)
        path, copy_of = solve_whole(plan, study, C)
        warn_of_faults(plan, study, path)
        order, gaps = path.order, path.dual_gap
        if n_features is not None:
            ((_, order, gaps),) = rank_folds(plan, study, data, GRID_SIZE, range(1))
            warn_if_unconverged(plan, gaps)

        self._keep(X, order[0], n_features or len(np.unique(path.coef.coords[3])))
        if self.impute:
            self._means = study.matrix.means(data.splits[0][0])
        self.classes_, self.copy_of_ = study.classes, copy_of
        self._adopt(path, (0, slice(None), 0), path.coef.toarray()[0, :, 0])
        self.converged_ &= bool((gaps <= plan.tol).all())

    def _adopt(self, path: L1SVMPath, at: tuple[int, slice, int], coef: np.ndarray) -> None:
        """Become the classifier of one fold and one C of a path."""
        self.coef_, self.intercept_ = coef, path.intercept[at]
        self.objective_, self.dual_gap_ = path.objective[at], path.dual_gap[at]
        self.used_simplex_ = path.used_simplex[at]
        self.converged_ = bool(path.converged[at].all())
        self.n_iter_ = max(1, int(path.n_iter[at].max()))
