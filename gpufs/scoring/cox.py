"""Cox's proportional hazards with a ridge penalty, which is 1 in the default model of survival.

It minimises ½μ‖w‖² − Σ over events i of (ηᵢ − ln Σ over j at risk of e^ηⱼ), where η = Zw is the
risk and those at risk have a time of at least tᵢ (Breslow's rule for ties). With the samples in
order of descending time, each such sum is a cumulative one. All designs take their Newton steps
together.
"""

import numpy as np

from gpufs._utils.arrays import Array
from gpufs.backends.interface import Backend
from gpufs.inputs.target import Survival
from gpufs.scoring.designs import Designs, ScoringModels

_MAX_STEPS = 100  # about five are usual
_MAX_HALVINGS = 40
_CONVERGED = 1e-13  # the squared Newton decrement; the step that it measures is still taken
_ROUNDING = 1e-12  # relative, in the objective


class PartialLikelihood:
    """Cox's likelihood in each of some designs, whose row i has the label labels[design, i].

    Its methods take arrays (..., designs, rows, ...) whose rows were put `in_order`. Leading axes
    hold several fits of the same designs.
    """

    def __init__(
        self, backend: Backend, target: Survival, labels: np.ndarray, is_row: np.ndarray
    ) -> None:
        n_designs, n_rows = labels.shape
        times = np.where(is_row, target.values[labels], -np.inf)
        order = np.argsort(-times, axis=1, kind="stable")
        times = np.take_along_axis(times, order, axis=1)
        events = np.take_along_axis(target.events[labels], order, axis=1) & is_row
        # The events of one time are counted at its last row, where the sums hold all at risk.
        n_events = np.zeros(times.shape)
        for design, its_times in enumerate(times):
            last_of_time = np.searchsorted(-its_times, -its_times, side="right") - 1
            np.add.at(n_events[design], last_of_time, events[design])

        self._xp = backend.xp
        self._rows = backend.to_device(order + n_rows * np.arange(n_designs)[:, None])
        self._events = backend.to_device(events.astype(np.float64))
        self._n_events = backend.to_device(n_events)
        self._padding = backend.to_device(np.where(is_row, 0.0, -np.inf))

    def in_order(self, samples: Array) -> Array:
        """Sort the rows of `samples` (designs, rows, columns) by descending time."""
        return samples.reshape(-1, samples.shape[2]).take(self._rows, axis=0)

    def fit(self, Z: Array, start: Array, penalty: Array | float = 1.0) -> tuple[Array, Array]:
        """Return the optimum (..., designs, features, 1), and whether each fit reached it.

        Z is (designs, rows, features), and `penalty` is μ: a number, or (..., designs, 1, 1).
        """
        if Z.shape[2] <= Z.shape[1]:
            return self._newton(Z, start, penalty)
        basis, coordinates = self._xp.linalg.qr(Z.mT)  # w lies in the span of the samples
        found, solved = self._newton(coordinates.mT, basis.mT @ start, penalty)
        return basis @ found, solved

    def derivatives(self, Z: Array, hazards: Array, at_risk: Array) -> tuple[Array, Array]:
        """Return the gradient and the Hessian of the loss, from what `evaluate` gave."""
        xp = self._xp
        jumps = self._n_events / at_risk
        expected = hazards * xp.cumsum(jumps[..., ::-1], axis=-1)[..., ::-1]
        gradient = Z.mT @ (expected - self._events)[..., None]
        means = xp.cumsum(hazards[..., None] * Z, axis=-2) / at_risk[..., None]
        hessian = Z.mT @ (expected[..., None] * Z)
        hessian -= means.mT @ (self._n_events[..., None] * means)
        return gradient, hessian

    def evaluate(self, risks: Array) -> tuple[Array, Array, Array]:
        """Return the loss, each sample's e^η and its cumulative sum, up to a common factor."""
        xp = self._xp
        risks = risks - (risks + self._padding).max(axis=-1, keepdims=True)
        hazards = xp.exp(risks + self._padding)
        at_risk = xp.maximum(xp.cumsum(hazards, axis=-1), np.finfo(np.float64).tiny)
        loss = (self._n_events * xp.log(at_risk) - self._events * risks).sum(axis=-1)
        return loss, hazards, at_risk

    def _newton(self, Z: Array, w: Array, penalty: Array | float) -> tuple[Array, Array]:
        xp = self._xp

        def penalised(w: Array) -> tuple[Array, Array, Array]:
            loss, hazards, at_risk = self.evaluate((Z @ w)[..., 0])
            return loss + (penalty * w * w).sum(axis=(-2, -1)) / 2, hazards, at_risk

        objective, hazards, at_risk = penalised(w)
        for _ in range(_MAX_STEPS):
            gradient, hessian = self.derivatives(Z, hazards, at_risk)
            gradient += penalty * w
            hessian += penalty * xp.eye(Z.shape[2])
            step = xp.linalg.solve(hessian, gradient)
            solved = (step * gradient).sum(axis=(-2, -1)) < _CONVERGED
            if solved.all():
                return w - step, solved

            allowed = objective + _ROUNDING * (1 + xp.abs(objective))
            for _ in range(_MAX_HALVINGS):
                objective, hazards, at_risk = penalised(w - step)
                is_no_worse = objective <= allowed
                if is_no_worse.all():
                    break
                step *= xp.where(is_no_worse, 1.0, 0.5)[..., None, None]
            w = w - step
        return w, solved


class CoxModels(ScoringModels):
    def __init__(self, designs: Designs) -> None:
        target = designs.target
        assert isinstance(target, Survival)
        super().__init__(designs, offsets=np.zeros((len(designs.is_train), 1)))
        self._likelihood = PartialLikelihood(
            designs.backend, target, designs.train_labels, designs.is_train
        )
        self._samples = self._likelihood.in_order(designs.train_samples)

    def _fit(self, size: int) -> Array:
        xp = self.designs.backend.xp
        Z = xp.ascontiguousarray(self._samples[:, :, 1 : size + 1])  # there is no intercept
        weights = self.weights[:, 0, 1 : size + 1, None]
        weights[:], solved = self._likelihood.fit(Z, weights.copy())
        return solved[:, None]
