"""ADMM in graph form, with reflection and Halpern restarts, for all C values of many groups.

Write a problem as  minimise f(x) over the subspace x = (v, b, Av + b).  Every coordinate of f has
one kink, with a slope on each side, so with s the state and σ = 1/ρ,

    g = clip(s − kink, σ·left slope, σ·right slope),    x = s − g,    dual = −g/σ.

A step reflects s through that point, r = s − 2g, then through the subspace, and mixes the result
with the state at the last restart (Halpern's iteration). Only the second reflection
needs a factorisation, and it depends on neither C nor ρ nor the labels.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from gpufs.backends.interface import Array, Backend, Kinks
from gpufs.l1svm.programs import Programs, WorkingSet
from gpufs.l1svm.solvers.iterate import Candidate, Iterate
from gpufs.l1svm.solvers.polish import polish

_COLUMN_LENGTH = 1.5  # balances the weights against the fitted values
_STEPS_BETWEEN_CHECKS = 50
# Restart when the residual has fallen to this share, or to the second and is rising again.
_SUFFICIENT, _NECESSARY = 0.2, 0.8
_MOST_RHO_CHANGE = 10.0


@dataclass(frozen=True)
class Admm:
    """The factorisation of each group's working set."""

    backend: Backend
    working: WorkingSet
    shrink: float  # x holds v / shrink
    basis: Array  # (groups, rank, coordinates): orthonormal rows
    transposed: Array  # the basis again, since CuPy would copy a transposed view at every product
    sign: float  # +1 if they span the subspace, −1 if they span its complement

    @classmethod
    def prepare(cls, backend: Backend, working: WorkingSet) -> Self:
        xp = backend.xp
        n_groups, n_weights, n_samples = working.columns.shape
        shrink = _COLUMN_LENGTH / n_samples**0.5
        tall = n_weights <= n_samples
        identity = xp.eye(min(n_weights, n_samples))
        identity = xp.broadcast_to(identity, (n_groups, *identity.shape))
        A = shrink * working.columns
        spanning = xp.concatenate([identity, A] if tall else [A.mT, -identity], axis=2)
        basis = xp.linalg.inv(xp.linalg.cholesky(spanning @ spanning.mT)) @ spanning
        transposed = xp.ascontiguousarray(basis.mT)
        return cls(
            backend,
            working,
            shrink=shrink,
            basis=basis,
            transposed=transposed,
            sign=1.0 if tall else -1.0,
        )

    def take(self, groups: Array) -> Self:
        return replace(
            self,
            working=self.working.take(groups),
            basis=self.basis[groups],
            transposed=self.transposed[groups],
        )

    def advance(
        self, programs: Programs, Cs: Array, start: Iterate, n_steps: int
    ) -> list[Candidate]:
        """Update `start` by steps that never meet the host, and return candidate pairs."""
        xp, columns, shrink = self.backend.xp, self.working.columns, self.shrink
        cost, n_weights = shrink * self.working.cost, columns.shape[1]
        kinks = Kinks(
            place=xp.concatenate([xp.zeros(cost.shape), programs.signs], axis=1),
            left=xp.concatenate([-cost, -programs.upper], axis=1),
            right=xp.concatenate([cost, -programs.lower], axis=1),
            n_weights=n_weights,
            Cs=Cs,
        )
        x = xp.concatenate([start.primal / shrink, start.primal @ columns], axis=2)
        slopes = xp.concatenate([shrink * start.dual @ columns.mT, -start.dual], axis=2)
        run = _Run(self, kinks, x + start.step[:, :, None] * slopes, start.step)
        for done in range(0, n_steps, _STEPS_BETWEEN_CHECKS):
            count = min(_STEPS_BETWEEN_CHECKS, n_steps - done)
            run.iterate(count, last=done + count == n_steps)

        g, margin = run.split(run.state)
        start.primal = shrink * (run.state - g)[:, :, :n_weights]
        start.dual, start.step = -g[:, :, n_weights:] / run.step[:, :, None], run.step
        vertex = polish(programs, self.working, Cs, run.state - kinks.place[:, None], margin)
        return [Candidate(start.primal, start.dual), Candidate(*vertex, is_vertex=True)]


class _Run:
    """The state between restarts, which each problem takes when its own residual says so."""

    def __init__(self, admm: Admm, kinks: Kinks, state: Array, step: Array) -> None:
        xp = admm.backend.xp
        self._admm, self._kinks = admm, kinks
        self.state, self.step, self._anchor = state, step, state.copy()
        self._age = xp.zeros(step.shape)
        self._first = self._previous = _length(xp, self._reflect_twice() - state)

    def split(self, state: Array) -> tuple[Array, Array]:
        """Return g, and how far each coordinate of `state` is past being held at its kink."""
        xp, kinks = self._admm.backend.xp, self._kinks
        low, high = kinks.limits(xp, self.step)
        offset = state - kinks.place[:, None]
        return xp.clip(offset, low, high), xp.maximum(offset - high, low - offset)

    def iterate(self, n_steps: int, last: bool) -> None:
        admm, reflected = self._admm, self._reflect()
        for done in range(n_steps):
            admm.backend.admm_step(
                self._kinks,
                *(self.step, self._age, done, admm.sign, self._anchor),
                *(self._project(reflected), reflected, self.state),
            )
        self._age += n_steps
        self._restart(force=last)

    def _reflect(self) -> Array:
        return self.state - 2 * self.split(self.state)[0]

    def _project(self, vectors: Array) -> Array:
        return (vectors @ self._admm.transposed) @ self._admm.basis

    def _reflect_twice(self) -> Array:
        reflected = self._reflect()
        return self._admm.sign * (2 * self._project(reflected) - reflected)

    def _restart(self, force: bool) -> None:
        xp, image = self._admm.backend.xp, self._reflect_twice()
        residual = _length(xp, image - self.state)
        due = (residual <= _NECESSARY * self._first) & (residual > self._previous)
        due |= (residual <= _SUFFICIENT * self._first) | force

        # Balance how far the primal and the dual have moved since the last restart.
        middle = (self.state + image) / 2
        g, old_g = self.split(middle)[0], self.split(self._anchor)[0]
        primal, dual = _length(xp, middle - g - (self._anchor - old_g)), _length(xp, g - old_g)
        tiny = 1e-13 * _length(xp, middle) + 1e-300
        change = xp.clip((primal + tiny) / (dual + tiny), 1 / _MOST_RHO_CHANGE, _MOST_RHO_CHANGE)
        change = xp.where(due, xp.sqrt(change), 1.0)

        self.step = self.step * change
        restarted = middle + (change[:, :, None] - 1) * g
        self.state = xp.where(due[:, :, None], restarted, self.state)
        self._anchor = xp.where(due[:, :, None], restarted, self._anchor)
        self._age *= ~due
        self._previous = _length(xp, self._reflect_twice() - self.state)
        self._first = xp.where(due, self._previous, self._first)


def _length(xp: Any, vectors: Array) -> Array:
    return xp.sqrt((vectors * vectors).sum(axis=2))
