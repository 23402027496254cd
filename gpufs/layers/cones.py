"""The one way in which cvxpylayers is called, because its defaults can be wrong in silence.

- The solver is always named. Moreau, which may be the default, has dropped inequality constraints.
- diffcp differentiates with a dense solve, after Clarabel. Its default gradient of a linear program
  can be wrong by half.
- Callers check what comes back, since diffcp returns its last point at its iteration limit.
- No cvxpylayers object is kept in a module, since it cannot be copied.
- Everything is float64 on the CPU; callers convert back.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from gpufs._utils import memory
from gpufs._utils.extras import optional
from gpufs.backends.host import free_bytes

_TOLERANCE = 1e-12
_ARGUMENTS = {"solve_method": "Clarabel", "mode": "dense"}
_DEFAULT_MAX_ITER = 200
_MOST_ITERATIONS = 2**31 - 1  # Clarabel counts them in 32 bits
_BYTES_PER_ENTRY = 32  # of the dense derivative, with its copies


def cvxpy() -> Any:
    """Import CVXPY, or say which extra brings it."""
    optional("cvxpylayers", "This layer", "layers")
    return optional("cvxpy", "This layer", "layers")


def settings(max_iter: int | None) -> dict[str, Any]:
    """Return the settings for Clarabel."""
    tolerances = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], _TOLERANCE)
    return tolerances | {"max_iter": min(max_iter or _DEFAULT_MAX_ITER, _MOST_ITERATIONS)}


def solve(
    problem: Any,
    values: Sequence[tuple[Any, torch.Tensor]],
    variables: Sequence[Any],
    max_iter: int | None,
) -> tuple[torch.Tensor, ...]:
    """Solve a CVXPY problem for (parameter, value) pairs. The results carry gradients."""
    from cvxpylayers.torch import CvxpyLayer

    sizes = problem.size_metrics
    order = (
        2 * sizes.num_scalar_variables + sizes.num_scalar_leq_constr + sizes.num_scalar_eq_constr
    )
    memory.require(
        _BYTES_PER_ENTRY * order**2,
        free_bytes(),
        "cvxpylayers' dense derivative",
        "Use fewer samples or features.",
    )
    parameters, tensors = zip(*values, strict=True)
    arguments = _ARGUMENTS | settings(max_iter)
    layer = CvxpyLayer(
        problem, list(parameters), list(variables), solver="DIFFCP", solver_args=arguments
    )
    return _LayerWithAdvice.apply(layer, *tensors)


class _LayerWithAdvice(torch.autograd.Function):
    """Runs both passes of a cvxpylayers layer, and turns their failures into clear errors."""

    @staticmethod
    def forward(ctx: Any, layer: Any, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        with torch.enable_grad(), _errors_with_advice():
            ctx.inputs = [tensor.detach().clone().requires_grad_() for tensor in tensors]
            ctx.outputs = layer(*ctx.inputs)
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        with _errors_with_advice():
            to_inputs = torch.autograd.grad(ctx.outputs, ctx.inputs, gradients, retain_graph=True)
        if _are_finite(gradients) and not _are_finite(to_inputs):
            raise RuntimeError("The solution has no finite gradient here: it is not unique.")
        return None, *to_inputs


def _are_finite(tensors: Sequence[torch.Tensor]) -> bool:
    return all(tensor.isfinite().all() for tensor in tensors)


@contextmanager
def _errors_with_advice() -> Iterator[None]:
    """Turn diffcp's errors into ones with advice."""
    from diffcp import SolverError

    try:
        yield
    except SolverError as error:
        raise failure(str(error)) from None


def failure(why: str) -> RuntimeError:
    """Return the error for a problem that cvxpylayers did not solve."""
    return RuntimeError(
        f"cvxpylayers did not solve the problem ({why}). Raise max_iter, or bring the inputs to a "
        "scale near one."
    )
