"""Projected subgradient steps for all C values of many groups, with no factorisation.

Write each weight as a difference of two non-negative parts, as the paper does. The norm is then
linear, and projecting a step back on those parts shrinks the weight toward an exact zero. The
mean of a round's subgradients estimates the dual, with an error that falls only as 1/√steps.
"""

from dataclasses import dataclass, replace
from typing import Self

from gpufs.backends.interface import Array, Backend
from gpufs.l1svm.programs import Programs, WorkingSet
from gpufs.l1svm.solvers.first_order import Iterate, PrimalDualPair

_DECAY = 0.8  # of the step, each round


@dataclass(frozen=True)
class Subgradient:
    """Projected subgradient steps as a `FirstOrderMethod`."""

    backend: Backend
    working: WorkingSet

    @classmethod
    def prepare(cls, backend: Backend, working: WorkingSet) -> Self:
        return cls(backend, working)

    def take(self, groups: Array) -> Self:
        return replace(self, working=self.working.take(groups))

    def advance(
        self, programs: Programs, Cs: Array, start: Iterate, n_steps: int
    ) -> list[PrimalDualPair]:
        """Move `start` by `n_steps` on the device, and return the last point and the mean."""
        xp, columns, primal = self.backend.xp, self.working.columns, start.primal
        lower, upper = (Cs[:, :, None] * side[:, None] for side in (programs.lower, programs.upper))
        steepest = xp.maximum((upper - lower).sum(axis=2), 1e-300)
        step = (start.step / steepest / columns.shape[1] ** 0.5)[:, :, None]
        shrinkage = step * self.working.cost[:, None]
        total_primal, total_dual = xp.zeros(primal.shape), xp.zeros(start.dual.shape)
        transposed = xp.ascontiguousarray(columns.mT)  # or CuPy would copy it at every step
        for _ in range(n_steps):
            dual = xp.where(programs.signs[:, None] > primal @ columns, upper, lower)
            primal = primal + step * (dual @ transposed)
            primal -= xp.clip(primal, -shrinkage, shrinkage)
            total_primal += primal
            total_dual += dual
        start.primal, start.dual, start.step = primal, total_dual / n_steps, start.step * _DECAY
        return [
            PrimalDualPair(primal, start.dual),
            PrimalDualPair(total_primal / n_steps, start.dual),
        ]
