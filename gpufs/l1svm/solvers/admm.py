"""ADMM in graph form, with reflection and Halpern restarts, for all C values of many groups.

Write a problem as  minimise f(x) over the subspace x = (v, b, Av + b).  Every coordinate of f has
one kink, with a slope on each side, so with s the state and σ = 1/ρ,

    g = clip(s − kink, σ·left slope, σ·right slope),    x = s − g,    dual = −g/σ.

A step reflects s through that point, r = s − 2g, then through the subspace, and mixes the result
with the state at the last restart (Halpern's iteration). Only the second reflection
needs a factorisation, and it depends on neither C nor ρ nor the labels.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array, Backend, Kinks
from gpufs.l1svm.programs import Programs, WorkingSet
from gpufs.l1svm.solvers.first_order import Iterate, PrimalDualPair

_COLUMN_LENGTH = 1.5  # balances the weights against the fitted values
_STEPS_BETWEEN_CHECKS = 50
# Restart when the residual has fallen to this share, or to the second and is rising again.
_SUFFICIENT, _NECESSARY = 0.2, 0.8
_MOST_RHO_CHANGE = 10.0

_JITTER = 1e-14  # nearly always keeps a singular guess from failing its whole batch


@dataclass(frozen=True)
class Admm:
    """ADMM as a `FirstOrderMethod`, which holds the factorisation of each group's working set."""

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
    ) -> list[PrimalDualPair]:
        """Move `start` by `n_steps` on the device, and return it and its nearest vertex."""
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
        run = _AdmmState(self, kinks, x + start.step[:, :, None] * slopes, start.step)
        for done in range(0, n_steps, _STEPS_BETWEEN_CHECKS):
            count = min(_STEPS_BETWEEN_CHECKS, n_steps - done)
            run.iterate(count, last=done + count == n_steps)

        g, margin = run.split(run.state)
        start.primal = shrink * (run.state - g)[:, :, :n_weights]
        start.dual, start.step = -g[:, :, n_weights:] / run.step[:, :, None], run.step
        vertex = _polish(programs, self.working, Cs, run.state - kinks.place[:, None], margin)
        return [PrimalDualPair(start.primal, start.dual), PrimalDualPair(*vertex, is_vertex=True)]


class _AdmmState:
    """The state s of a batch of problems, each of which restarts by its own residual."""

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
        """Take `n_steps`, and then restart the problems that are due, or all if it is `last`."""
        admm, reflected = self._admm, self._reflect()
        for done in range(n_steps):
            admm.backend.admm_step(
                self._kinks,
                self.step,
                self._age,
                done,
                admm.sign,
                self._anchor,
                self._project(reflected),
                reflected,
                self.state,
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


def _polish(
    programs: Programs, working: WorkingSet, Cs: Array, offset: Array, margin: Array
) -> tuple[Array, Array]:
    """Guess each problem's optimal vertex from an iterate, and return its primal and dual.

    At a vertex, k weights (the intercept among them) are free of their kink, and k samples lie
    exactly on the margin. With M the k × k block of those columns and samples, Mᵀv = y gives the
    weights, and Mu = ±cost − (the other samples' part) the dual. A wrong guess simply fails the
    certificate.

    For each weight and then each sample, `offset` tells the side of the kink that it is on, and
    `margin` how surely it is off the kink.
    """
    xp = programs.xp
    _, n_weights, n_samples = working.columns.shape
    # As many coordinates are basic as there are samples. Left-out rows are, and cost nothing.
    outside = programs.upper == programs.lower
    always = xp.concatenate([working.cost == 0, outside], axis=1)[:, None]
    surest_first = xp.argsort(xp.where(always, -np.inf, -margin), axis=2, kind="stable")
    rank = xp.argsort(surest_first, axis=2, kind="stable")
    free, held = rank[:, :, :n_weights] < n_samples, rank[:, :, n_weights:] >= n_samples

    beyond = offset[:, :, n_weights:] > 0
    bound = Cs[:, :, None] * xp.where(beyond, programs.lower[:, None], programs.upper[:, None])
    dual = xp.where(held, 0.0, bound)
    slope = xp.where(free, working.cost[:, None], 0.0) * xp.sign(offset[:, :, :n_weights])
    unmet = slope - dual @ working.columns.mT
    primal = xp.zeros(unmet.shape)

    backend = programs.design.backend
    weights, samples = backend.marked_first(free), backend.marked_first(held)
    size = weights.shape[2]
    if size == 0:
        return primal, dual
    real = xp.arange(size) < free.sum(axis=2, keepdims=True)  # the rest pads with an identity
    for part in chunks(Cs.size, 24 * size**2, backend.TILE_BYTES):
        flat = xp.arange(part.start, part.stop)[:, None]
        g, p = flat // Cs.shape[1], flat % Cs.shape[1]
        j, i, used = (array[g[:, 0], p[:, 0]] for array in (weights, samples, real))
        M = working.columns[g[:, :, None], j[:, :, None], i[:, None]]
        M *= used[:, :, None] & used[:, None]
        M += xp.eye(size) * xp.where(used, _JITTER * (1 + xp.arange(size) / size), 1.0)[:, None]
        targets = (used * programs.signs[g, i])[..., None]
        slopes = (used * unmet[g, p, j])[..., None]
        with suppress(np.linalg.LinAlgError):  # the next round guesses again
            primal[g, p, j] = xp.linalg.solve(M.mT, targets)[..., 0]
            dual[g, p, i] += xp.linalg.solve(M, slopes)[..., 0]
    # CuPy reports a singular system by NaN or infinity.
    return xp.where(xp.abs(primal) < 1e100, primal, 0.0), xp.where(xp.abs(dual) < 1e100, dual, 0.0)
