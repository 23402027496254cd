"""The options that say how to solve, as `Model` says what."""

from dataclasses import dataclass
from typing import Any

from gpufs._utils import memory
from gpufs._utils.options import check_boolean, check_choice, check_integer, check_positive
from gpufs.backends.interface import Backend
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solvers import SOLVERS
from gpufs.l1svm.solvers.interface import Limits, Solver

_MANY_SAMPLES = 5_000
_SAMPLES_PER_FEATURE = 400
_MOST_STEPS = 2**31 - 1  # HiGHS counts in 32 bits


@dataclass(frozen=True)
class Plan:
    """The checked options of a run. It names no back end, so that each worker can use its own."""

    solver: str
    finish: bool
    tol: float
    max_iter: int | None
    depth: int | None
    memory_limit: Any
    rank_by: str = "entry"

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, ("auto", *SOLVERS))
        check_choice("rank_by", self.rank_by, ("entry", "class"))
        check_boolean("finish", self.finish)
        check_positive("tol", self.tol)
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter, 1, _MOST_STEPS)
        if self.depth is not None:
            check_integer("depth", self.depth)
        memory.check_limit(self.memory_limit)

    @property
    def backend(self) -> Backend:
        """Where the programs must be."""
        return self.make_solver().backend

    @property
    def budget(self) -> int:
        """The bytes that one batch may take. This asks the system what is free, which is slow."""
        backend = self.backend
        return min(memory.budget(self.memory_limit, backend), backend.BATCH_BYTES)

    def make_solver(self, programs: Programs | None = None) -> Solver:
        """Return the solver to use here. "auto" may choose by the `programs`, if given."""
        name = self.solver
        if name == "auto":
            name = "simplex" if programs and _suits_simplex(programs) else "parametric"
        return SOLVERS[name](Limits(tol=self.tol, max_iter=self.max_iter, finish=self.finish))


def _suits_simplex(programs: Programs) -> bool:
    """Tell whether a walk, which takes a step for each sample, would be slower than HiGHS."""
    if programs.walked:
        return False
    data = programs.design.data
    is_very_tall = data.n_samples > max(_MANY_SAMPLES, _SAMPLES_PER_FEATURE * data.n_features)
    return is_very_tall or not programs.design.backend.IS_COMPILED
