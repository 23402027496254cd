"""From X, y and the model to the programs of some folds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpufs.backends.interface import Backend
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered
from gpufs.inputs.target import Classes
from gpufs.inputs.target_checks import check_classes
from gpufs.l1svm.design import Design, RescaledMatrix
from gpufs.l1svm.options import L1ModelOptions
from gpufs.l1svm.programs import Programs

_MOST_UNEVEN = 1e7  # beyond this, the lighter class drowns in HiGHS's tolerances


class TrainingSet:
    """A model with its data, from which the programs of any folds are made.

    Their groups go fold by fold, and within a fold class by class.

    Attributes
    ----------
    positives : the positive class of each one-against-the-rest problem, as its number
    fills : whether missing values are filled, which gives every fold an X of its own
    """

    def __init__(self, model: L1ModelOptions, matrix: Matrix, samples: Samples) -> None:
        assert isinstance(samples.target, Classes)
        self.model = model
        self.matrix = matrix = matrix.loaded()
        self.samples = samples
        self.target = samples.target
        self.classes = samples.target.classes
        self.positives = np.arange(len(self.classes)) if len(self.classes) > 2 else np.array([1])
        self.fills = model.impute and matrix.has_nan
        self._row_weights = self._weigh_classes()[self.target.values]
        self._rescaled: dict[Backend, RescaledMatrix] = {}
        self._of_all_rows: dict[Backend, Programs] = {}

    @classmethod
    def check(
        cls, model: L1ModelOptions, X: Any, y: Any, *, groups: Any = None, sample_weight: Any = None
    ) -> Self:
        """Validate the user's data, and return it with the model."""
        matrix = model.input_rules.check_matrix(X)
        warn_if_reordered(X, y=y, groups=groups, sample_weight=sample_weight)
        target = check_classes(y, matrix.n_samples)
        samples = check_samples(target, groups=groups, weights=sample_weight)
        if samples.weights is not None:
            samples = replace(samples, target=_without_weightless_classes(target, samples.weights))
        return cls(model, matrix, samples)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached arrays, which a worker must make on its own device."""
        return {**vars(self), "_rescaled": {}, "_of_all_rows": {}}

    def programs_of_all_rows(self, backend: Backend) -> Programs:
        """Return the programs that train on all the rows. They are cached, with their path."""
        if backend not in self._of_all_rows:
            self._of_all_rows[backend] = self._make_programs(
                backend, [np.arange(self.matrix.n_samples)]
            )
        return self._of_all_rows[backend]

    def forget_path(self) -> None:
        """Drop the exact path of all the rows, so that the next solve is that of a fresh fit."""
        for programs in self._of_all_rows.values():
            programs.walked.clear()

    def programs(self, backend: Backend, trains: Sequence[np.ndarray]) -> Programs:
        """Return the programs of the folds that train on `trains`.

        Pass only one fold if missing values are filled, since each fold then has its own X.
        """
        if len(trains) == 1 and np.array_equal(trains[0], np.arange(self.matrix.n_samples)):
            return self.programs_of_all_rows(backend)
        return self._make_programs(backend, trains)

    def as_filled(self, train: np.ndarray) -> Matrix:
        """Return X as a fit on the rows `train` sees it."""
        return self.model.input_rules.as_passed_on(self.matrix, train, self.samples.weights)

    def _make_programs(self, backend: Backend, trains: Sequence[np.ndarray]) -> Programs:
        model, sample_weights = self.model, self.samples.weights
        if sample_weights is not None:
            trains = [train[sample_weights[train] > 0] for train in trains]
        if backend not in self._rescaled or self.fills:
            center = model.fit_intercept or model.standardize
            self._rescaled[backend] = RescaledMatrix(backend, self.as_filled(trains[0]), center)
        design = Design(self._rescaled[backend], trains, model.standardize, sample_weights)

        folds = np.repeat(np.arange(len(trains)), len(self.positives))
        is_positive = np.tile(self.target.values == self.positives[:, None], (len(trains), 1))
        weights = backend.to_host(design.counts)[folds] * self._row_weights
        if isinstance(model.class_weight, str):
            weights = _balanced(weights, is_positive)
        is_two_sided = model.loss == "absolute"
        return Programs(
            design=design,
            has_intercept=bool(model.fit_intercept),
            folds=backend.to_device(folds),
            signs=backend.to_device(np.where(is_positive, 1.0, -1.0)),
            lower=backend.to_device(np.where(~is_positive | is_two_sided, -weights, 0.0)),
            upper=backend.to_device(np.where(is_positive | is_two_sided, weights, 0.0)),
        )

    def _weigh_classes(self) -> np.ndarray:
        """Return each class's weight from a dict of `class_weight`, or else ones."""
        given = self.model.class_weight
        if not isinstance(given, Mapping):
            return np.ones(len(self.classes))
        weights = self.target.weights_by_class(given)
        if weights.max() > _MOST_UNEVEN * weights.min():
            raise ValueError(
                f"class_weight may vary by a factor of {_MOST_UNEVEN:g} at most; got {given}."
            )
        return weights


def _without_weightless_classes(target: Classes, weights: np.ndarray) -> Classes:
    """Drop each class whose rows all weigh nothing.

    Its rows are given to a neighbouring class, which changes nothing, since they have no weight.
    """
    has_weight = np.bincount(target.values, weights) > 0
    new_numbers = np.maximum(np.cumsum(has_weight) - 1, 0)
    return Classes(values=new_numbers[target.values], classes=target.classes[has_weight])


def _balanced(weights: np.ndarray, is_positive: np.ndarray) -> np.ndarray:
    """Rescale `weights` (groups, samples) so that each side of a problem has half of the total."""
    total = weights.sum(axis=1, keepdims=True)
    of_positives = (weights * is_positive).sum(axis=1, keepdims=True)
    of_negatives = (weights * ~is_positive).sum(axis=1, keepdims=True)
    of_own_side = np.where(is_positive, of_positives, of_negatives)
    return weights * (total / (2 * np.where(of_own_side > 0, of_own_side, 1)))
