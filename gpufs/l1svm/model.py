"""From the user's X, y and options to the programs of some folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpufs.backends.interface import Backend
from gpufs.folds import Resampling
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.options import flag, one_of, positive
from gpufs.inputs.target import Target, check_classes
from gpufs.l1svm.design import Design, Rescaled
from gpufs.l1svm.programs import Programs

_MOST_UNEVEN = 1e7  # beyond this, the lighter class drowns in HiGHS's tolerances
_NAN_REMEDY = (
    "The L1 discriminant cannot use missing values. Fill them first, or pass impute=True to fill "
    "them with the mean of the training rows."
)


@dataclass(frozen=True)
class Model:
    """The checked options that define the objective."""

    loss: str
    fit_intercept: bool
    standardize: bool
    impute: bool
    class_weight: Any

    def __post_init__(self) -> None:
        one_of("loss", self.loss, ("hinge", "absolute"))
        flag("fit_intercept", self.fit_intercept)
        flag("standardize", self.standardize)
        flag("impute", self.impute)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                positive(f"class_weight[{label!r}]", weight)
        elif self.class_weight is not None and str(self.class_weight) != "balanced":
            raise ValueError(
                "class_weight must be None, 'balanced' or a dict from class to weight; "
                f"got {self.class_weight!r}."
            )

    def check_matrix(self, X: Any) -> Matrix:
        return check_matrix(X, None if self.impute else _NAN_REMEDY)

    def check(self, X: Any, y: Any) -> "Study":
        matrix = self.check_matrix(X)
        return Study(self, matrix, check_classes(y, matrix.n_samples))


class Study:
    """A model with its data. Groups go fold by fold, and within a fold class by class."""

    def __init__(self, model: Model, matrix: Matrix, target: Target) -> None:
        assert target.classes is not None
        self.model, self.matrix, self.target, self.classes = model, matrix, target, target.classes
        self.positives = np.arange(len(self.classes)) if len(self.classes) > 2 else np.array([1])
        self.fills = model.impute and matrix.has_nan
        self._row_weights = self._weigh_classes()[target.values]
        self._held: dict[Backend, Rescaled] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_held": {}}

    def filled(self, data: Resampling, fold: int) -> Resampling:
        """Return `data` with X as one of its folds sees it."""
        return replace(data, matrix=self._matrix_of(data.splits[fold][0]))

    def _matrix_of(self, train: np.ndarray) -> Matrix:
        """Return X, with any missing values filled from the rows `train`."""
        return self.matrix.filled(self.matrix.means(train)) if self.fills else self.matrix

    def programs(self, backend: Backend, trains: Sequence[np.ndarray]) -> Programs:
        """If the study `fills`, every fold has an X of its own, so pass one at a time."""
        model, n_classes = self.model, len(self.positives)
        if backend not in self._held or self.fills:
            center = model.fit_intercept or model.standardize
            self._held[backend] = Rescaled(backend, self._matrix_of(trains[0]), center)
        design = Design(self._held[backend], trains, model.standardize)

        folds = np.repeat(np.arange(len(trains)), n_classes)
        positive = np.tile(self.target.values == self.positives[:, None], (len(trains), 1))
        weights = backend.to_host(design.counts)[folds] * self._row_weights
        if isinstance(model.class_weight, str):
            total, ours = (
                side.sum(axis=1, keepdims=True) for side in (weights, weights * positive)
            )
            weights *= total / (2 * np.maximum(np.where(positive, ours, total - ours), 1))
        two_sided = model.loss == "absolute"
        lower, upper = -weights * (~positive | two_sided), weights * (positive | two_sided)
        arrays = folds, np.where(positive, 1.0, -1.0), lower, upper
        return Programs(design, bool(model.fit_intercept), *map(backend.to_device, arrays))

    def _weigh_classes(self) -> np.ndarray:
        given, labels = self.model.class_weight, self.classes.tolist()
        given = given if isinstance(given, Mapping) else {}
        for unknown in (label for label in given if label not in labels):
            raise ValueError(f"class_weight has {unknown!r}, but the classes of y are {labels}.")
        weights = np.array([given.get(label, 1.0) for label in labels], np.float64)
        if weights.max() > _MOST_UNEVEN * weights.min():
            raise ValueError(
                f"class_weight may vary by a factor of {_MOST_UNEVEN:g} at most; got {given}."
            )
        return weights
