"""Q as FᵀF plus a diagonal: Nyström's approximation, or the positive semidefinite part of Q."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from gpufs import memory
from gpufs.arrays import take_columns
from gpufs.backends.host import free_bytes
from gpufs.backends.interface import Array
from gpufs.similarity.interface import Similarity, takes_part

_NOISE = 1e-7  # eigenvalues below this share of the greatest are float32 rounding


class Factored:
    """Stands in for a Similarity in the solver. θ is found before, from the exact one."""

    def __init__(self, exact: Similarity, factors: Sequence[np.ndarray], extra: np.ndarray) -> None:
        """`factors` are (rank, features) for each fold, and `extra` is added to the diagonal."""
        self.backend, self.relevance = exact.backend, exact.relevance
        self.varies, self.copy_of = exact.varies, exact.copy_of
        self.factors, self.extra = factors, extra
        padded = np.zeros((len(factors), max(map(len, factors)), extra.shape[1]))
        for room, factor in zip(padded, factors, strict=True):
            room[: len(factor)] = factor
        self._factors, self._extra = self.backend.to_device(padded), self.backend.to_device(extra)

    def rows(self, features: Array) -> Array:
        xp = self.backend.xp
        rows = take_columns(xp, self._factors, features).mT @ self._factors
        folds, own = xp.arange(len(features))[:, None], xp.arange(features.shape[1])
        rows[folds, own, features] += self._extra[folds, features]
        return rows

    def block(self, features: Array) -> Array:
        xp = self.backend.xp
        chosen, extra = (take_columns(xp, a, features) for a in (self._factors, self._extra))
        return chosen.mT @ chosen + xp.eye(features.shape[1]) * extra[:, None]


def positive_part(exact: Similarity) -> Factored:
    """Drop the negative eigenvalues of Q, among the features that take part."""
    factors = []
    for fold, members in enumerate(map(np.flatnonzero, takes_part(exact))):
        values, vectors = _positive_eigenpairs(_rows(exact, fold, members)[:, members])
        factors.append(np.zeros((len(values), exact.varies.shape[1])))
        factors[-1][:, members] = (vectors * np.sqrt(values)).T
    return Factored(exact, factors, np.zeros(exact.varies.shape))


def nystrom(exact: Similarity, rate: float, seed: int, convex: bool) -> Factored:
    """Approximate Q by RᵀW⁺R, from sampled rows R and their own columns W.

    The exact diagonal is restored, since without it the support collapses; if the result must be
    `convex`, only where that raises it.
    """
    n_features, factors = exact.varies.shape[1], []
    shuffled = np.random.default_rng(seed).permutation(n_features)
    for fold, usable in enumerate(takes_part(exact)):
        sample = shuffled[usable[shuffled]][: max(1, round(rate * usable.sum()))]
        memory.require(
            32 * len(sample) * n_features,
            free_bytes(),
            f"Nyström's method with {len(sample):,} rows of Q",
            "Lower the rate, or leave nystrom=None, which is exact and needs few rows.",
        )
        rows = _rows(exact, fold, sample)
        values, vectors = _positive_eigenpairs(rows[:, sample])
        factors.append((vectors / np.sqrt(values)).T @ rows)
    extra = exact.backend.to_host(exact.diagonal) - [np.einsum("kj,kj->j", F, F) for F in factors]
    return Factored(exact, factors, np.maximum(extra, 0) if convex else extra)


def _rows(exact: Similarity, fold: int, features: np.ndarray) -> np.ndarray:
    everywhere = exact.backend.to_device(np.tile(features, (len(exact.varies), 1)))
    return exact.backend.to_host(exact.rows(everywhere)[fold]).astype(np.float64)


def _positive_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = linalg.eigh(matrix, overwrite_a=True, driver="evd")
    positive = values > _NOISE * values[-1]
    return values[positive], vectors[:, positive]
