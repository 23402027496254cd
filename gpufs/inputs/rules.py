"""What a selector accepts, for those who validate its data once and then fit it in many folds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.target import Target
from gpufs.inputs.target_checks import check_classes, check_target, guess_target


@dataclass(frozen=True)
class InputRules:
    target: str | None = "auto"  # its `target` option; None if it reads y in its own way
    classes_only: bool = False
    numbers_only: bool = False  # whether it refuses categories that are not numbers
    nan_remedy: str | None = None  # if it refuses NaN, the advice to give
    fills_nan: bool = False  # whether its `transform` puts the training mean in place of NaN
    needs_memory: bool = False  # whether all of X must be loaded
    memory_limit: Any = None

    def check_matrix(self, X: Any) -> Matrix:
        matrix = check_matrix(X, self.nan_remedy, self.memory_limit)
        if self.numbers_only and (coded := matrix.coded_columns()):
            raise ValueError(
                f"X must hold numbers, but {matrix.describe(coded[0])} holds categories. Give each "
                "a column of its own, or select with QPFS or MRMR, which take them."
            )
        return matrix.loaded() if self.needs_memory else matrix

    def check_target(self, y: Any, n_samples: int) -> Target:
        if self.classes_only:
            return check_classes(y, n_samples)
        if self.target is None:
            return guess_target(y, n_samples)
        return check_target(y, n_samples, self.target)

    def as_passed_on(
        self, matrix: Matrix, train: np.ndarray, weights: np.ndarray | None = None
    ) -> Matrix:
        """Return the values that `transform` would pass on, after a fit on the rows `train`."""
        if self.fills_nan and matrix.has_nan:
            return matrix.filled(matrix.means(train, weights))
        return matrix
