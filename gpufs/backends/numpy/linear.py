"""The linear models that score subsets, by the finite Newton method (Keerthi and DeCoste 2005).

With the samples inside the margin held fixed as *active*, the squared hinge is a sum of squares,
and its minimum is one linear solve. If no sample changes sides there, that is the optimum.
Otherwise the best point on the way there gives the next active set. Ridge regression is the case
in which every sample stays active.
"""

import numpy as np
from scipy.linalg import lapack

from gpufs.backends.interface import MARGIN_SLACK, MAX_NEWTON_STEPS, LinearProblems


def fit_linear(problems: LinearProblems, n_columns: int, weights: np.ndarray) -> np.ndarray:
    solved = np.zeros(weights.shape[:2], bool)
    for design, costs in enumerate(problems.costs):
        n_samples = np.count_nonzero(costs)  # the padding comes last
        samples = np.ascontiguousarray(problems.samples[design, :n_samples, :n_columns])
        gram = None if problems.gram is None else problems.gram[design]
        for k, targets in enumerate(problems.targets[design, :, :n_samples]):
            problem = _Problem(samples, gram, targets, costs[:n_samples])
            if problems.hinge:
                solved[design, k] = problem.minimize_hinge(weights[design, k, :n_columns])
            else:
                weights[design, k, :n_columns] = problem.least_squares(np.arange(n_samples))
                solved[design, k] = True
    return solved


class _Problem:
    """One of the LinearProblems, without its padding."""

    def __init__(
        self, samples: np.ndarray, gram: np.ndarray | None, targets: np.ndarray, costs: np.ndarray
    ) -> None:
        self.samples = samples
        self.gram = gram
        self.targets = targets
        self.costs = costs

    def minimize_hinge(self, weights: np.ndarray) -> bool:
        """Improve `weights` in place, and tell whether they reached the optimum."""
        shortfall = 1 - self.targets * (self.samples @ weights)
        for _ in range(MAX_NEWTON_STEPS):
            is_active = shortfall > 0
            new_weights = self.least_squares(is_active.nonzero()[0])
            new_shortfall = 1 - self.targets * (self.samples @ new_weights)
            if np.where(is_active, -new_shortfall, new_shortfall).max() <= MARGIN_SLACK:
                weights[:] = new_weights
                return True
            direction = new_weights - weights
            change = new_shortfall - shortfall
            share = self._search_line(weights, direction, shortfall, change)
            weights += share * direction
            shortfall += share * change
        return False

    def least_squares(self, active: np.ndarray) -> np.ndarray:
        """Minimise ½‖w‖² + Σ c·(t − w·z)² over the active samples, by the smaller system."""
        samples = self.samples[active]
        targets = self.targets[active]
        costs = self.costs[active]
        if self.gram is not None and 0 < len(active) < samples.shape[1]:
            system = self.gram.take(active, axis=0).take(active, axis=1)
            return _solve(system, 0.5 / costs, targets) @ samples
        roots = np.sqrt(costs)
        samples *= roots[:, None]
        return _solve(samples.T @ samples, 0.5, (roots * targets) @ samples)

    def _search_line(
        self, weights: np.ndarray, direction: np.ndarray, shortfall: np.ndarray, change: np.ndarray
    ) -> float:
        """Return the multiple of `direction` at which the objective is least.

        The slope along the line is piecewise linear and rising. Each step goes to the root of the
        piece that it is on, unless that would leave the interval known to hold the answer.
        """
        own_slope = weights @ direction / 2
        own_curvature = direction @ direction / 2
        weighted_change = self.costs * change
        low = 0.0
        high = np.inf
        share = 1.0
        for _ in range(MAX_NEWTON_STEPS):
            active_change = weighted_change * (shortfall + share * change > 0)
            slope = own_slope + active_change @ shortfall
            root = -slope / (own_curvature + active_change @ change)
            if abs(root - share) <= MARGIN_SLACK * share:
                break
            if root > share:
                low = share
            else:
                high = share
            share = root if low < root < high else (low + high) / 2
        return share


def _solve(system: np.ndarray, diagonal: np.ndarray | float, right: np.ndarray) -> np.ndarray:
    """Add to the diagonal of a positive semidefinite system, and solve it by Cholesky's method."""
    system.flat[:: len(system) + 1] += diagonal
    return lapack.dposv(system.T, right, lower=True, overwrite_a=True)[1]
