"""The one way in which solvers reach Q: by its rows and blocks, for a batch of folds."""

from typing import Protocol

import numpy as np

from gpufs.backends.interface import Array, Backend


class Operator(Protocol):
    """What a solver needs.

    Features are *alike* if they have the same row of Q and the same relevance. Those that also
    carry the same information are *copies*. Each array below is (folds, features).
    """

    backend: Backend
    relevance: Array  # s, in float64
    varies: np.ndarray  # a constant has a zero row and zero relevance
    alike_to: np.ndarray  # the lowest index of an alike feature, or −1 for that feature itself
    copy_of: np.ndarray  # likewise, among copies

    def rows(self, features: Array) -> Array:
        """Return Q[f, features[f], :] as (folds, k, features), float32 or float64."""

    def block(self, features: Array) -> Array:
        """Return Q among features[f] as float64 (folds, k, k), with the values of `rows`.

        The result is a new C-contiguous array, and temporaries beside it are a few tiles at most.
        """


class Similarity(Operator, Protocol):
    """An exact Q, from which θ and approximations can be found too."""

    diagonal: Array  # (folds, features) float64
    n_rows: np.ndarray  # (folds,): the samples that a pair costs; 1 if Q was given

    def block_sums(self, groups: Array) -> np.ndarray:
        """Sum Q within each of groups[f], and over those groups. groups is (folds, groups, k)."""


def takes_part(operator: Operator) -> np.ndarray:
    """Mark the variables of the quadratic program: the first of each group of alike features."""
    return operator.varies & (operator.alike_to < 0)


def is_candidate(operator: Operator) -> np.ndarray:
    """Mark the features that are ranked on their merits: all but constants and copies."""
    return operator.varies & (operator.copy_of < 0)
