"""The checked options of the L1 discriminant: which model to fit, and how to solve for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpufs._utils import memory
from gpufs._utils.options import (
    bad_value,
    check_boolean,
    check_choice,
    check_integer,
    check_positive,
)
from gpufs.backends.interface import Backend
from gpufs.inputs.rules import InputRules
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solvers import SOLVERS
from gpufs.l1svm.solvers.interface import Solver, SolverLimits

_NAN_REMEDY = (
    "The L1 discriminant cannot use missing values. Fill them first, or pass impute=True to fill "
    "them with the mean of the training rows."
)

_MANY_SAMPLES = 5_000
_SAMPLES_PER_FEATURE = 400
_MOST_STEPS = 2**31 - 1  # HiGHS counts in 32 bits


@dataclass(frozen=True)
class L1ModelOptions:
    """The options that define the objective."""

    loss: str
    fit_intercept: bool
    standardize: bool
    impute: bool
    class_weight: Any

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, ("hinge", "absolute"))
        check_boolean("fit_intercept", self.fit_intercept)
        check_boolean("standardize", self.standardize)
        check_boolean("impute", self.impute)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_positive(f"class_weight[{label!r}]", weight)
        elif self.class_weight is not None and str(self.class_weight) != "balanced":
            allowed = "None, 'balanced' or a dict from class to weight"
            raise bad_value("class_weight", allowed, self.class_weight)

    @property
    def input_rules(self) -> InputRules:
        """What X and y the model accepts."""
        nan_remedy = None if self.impute else _NAN_REMEDY
        return InputRules(
            classes_only=True,
            numbers_only=True,
            nan_remedy=nan_remedy,
            fills_nan=self.impute,
            needs_memory=True,
        )


@dataclass(frozen=True)
class L1SolverOptions:
    """The options that say how to solve and rank.

    They name no back end, so that each worker can use its own.
    """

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
        """The back end on which the solver runs, and so on which its programs must be."""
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
        return SOLVERS[name](SolverLimits(tol=self.tol, max_iter=self.max_iter, finish=self.finish))


def _suits_simplex(programs: Programs) -> bool:
    """Tell whether a walk, which takes a step for each sample, would be slower than HiGHS."""
    if programs.walked:
        return False
    data = programs.design.data
    is_very_tall = data.n_samples > max(_MANY_SAMPLES, _SAMPLES_PER_FEATURE * data.n_features)
    return is_very_tall or not programs.design.backend.IS_COMPILED
