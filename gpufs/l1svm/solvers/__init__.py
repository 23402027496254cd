"""The solvers of the linear programs, one to a file, behind `interface.Solver`."""

from collections.abc import Callable
from functools import partial

from gpufs.l1svm.solvers.admm import Admm
from gpufs.l1svm.solvers.first_order import FirstOrderSolver
from gpufs.l1svm.solvers.interface import Solver, SolverLimits
from gpufs.l1svm.solvers.parametric import ParametricSolver
from gpufs.l1svm.solvers.simplex import SimplexSolver
from gpufs.l1svm.solvers.subgradient import Subgradient

SOLVERS: dict[str, Callable[[SolverLimits], Solver]] = {
    "parametric": ParametricSolver,
    "simplex": SimplexSolver,
    "admm": partial(FirstOrderSolver, Admm),
    "subgradient": partial(FirstOrderSolver, Subgradient),
}
