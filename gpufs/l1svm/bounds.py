"""C_min and C_max: the first and last breakpoints of the path.

The optimal objective is concave and piecewise linear in C, and each vertex gives a line above it,
norm + C·loss. To find where the line of an end vertex stops being optimal, intersect it with
another vertex's line and solve there; repeat until the solve finds nothing below them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gpufs.l1svm.programs import Programs
from gpufs.l1svm.simplex import Simplex, Vertex

_EQUAL = 1e-10  # relative
_MAX_SOLVES = 60
_STRIDE = 4.0
_USUAL_REACH = 1e3  # a finite C_min is nearly always within this factor of `least_C`


@dataclass(frozen=True)
class Breakpoints:
    C_min: float
    C_max: float
    separable: bool


def breakpoints(program: Programs) -> Breakpoints:
    """Find one group's, in the user's units. Both are infinite if w = 0 at every C."""
    simplex = Simplex(program)
    corners = list(_climb(simplex, program))
    rounding = _EQUAL * corners[0].loss
    separable = bool(corners[-1].loss <= rounding)
    if len(corners) == 1:
        return Breakpoints(np.inf, np.inf, separable)
    C_max = _leave(simplex, corners[-1], corners[-2], rounding)
    C_min = _leave(Simplex(program), corners[0], corners[1], rounding)
    return Breakpoints(C_min / program.gain[0], C_max / program.gain[0], separable)


def stays_empty(program: Programs) -> bool:
    """Tell whether C_min is infinite, at less cost than finding it."""
    return len(list(islice(_climb(Simplex(program), program), 2))) == 1


def _climb(simplex: Simplex, program: Programs) -> Iterator[Vertex]:
    """Yield distinct vertices by rising C, from w = 0 to the one of least loss."""
    C = simplex.least_C
    yield (last := simplex.solve(C))
    rounding, least_loss = _EQUAL * last.loss, None
    for _ in range(_MAX_SOLVES):
        if last.loss <= (least_loss or 0) + rounding:
            return
        C *= _STRIDE
        vertex = simplex.solve(C)
        if vertex.loss < last.loss - rounding:
            yield (last := vertex)
        elif least_loss is None and (last.norm > 0 or _USUAL_REACH * simplex.least_C < C):
            least_loss = Simplex(program, penalize=False).solve(1.0).loss  # is this stall the end?


def _leave(simplex: Simplex, end: Vertex, other: Vertex, rounding: float) -> float:
    """Return the C at which the path leaves `end`, on its way toward `other`."""
    for _ in range(_MAX_SOLVES):
        C = (other.norm - end.norm) / (end.loss - other.loss)
        other = simplex.solve(C)
        gained = end.norm - other.norm + C * (end.loss - other.loss)
        if gained <= _EQUAL * (end.norm + C * end.loss) or abs(end.loss - other.loss) <= rounding:
            break
    return C
