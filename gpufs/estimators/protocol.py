"""What evaluation needs from a selector: its order of the features in each of a run of folds.

A selector that can batch its folds implements `FoldSelector` itself. Any other selector or
pipeline is given the interface by `gpufs.evaluation.adapter`, which fits a clone in each fold.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from gpufs.inputs.matrix import Matrix
from gpufs.inputs.rules import InputRules
from gpufs.resampling.folds import Resampling
from gpufs.scoring.folds import DecisionProposal


@dataclass(frozen=True)
class Ranked:
    """What fresh fits on the training rows of some folds would select."""

    folds: range
    order: np.ndarray  # (folds, features), or at least as deep as the greatest size asked for
    n_selected: np.ndarray  # (folds,)
    matrix: Matrix  # all the rows of X, with the values that the selector would pass on
    converged: bool = True
    n_usable: int | None = None  # if it can pass on only so many of the leading features


@runtime_checkable
class FoldSelector(Protocol):
    """A selector that ranks the features in many folds at once."""

    def input_rules(self) -> InputRules:
        """Return the rules for X and y, by which the caller checks them once for all folds."""

    def rank_folds(
        self, data: Resampling, folds: range, sizes: np.ndarray | None = None
    ) -> Iterator[Ranked]:
        """Yield `folds` in order, in runs of any length, and leave the selector as it is.

        With `sizes`, its own number of features is ignored: for each k among them, the first k of
        an order are what it would select if it were asked for k. Each fold's labels are those of
        `data.samples_in(fold)`.
        """


@runtime_checkable
class FoldModel(Protocol):
    """A model that selects and predicts by itself, with probabilities for classes."""

    def input_rules(self) -> InputRules:
        """Return the rules for the X and y that the model accepts."""

    def predict_folds(self, data: Resampling, folds: range) -> Iterator[DecisionProposal]:
        """Fit afresh on the training rows of each fold, and yield its test rows' decision values.

        The first candidate is the model itself.
        """


def selected_first(order: np.ndarray, is_selected: np.ndarray) -> np.ndarray:
    """Move the selected features to the head of each order. Both are (..., features)."""
    places = np.argsort(~np.take_along_axis(is_selected, order, axis=-1), axis=-1, kind="stable")
    return np.take_along_axis(order, places, axis=-1)
