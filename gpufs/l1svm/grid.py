"""The values of C: the user's, the automatic grid from C_min to C_max, or the breakpoints."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import bad_value, check_integer
from gpufs.backends.host import to_host
from gpufs.l1svm.bounds import find_bounds, find_breakpoints, is_separable
from gpufs.l1svm.plan import Plan
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.training import TrainingSet

Grid: TypeAlias = np.ndarray | int | str  # the values, how many of them, or "breakpoints"

_PAST = 1.01  # the support at a breakpoint is not unique
_WIDEST_RANGE = 1e9  # beyond it, a path only fits the rounding of nearly dependent columns
_FIXED_RANGE = (1e-2, 1e2)


def check_Cs(Cs: Any, *, may_be_breakpoints: bool) -> Grid:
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


def make_grid(plan: Plan, training: TrainingSet, wanted: Grid) -> np.ndarray:
    """Return the user's values, or those that the exact paths of all the rows give."""
    if isinstance(wanted, np.ndarray):
        return wanted
    programs = training.programs_of_all_rows(plan.backend)
    if isinstance(wanted, str):
        if len(training.classes) > 2:
            raise OptionError(
                Option("Cs", wanted),
                f" needs two classes, since each of these {len(training.classes)} has its own. "
                "Pass one against the rest, as in y == label.",
            )
        (Cs,) = find_breakpoints(programs, plan.budget)
        return Cs if len(Cs) else np.ones(1)

    bounds = find_bounds(programs, plan.budget)
    is_finite = bounds.C_min < np.inf
    if not is_finite.any():
        return np.geomspace(*_FIXED_RANGE, wanted)
    least, greatest = bounds.C_min[is_finite].min(), bounds.C_max[is_finite].max()
    greatest = min(greatest, _WIDEST_RANGE * least)
    return np.geomspace(_PAST * least, _PAST * greatest, wanted)


def finite_stand_ins(
    plan: Plan, training: TrainingSet, programs: Programs, Cs: np.ndarray
) -> np.ndarray:
    """Return `Cs` (groups, Cs), with a C past the group's C_max in place of infinity."""
    bounds = find_bounds(programs, plan.budget)
    separable = is_separable(programs, bounds, plan.budget)
    if not separable.all():
        label = training.classes[training.positives[separable.argmin() % len(training.positives)]]
        fit = "separated from" if training.model.loss == "hinge" else "fitted exactly against"
        raise ValueError(
            f"C=inf asks for a hard margin, but class {label} cannot be {fit} the rest. "
            "Use a finite C; the solution stops changing at l1svm_bounds(X, y).C_max."
        )
    return np.where(Cs < np.inf, Cs, bounds.past_the_end[:, None])
