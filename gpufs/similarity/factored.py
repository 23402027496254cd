"""Q as FᵀF plus a diagonal: Nyström's approximation, or the positive semidefinite part of Q."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from gpufs._utils import memory
from gpufs._utils.arrays import take_columns
from gpufs._utils.errors import Option
from gpufs.backends.host import free_bytes
from gpufs.backends.interface import Array
from gpufs.similarity.interface import Similarity, takes_part

_ROUNDING = 1e-7  # eigenvalues below this share of the greatest are float32 rounding
_BYTES_PER_SAMPLED_ENTRY = 32  # in float64: the rows, their factor, and two copies of that


class FactoredSimilarity:
    """An Operator whose Q is FᵀF plus a diagonal. θ is found beforehand, from the exact Q."""

    def __init__(self, exact: Similarity, factors: Sequence[np.ndarray], extra: np.ndarray) -> None:
        """`factors` are (rank, features) for each fold, and `extra` is added to the diagonal."""
        self.backend = exact.backend
        self.relevance = exact.relevance
        self.varies = exact.varies
        self.alike_to = exact.alike_to
        self.copy_of = exact.copy_of
        self.factors = factors
        self.extra = extra

        greatest_rank = max(len(factor) for factor in factors)
        padded = np.zeros((len(factors), greatest_rank, extra.shape[1]))
        for fold, factor in enumerate(factors):
            padded[fold, : len(factor)] = factor
        self._device_factors = self.backend.to_device(padded)
        self._device_extra = self.backend.to_device(extra)

    def rows(self, features: Array) -> Array:
        chosen = take_columns(self.backend.xp, self._device_factors, features)
        rows = chosen.mT @ self._device_factors
        self._add_extra(rows, features, columns=features)
        return rows

    def block(self, features: Array) -> Array:
        xp = self.backend.xp
        chosen = take_columns(xp, self._device_factors, features)
        block = chosen.mT @ chosen
        self._add_extra(block, features, columns=xp.arange(features.shape[1]))
        return block

    def _add_extra(self, rows: Array, features: Array, columns: Array) -> None:
        """Add the extra diagonal to the rows of `features`, whose own entries are in `columns`."""
        xp = self.backend.xp
        folds = xp.arange(len(features))[:, None]
        rows[folds, xp.arange(features.shape[1]), columns] += self._device_extra[folds, features]


def positive_part(exact: Similarity) -> FactoredSimilarity:
    """Drop the negative eigenvalues of Q, among the features that take part."""
    factors = []
    for fold, is_member in enumerate(takes_part(exact)):
        members = np.flatnonzero(is_member)
        values, vectors = _positive_eigenpairs(_rows_on_host(exact, fold, members)[:, members])
        factor = np.zeros((len(values), len(is_member)))
        factor[:, members] = (vectors * np.sqrt(values)).T
        factors.append(factor)
    return FactoredSimilarity(exact, factors, extra=np.zeros(exact.varies.shape))


def nystrom(exact: Similarity, rate: float, seed: int, convex: bool) -> FactoredSimilarity:
    """Approximate Q by RᵀW⁺R, from sampled rows R and their own columns W.

    The exact diagonal is restored, since without it the support collapses; if the result must be
    `convex`, only where that raises it.
    """
    n_features = exact.varies.shape[1]
    shuffled = np.random.default_rng(seed).permutation(n_features)
    factors = []
    for fold, is_member in enumerate(takes_part(exact)):
        n_sampled = max(1, round(rate * is_member.sum()))
        sampled = shuffled[is_member[shuffled]][:n_sampled]
        memory.require(
            _BYTES_PER_SAMPLED_ENTRY * n_sampled * n_features,
            free_bytes(),
            f"Nyström's method with {n_sampled:,} rows of Q",
            "Lower ",
            Option("nystrom"),
            ", or leave it out: the exact Q needs few rows.",
        )
        rows = _rows_on_host(exact, fold, sampled)
        values, vectors = _positive_eigenpairs(rows[:, sampled])
        factors.append((vectors / np.sqrt(values)).T @ rows)
    approximate_diagonal = [np.einsum("kj,kj->j", factor, factor) for factor in factors]
    extra = exact.backend.to_host(exact.diagonal) - approximate_diagonal
    return FactoredSimilarity(exact, factors, extra=np.maximum(extra, 0) if convex else extra)


def _rows_on_host(exact: Similarity, fold: int, features: np.ndarray) -> np.ndarray:
    in_every_fold = exact.backend.to_device(np.tile(features, (len(exact.varies), 1)))
    return exact.backend.to_host(exact.rows(in_every_fold)[fold]).astype(np.float64)


def _positive_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = linalg.eigh(matrix, overwrite_a=True, driver="evd")
    is_positive = values > _ROUNDING * values[-1]
    return values[is_positive], vectors[:, is_positive]
