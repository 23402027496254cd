"""What L1SVC and L1SVCCV share: their options, a fit at one C, and prediction."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from gpufs.backends.host import is_cupy, namespace_of, to_host
from gpufs.estimators.base import BaseSelector, check_columns
from gpufs.inputs.containers import column_names
from gpufs.inputs.rules import InputRules
from gpufs.inputs.samples import warn_if_reordered
from gpufs.l1svm.batch import rank_folds, solve_folds
from gpufs.l1svm.diagnostics import warn_of_faults
from gpufs.l1svm.model import Model
from gpufs.l1svm.plan import Plan
from gpufs.l1svm.result import L1SVMPath
from gpufs.l1svm.training import TrainingSet
from gpufs.resampling.folds import Resampling


class BaseL1SVC(ClassifierMixin, BaseSelector):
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
        """Say what X and y it accepts. See `gpufs.estimators.protocol`."""
        return self._model().input_rules

    def _plan(self, depth: int | None = None) -> Plan:
        return Plan(
            solver=self.solver,
            finish=self.finish,
            rank_by=self.rank_by,
            tol=self.tol,
            max_iter=self.max_iter,
            depth=depth,
            memory_limit=self.memory_limit,
        )

    def _model(self) -> Model:
        return Model(
            loss=self.loss,
            fit_intercept=self.fit_intercept,
            standardize=self.standardize,
            impute=self.impute,
            class_weight=self.class_weight,
        )

    def _fit_at(self, X: Any, training: TrainingSet, C: float, n_features: int | None) -> None:
        plan = self._plan()
        matrix = training.matrix
        data = Resampling.all_rows(matrix, training.samples)
        ((_, path),) = solve_folds(plan, training, data, np.array([C], np.float64), range(1))
        order = path.order
        if n_features is not None:
            ((_, order, _),) = rank_folds(plan, training, data, n_features, range(1))
        warn_of_faults(plan, training, path)

        self._set_order(X, order[0], n_features or path.n_active.item())
        if self.impute:
            self._means = matrix.means(data.splits[0][0], training.samples.weights)
        self.classes_ = training.classes
        self.copy_of_ = training.programs_of_all_rows(plan.backend).design.copy_of[0]
        self._adopt(path, fold=0, step=0, coef=path.coef.toarray()[0, :, 0])

    def _adopt(self, path: L1SVMPath, fold: int, step: int, coef: np.ndarray) -> None:
        """Become the classifier of one fold and one C of a path."""
        at = fold, slice(None), step
        self.coef_ = coef
        self.intercept_ = path.intercept[at]
        self.objective_ = path.objective[at]
        self.dual_gap_ = path.dual_gap[at]
        self.used_simplex_ = path.used_simplex[at]
        self.converged_ = bool(path.converged[at].all())
        self.n_iter_ = max(1, int(path.n_iter[at].max()))


def has_own_rule(selector: Any) -> bool:
    """Tell whether a selector is a discriminant that predicts from just the features it selects."""
    return (
        isinstance(selector, BaseL1SVC) and getattr(selector, "n_features_to_select", None) is None
    )
