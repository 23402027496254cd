"""The model of `SignatureCV`: ridge regression in which a weak feature is shrunk more.

On standardised features Z it minimises ‖Y − Zw‖² + λn·Σ(wⱼ/gⱼ)², with a free intercept. Y is the
class indicators or the measurement. For survival the loss is the negative log partial likelihood,
and the penalty is halved. gⱼ is feature j's correlation ratio rⱼ with the target, over the root
mean square of r among the k features.

With S = Z·r and w = r·u, that is a plain ridge in u, with the penalty μ = λn·mean(r²). Only μ
depends on k, so the Gram matrix of S holds those of all the smaller sizes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpufs._utils.arrays import Array
from gpufs._utils.threads import one_blas_thread
from gpufs.inputs.target import Classes, Quantitative, Survival, Target
from gpufs.scoring.cox import PartialLikelihood
from gpufs.scoring.designs import Designs, warn_unless_solved
from gpufs.similarity.correlation import standardize

_NO_RATIO = 1e-12  # a correlation ratio below this is rounding


@dataclass(frozen=True)
class RidgeFits:
    """The fits of one size, on the device. Only more than two classes make several problems."""

    weights: Array  # (penalties, designs, features, problems)
    intercepts: Array  # (penalties, designs, 1, problems)

    def decisions(self, designs: Designs) -> Array:
        """Return the test rows' decision values: (penalties, designs, rows, problems)."""
        Z = designs.test_samples[:, :, 1 : 1 + self.weights.shape[2]]
        with one_blas_thread:
            return Z @ self.weights + self.intercepts


def bytes_per_design(target: Target, depth: int, n_penalties: int) -> int:
    """Bound the working memory that one design of `depth` features needs."""
    n_copies = 3 + 3 * n_penalties if isinstance(target, Survival) else 4
    return 8 * n_copies * (len(target.values) + depth) * depth


def fit_ridges(
    designs: Designs,
    sizes: np.ndarray,
    penalties: np.ndarray,
    class_weight: np.ndarray | str | None,
) -> Iterator[RidgeFits]:
    """Yield the fits of every penalty λ, for each of the ascending `sizes`."""
    backend = designs.backend
    xp = backend.xp
    Z = designs.train_samples[:, :, 1:] * backend.to_device(designs.is_train)[:, :, None]
    with one_blas_thread:
        ratios = _correlation_ratios(designs, Z)
        solver: _LeastSquares | _Cox
        if isinstance(designs.target, Survival):
            solver = _Cox(designs, Z * ratios.mT, len(penalties))
        else:
            solver = _LeastSquares(designs, Z * ratios.mT, class_weight)

    scaled_penalties = backend.to_device(np.outer(penalties, designs.is_train.sum(axis=1)))
    r = ratios[:, :, 0]
    n_features = xp.maximum(xp.cumsum(r > 0, axis=1), 1)  # at each size, without constants
    mean_squares = xp.cumsum(r * r, axis=1) / n_features
    mean_squares = xp.where(mean_squares > 0, mean_squares, 1.0)
    for size in sizes.tolist():
        shifts = scaled_penalties * mean_squares[:, size - 1]
        with one_blas_thread:
            u, intercepts = solver.solve(size, shifts)
        yield RidgeFits(u * ratios[:, :size], intercepts)


def _correlation_ratios(designs: Designs, Z: Array) -> Array:
    """Return r (designs, features, 1). For survival it is with the martingale residuals."""
    xp = designs.backend.xp
    target = designs.target
    if isinstance(target, Classes):
        is_member = _indicators(designs, target)
        basis = is_member / np.sqrt(np.maximum(is_member.sum(axis=1, keepdims=True), 1))
    else:
        assert isinstance(target, Quantitative)
        basis = np.zeros((*designs.is_train.shape, 1))
        for own, labels, is_row in zip(basis, designs.train_labels, designs.is_train, strict=True):
            own[is_row] = standardize(target.take(labels[is_row]).measurement[:, None])
    explained = ((Z.mT @ designs.backend.to_device(basis)) ** 2).sum(axis=2)
    total = (Z * Z).sum(axis=1)
    ratios = xp.sqrt(explained / xp.where(total > 0, total, 1.0))
    return xp.where(ratios > _NO_RATIO, ratios, 0.0)[:, :, None]


def _indicators(designs: Designs, target: Classes) -> np.ndarray:
    """Return (designs, rows, classes), with zeros in a row that only pads."""
    numbers = np.where(designs.is_train, target.values[designs.train_labels], -1)
    return (numbers[:, :, None] == np.arange(len(target.classes))).astype(np.float64)


class _LeastSquares:
    """Solves on the side of the features, or of the samples once those are fewer."""

    def __init__(self, designs: Designs, S: Array, class_weight: np.ndarray | str | None) -> None:
        backend = designs.backend
        target = designs.target
        weights = designs.is_train.astype(np.float64)
        if isinstance(target, Classes):
            Y = _indicators(designs, target)
            for own, labels, is_row in zip(
                weights, designs.train_labels, designs.is_train, strict=True
            ):
                own[is_row] = target.take(labels[is_row]).row_weights(class_weight)
            if len(target.classes) == 2:  # only the difference of the two decisions matters
                Y = Y[:, :, 1:] - Y[:, :, :1]
        else:
            Y = target.values[designs.train_labels][:, :, None]
        shares = (weights / weights.sum(axis=1, keepdims=True))[:, None]
        roots = np.sqrt(shares * designs.is_train.sum(axis=1)[:, None, None]).mT

        self._backend = backend
        self._mean_of_Y = backend.to_device(shares @ Y)
        self._mean_of_S = backend.to_device(shares) @ S
        self._Y = backend.to_device(roots * (Y - shares @ Y))
        self._S = backend.to_device(roots) * (S - self._mean_of_S)
        leading = self._S[:, :, : S.shape[1]]
        self._gram = leading.mT @ leading
        self._moments = leading.mT @ self._Y

    def solve(self, size: int, shifts: Array) -> tuple[Array, Array]:
        backend = self._backend
        S = self._S[:, :, :size]
        if size <= S.shape[1]:
            u = backend.solve_shifted(self._gram[:, :size, :size], shifts, self._moments[:, :size])
        else:
            u = S.mT @ backend.solve_shifted(S @ S.mT, shifts, self._Y)
        return u, self._mean_of_Y - self._mean_of_S[:, :, :size] @ u


class _Cox:
    """Starts each size from the solution of the last."""

    def __init__(self, designs: Designs, S: Array, n_penalties: int) -> None:
        assert isinstance(designs.target, Survival)
        self._xp = designs.backend.xp
        self._likelihood = PartialLikelihood(
            designs.backend, designs.target, designs.train_labels, designs.is_train
        )
        self._S = self._likelihood.in_order(S)
        self._u = self._xp.zeros((n_penalties, len(S), S.shape[2], 1))

    def solve(self, size: int, shifts: Array) -> tuple[Array, Array]:
        shifts = shifts[:, :, None, None]
        S = self._xp.ascontiguousarray(self._S[:, :, :size])
        u, solved = self._likelihood.fit(S, self._u[:, :, :size].copy(), shifts)
        warn_unless_solved(solved)
        self._u[:, :, :size] = u
        return u, self._xp.zeros(shifts.shape)
