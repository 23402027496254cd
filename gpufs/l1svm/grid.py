"""The values of C: the user's, the automatic grid from C_min to C_max, or the breakpoints.

C_min and C_max are the first and the last breakpoint of the exact path.
"""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import bad_value, check_integer
from gpufs.backends.host import to_host
from gpufs.l1svm.history import PivotHistory
from gpufs.l1svm.options import L1SolverOptions
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.training import TrainingSet
from gpufs.l1svm.vertices import solve_vertices
from gpufs.l1svm.walk import walk, warn_if_stalled

Grid: TypeAlias = np.ndarray | int | str  # the values, how many of them, or "breakpoints"

_PAST = 1.01  # the support at a breakpoint is not unique
_WIDEST_RANGE = 1e9  # beyond it, a path only fits the rounding of nearly dependent columns
_FIXED_RANGE = (1e-2, 1e2)

_NO_LOSS = 1e-10  # as a share of the summed row weights


def check_Cs(Cs: Any, *, may_be_breakpoints: bool) -> Grid:
    """Validate the option `Cs`, and return a count, "breakpoints" or an array of values."""
    if isinstance(Cs, Integral):
        return check_integer("Cs", Cs)
    if may_be_breakpoints and isinstance(Cs, str) and Cs == "breakpoints":
        return Cs
    values = np.atleast_1d(to_host(Cs))
    if values.dtype.kind not in "iuf" or values.ndim != 1 or values.size == 0:
        allowed = "a count, or a list of positive numbers"
        raise bad_value("Cs", f"'breakpoints', {allowed}" if may_be_breakpoints else allowed, Cs)
    if not (values > 0).all():
        raise bad_value("Cs", "positive", values[~(values > 0)][0].item())
    return values.astype(np.float64)


def make_grid(options: L1SolverOptions, training: TrainingSet, wanted: Grid) -> np.ndarray:
    """Return the values of C: the user's own, or those from the exact paths of all the rows."""
    if isinstance(wanted, np.ndarray):
        return wanted
    programs = training.programs_of_all_rows(options.backend)
    if isinstance(wanted, str):
        if len(training.classes) > 2:
            raise OptionError(
                Option("Cs", wanted),
                f" needs two classes, since each of these {len(training.classes)} has its own. "
                "Pass one against the rest, as in y == label.",
            )
        (Cs,) = find_breakpoints(programs, options.budget)
        return Cs if len(Cs) else np.ones(1)

    bounds = find_bounds(programs, options.budget)
    is_finite = bounds.C_min < np.inf
    if not is_finite.any():
        return np.geomspace(*_FIXED_RANGE, wanted)
    least, greatest = bounds.C_min[is_finite].min(), bounds.C_max[is_finite].max()
    greatest = min(greatest, _WIDEST_RANGE * least)
    return np.geomspace(_PAST * least, _PAST * greatest, wanted)


def replace_infinite_Cs(
    options: L1SolverOptions, training: TrainingSet, programs: Programs, Cs: np.ndarray
) -> np.ndarray:
    """Return `Cs` (groups, Cs), with a C past the group's C_max in place of infinity."""
    bounds = find_bounds(programs, options.budget)
    separable = is_separable(programs, bounds, options.budget)
    if not separable.all():
        label = training.classes[training.positives[separable.argmin() % len(training.positives)]]
        fit = "separated from" if training.model.loss == "hinge" else "fitted exactly against"
        raise ValueError(
            f"C=inf asks for a hard margin, but class {label} cannot be {fit} the rest. "
            "Use a finite C; the solution stops changing at l1svm_bounds(X, y).C_max."
        )
    return np.where(Cs < np.inf, Cs, bounds.past_the_end[:, None])


@dataclass(frozen=True)
class CBounds:
    """Each group's C_min and C_max, in the user's units. Both are infinite if w is always 0."""

    C_min: np.ndarray
    C_max: np.ndarray

    @property
    def past_the_end(self) -> np.ndarray:
        """A finite C for each group, beyond which its solution does not change."""
        return np.where(self.C_max < np.inf, 2 * self.C_max, 1.0)


def find_breakpoints(programs: Programs, budget: int) -> list[np.ndarray]:
    """Walk every path to its end, and return the values of C at which its solution changes."""
    history = walk(programs, lambda history: np.full(len(history.C), np.inf), budget)
    warn_if_stalled(history)
    return [history.breakpoints(group) / scale for group, scale in enumerate(programs.C_scale)]


def find_bounds(programs: Programs, budget: int) -> CBounds:
    """Walk every path to its end, and return its first and last breakpoints."""
    by_group = find_breakpoints(programs, budget)
    ends = np.array([Cs[[0, -1]] if len(Cs) else [np.inf, np.inf] for Cs in by_group])
    return CBounds(C_min=ends[:, 0], C_max=ends[:, 1])


def is_separable(programs: Programs, bounds: CBounds, budget: int) -> np.ndarray:
    """Mark the groups whose last vertex has no loss, which is the slope of their objective in C."""
    Cs = bounds.past_the_end[:, None] * [1, 2]
    objective = solve_vertices(programs, programs.walked[0], Cs, budget).objective
    loss = (objective[:, 1] - objective[:, 0]) / Cs[:, 0]
    weights = programs.design.backend.to_host((programs.upper - programs.lower).sum(axis=1))
    return loss <= _NO_LOSS * weights


def stays_empty(programs: Programs, is_wanted: np.ndarray, budget: int) -> np.ndarray:
    """Mark the wanted groups in which w = 0 at every C. Each is walked until a feature enters."""

    def goal(history: PivotHistory) -> np.ndarray:
        return np.where(is_wanted & np.isinf(history.entry.min(axis=1)), np.inf, 0.0)

    history = walk(programs, goal, budget, is_short=True)
    return is_wanted & history.has_ended & np.isinf(history.entry.min(axis=1))
