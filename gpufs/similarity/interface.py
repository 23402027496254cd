"""The one way in which solvers reach Q: by its rows and blocks, for a batch of folds."""

from typing import Protocol

import numpy as np

from gpufs.backends.interface import Array, Backend


class Operator(Protocol):
    """What a solver needs."""

    backend: Backend
    relevance: Array  # s: (folds, features) float64
    varies: np.ndarray  # (folds, features) bool; a constant has a zero row and zero relevance
    copy_of: np.ndarray  # (folds, features): the lowest index of an identical feature, or −1

    def rows(self, features: Array) -> Array:
        """Return Q[f, features[f], :] as (folds, k, features), float32 or float64."""

    def block(self, features: Array) -> Array:
        """Return Q among features[f] as float64 (folds, k, k), with the values of `rows`."""


class Similarity(Operator, Protocol):
    """An exact Q, from which θ and approximations can be found too."""

    diagonal: Array  # (folds, features) float64

    def block_sums(self, groups: Array) -> np.ndarray:
        """Sum Q within each of groups[f], and over those groups. groups is (folds, groups, k)."""


def takes_part(operator: Operator) -> np.ndarray:
    """Mark the features that are neither constants nor copies: (folds, features)."""
    return operator.varies & (operator.copy_of < 0)
