"""The values of C: checking the user's, and the automatic grid from C_min to C_max."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from gpufs import backends
from gpufs.alerts import warn
from gpufs.backends.host import to_host
from gpufs.inputs.options import whole
from gpufs.l1svm.bounds import Breakpoints, breakpoints, stays_empty
from gpufs.l1svm.model import Study
from gpufs.l1svm.programs import Programs
from gpufs.threads import thread_map

_PAST = 1.01  # the support at a breakpoint is not unique
_FIXED_RANGE = (1e-2, 1e2)


def check_Cs(name: str, Cs: Any) -> np.ndarray | int:
    """Return the values, or how many the automatic grid should have."""
    if isinstance(Cs, Integral):
        return whole(name, Cs)
    values = np.atleast_1d(to_host(Cs))
    if values.dtype.kind not in "iuf" or values.ndim != 1 or values.size == 0:
        raise ValueError(f"{name} must be a count, or a list of positive numbers; got {Cs!r}.")
    for bad in values[~(values > 0)][:1]:
        raise ValueError(f"{name} must be positive; got {bad}.")
    return values.astype(np.float64)


def all_rows(study: Study) -> Programs:
    return study.programs(backends.plain(), [np.arange(study.matrix.n_samples)])


def find_breakpoints(programs: Programs) -> list[Breakpoints]:
    groups = range(len(programs.folds))
    return thread_map(lambda group: breakpoints(programs.take(slice(group, group + 1))), groups)


def make_grid(study: Study, Cs: np.ndarray | int) -> np.ndarray:
    return Cs if isinstance(Cs, np.ndarray) else automatic_grids(all_rows(study), Cs)[0]


def automatic_grids(programs: Programs, n_Cs: int) -> np.ndarray:
    """Return each fold's grid: (folds, n_Cs)."""
    ends, n_folds = find_breakpoints(programs), len(programs.design.gain)
    n_classes = len(ends) // n_folds
    return np.array([_span(ends[k : k + n_classes], n_Cs) for k in range(0, len(ends), n_classes)])


def _span(ends: Sequence[Breakpoints], n_Cs: int) -> np.ndarray:
    finite = [end for end in ends if end.C_min < np.inf]
    if not finite:
        return np.geomspace(*_FIXED_RANGE, n_Cs)
    least, greatest = min(end.C_min for end in finite), max(end.C_max for end in finite)
    return np.geomspace(_PAST * least, _PAST * greatest, n_Cs)


def finite_stand_ins(study: Study, programs: Programs, Cs: np.ndarray) -> np.ndarray:
    """Return `Cs` (groups, Cs), with a C past the group's C_max in place of infinity."""
    ends = find_breakpoints(programs)
    for group, end in enumerate(ends):
        if not end.separable:
            label = study.classes[study.positives[group % len(study.positives)]]
            fit = "separated from" if study.model.loss == "hinge" else "fitted exactly against"
            raise ValueError(
                f"C=inf asks for a hard margin, but class {label} cannot be {fit} the rest. "
                "Use a finite C; the solution stops changing at l1svm_bounds(X, y).C_max."
            )
    past = np.array([2 * end.C_max if end.C_max < np.inf else 1.0 for end in ends])
    return np.where(Cs < np.inf, Cs, past[:, None])


def warn_if_never_used(study: Study, suspects: Sequence[int]) -> None:
    """Warn of those one-against-the-rest problems for which w = 0 at every C."""
    if not len(suspects):
        return
    programs = all_rows(study)
    empty = [k for k in suspects if stays_empty(programs.take(slice(k, k + 1)))]
    warn_of_infinite_C_min(study, programs, empty)


def warn_of_infinite_C_min(study: Study, programs: Programs, problems: Sequence[int]) -> None:
    if len(problems):
        labels = ", ".join(map(str, study.classes[study.positives[list(problems)]]))
        uneven = programs.lone_intercept()[list(problems)].any()
        remedy = " One class outweighs the other; try class_weight='balanced'." if uneven else ""
        warn(
            f"C_min is infinite for class {labels}: no weights lower the loss of a constant "
            f"answer, so w = 0 at every C.{remedy}",
        )
