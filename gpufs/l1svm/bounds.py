"""C_min and C_max, which are the first and the last breakpoint of the exact path."""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from gpufs._utils.warnings import warn
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.trail import Trail
from gpufs.l1svm.vertices import solve_vertices
from gpufs.l1svm.walk import walk

_NO_LOSS = 1e-10  # as a share of the summed row weights


@dataclass(frozen=True)
class Bounds:
    """Each group's, in the user's units. Both are infinite where w = 0 at every C."""

    C_min: np.ndarray
    C_max: np.ndarray

    @property
    def past_the_end(self) -> np.ndarray:
        """A finite C for each group, beyond which its solution does not change."""
        return np.where(self.C_max < np.inf, 2 * self.C_max, 1.0)


def find_breakpoints(programs: Programs, budget: int) -> list[np.ndarray]:
    """Walk every path to its end, and return the values of C at which its solution changes."""
    trail = walk(programs, lambda trail: np.full(len(trail.C), np.inf), budget)
    warn_if_stalled(trail)
    return [trail.breakpoints(group) / scale for group, scale in enumerate(programs.C_scale)]


def find_bounds(programs: Programs, budget: int) -> Bounds:
    by_group = find_breakpoints(programs, budget)
    ends = np.array([Cs[[0, -1]] if len(Cs) else [np.inf, np.inf] for Cs in by_group])
    return Bounds(C_min=ends[:, 0], C_max=ends[:, 1])


def is_separable(programs: Programs, bounds: Bounds, budget: int) -> np.ndarray:
    """Mark the groups whose last vertex has no loss, which is the slope of their objective in C."""
    Cs = bounds.past_the_end[:, None] * [1, 2]
    objective = solve_vertices(programs, programs.walked[0], Cs, budget).objective
    loss = (objective[:, 1] - objective[:, 0]) / Cs[:, 0]
    weights = programs.design.backend.to_host((programs.upper - programs.lower).sum(axis=1))
    return loss <= _NO_LOSS * weights


def stays_empty(programs: Programs, is_wanted: np.ndarray, budget: int) -> np.ndarray:
    """Mark those of the wanted groups whose C_min is infinite, walking until a feature enters."""

    def goal(trail: Trail) -> np.ndarray:
        return np.where(is_wanted & np.isinf(trail.entry.min(axis=1)), np.inf, 0.0)

    trail = walk(programs, goal, budget, is_short=True)
    return is_wanted & trail.has_ended & np.isinf(trail.entry.min(axis=1))


def warn_if_stalled(trail: Trail) -> None:
    if trail.has_stalled.any():
        warn(
            f"Rounding stopped {trail.has_stalled.sum()} of {len(trail.C)} exact L1 paths early, "
            "so C_max and the later order of entry are not known. Columns of X may be nearly "
            "dependent, or on very different scales.",
            ConvergenceWarning,
        )
