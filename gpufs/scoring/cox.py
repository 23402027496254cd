"""The default model of survival: Cox's proportional hazards, with a ridge penalty of 1.

It minimises ½‖w‖² − Σ over events i of (ηᵢ − ln Σ over j at risk of e^ηⱼ), where η = Zw is the risk
and those at risk have a time of at least tᵢ (Breslow's rule for ties). With the samples in order of
descending time, each such sum is a cumulative one. All designs take their Newton steps together.
"""

from typing import Any

import numpy as np

from gpufs._utils.arrays import Array
from gpufs.inputs.target import Survival
from gpufs.scoring.designs import Designs, Models

_MAX_STEPS = 100  # about five are usual
_MAX_HALVINGS = 40
_CONVERGED = 1e-13  # the squared Newton decrement; the step that it measures is still taken
_ROUNDING = 1e-12  # relative, in the objective


class CoxModels(Models):
    def __init__(self, designs: Designs) -> None:
        backend = designs.backend
        target = designs.target
        assert isinstance(target, Survival)
        n_designs, n_rows = designs.is_train.shape
        super().__init__(designs, offsets=np.zeros((n_designs, 1)))

        times = np.where(designs.is_train, target.values[designs.train_labels], -np.inf)
        order = np.argsort(-times, axis=1, kind="stable")
        times = np.take_along_axis(times, order, axis=1)
        events = np.take_along_axis(target.events[designs.train_labels], order, axis=1)
        # The events of one time are counted at its last row, where the sums hold all at risk.
        n_events = np.zeros(times.shape)
        for design, its_times in enumerate(times):
            last_of_time = np.searchsorted(-its_times, -its_times, side="right") - 1
            np.add.at(n_events[design], last_of_time, events[design] & designs.is_train[design])

        rows = backend.to_device(order + n_rows * np.arange(n_designs)[:, None])
        self._samples = designs.train_samples.reshape(n_designs * n_rows, -1).take(rows, axis=0)
        self._events = backend.to_device((events & designs.is_train).astype(np.float64))
        self._n_events = backend.to_device(n_events)
        self._padding = backend.to_device(np.where(designs.is_train, 0.0, -np.inf))

    def _fit(self, size: int) -> Array:
        xp = self.designs.backend.xp
        Z = xp.ascontiguousarray(self._samples[:, :, 1 : size + 1])  # there is no intercept
        weights = self.weights[:, 0, 1 : size + 1, None]
        if size <= Z.shape[1]:
            weights[:], solved = self._newton(xp, Z, weights.copy())
        else:  # w lies in the span of the samples, so it is found there
            basis, coordinates = xp.linalg.qr(Z.mT)
            found, solved = self._newton(xp, coordinates.mT, basis.mT @ weights)
            weights[:] = basis @ found
        return solved[:, None]

    def _newton(self, xp: Any, Z: Array, w: Array) -> tuple[Array, Array]:
        """Return the optimum (designs, features, 1), and whether each design reached it."""
        objective, hazards, at_risk = self._evaluate(xp, Z, w)
        for _ in range(_MAX_STEPS):
            jumps = self._n_events / at_risk
            expected = hazards * xp.cumsum(jumps[:, ::-1], axis=1)[:, ::-1]
            gradient = w + Z.mT @ (expected - self._events)[:, :, None]
            means = xp.cumsum(hazards[:, :, None] * Z, axis=1) / at_risk[:, :, None]
            hessian = Z.mT @ (expected[:, :, None] * Z) + xp.eye(Z.shape[2])
            hessian -= means.mT @ (self._n_events[:, :, None] * means)
            step = xp.linalg.solve(hessian, gradient)
            solved = (step * gradient).sum(axis=(1, 2)) < _CONVERGED
            if solved.all():
                return w - step, solved

            allowed = objective + _ROUNDING * (1 + xp.abs(objective))
            for _ in range(_MAX_HALVINGS):
                objective, hazards, at_risk = self._evaluate(xp, Z, w - step)
                is_no_worse = objective <= allowed
                if is_no_worse.all():
                    break
                step *= xp.where(is_no_worse, 1.0, 0.5)[:, None, None]
            w = w - step
        return w, solved

    def _evaluate(self, xp: Any, Z: Array, w: Array) -> tuple[Array, Array, Array]:
        """Return the objective, each sample's e^η and its cumulative sum, up to a common factor."""
        risks = (Z @ w)[:, :, 0]
        risks -= (risks + self._padding).max(axis=1, keepdims=True)
        hazards = xp.exp(risks + self._padding)
        at_risk = xp.maximum(xp.cumsum(hazards, axis=1), np.finfo(np.float64).tiny)
        likelihood = (self._events * risks - self._n_events * xp.log(at_risk)).sum(axis=1)
        return (w * w).sum(axis=(1, 2)) / 2 - likelihood, hazards, at_risk
