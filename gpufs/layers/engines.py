"""Two ways to solve QPFS, and to pull a gradient back from its weights to its linear term.

Each takes Q (1 or batch, m, m), which is symmetric, s (batch, m) and θ (batch,).
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeAlias

import numpy as np
import torch

from gpufs import backends
from gpufs._utils import memory
from gpufs.backends.interface import Array
from gpufs.layers import cones
from gpufs.qpfs.batch import warn_if_unconverged
from gpufs.qpfs.rows import RowCache
from gpufs.qpfs.solver import Solver, Stopping
from gpufs.similarity.given import Given
from gpufs.similarity.interface import takes_part

Solved: TypeAlias = tuple[torch.Tensor, Callable[[torch.Tensor], torch.Tensor]]

_INDEFINITE = 1e-6  # as a share of the greatest eigenvalue; float32 rounding stays below it
_NO_RANK = 1e-12
_SUBOPTIMAL = 1e-6


def by_smo(Q: torch.Tensor, s: torch.Tensor, theta: torch.Tensor, stopping: Stopping) -> Solved:
    """Solve by gpufs's own solver, and differentiate the optimality conditions on the support."""
    backend = backends.current()
    on_gpu = Q.is_cuda and backend.xp is not np

    def as_array(tensor: torch.Tensor) -> Array:
        return backend.xp.from_dlpack(tensor) if on_gpu else np.from_dlpack(tensor.cpu())

    with backend.use_device(Q.device.index) if on_gpu else nullcontext():
        given = Given(backend, as_array(Q), as_array(s))
        cache = RowCache(given, memory.budget(None, backend))
        point, _ = Solver(cache, as_array(theta)[:, None], stopping).solve()
        warn_if_unconverged(stopping, backend.to_host(point.violation))
        found = point.weights[:, 0]
        weights = torch.from_dlpack(found if on_gpu else backend.to_host(found)).to(Q.device)
    return weights, lambda gradient: _through_support(Q, theta, weights > 0, gradient)


def _through_support(
    Q: torch.Tensor, theta: torch.Tensor, support: torch.Tensor, gradient: torch.Tensor
) -> torch.Tensor:
    """Return the gradient with respect to the linear term c, from that of the weights.

    On the support, (1−θ)·Qa + λ = c and Σa = 1. That system is symmetric, so it is its own adjoint.
    Off the support nothing moves.
    """
    size = int(support.sum(dim=1).max())
    members = torch.argsort(~support, dim=1, stable=True)[:, :size]
    used = support.gather(1, members).double()  # 0 pads a smaller support, with an identity
    which = torch.arange(len(support), device=Q.device)[:, None, None] % len(Q)
    block = (1 - theta)[:, None, None] * Q[which, members[:, :, None], members[:, None]]

    system = block.new_zeros(len(support), size + 1, size + 1)
    system[:, :-1, :-1] = block * used[:, :, None] * used[:, None] + torch.diag_embed(1 - used)
    system[:, -1, :-1] = system[:, :-1, -1] = used
    right = torch.nn.functional.pad(gradient.gather(1, members) * used, (0, 1))[:, :, None]
    solution, singular = torch.linalg.solve_ex(system, right)
    if singular.any():  # the optimum is not unique; take the least response
        solution = torch.linalg.pinv(system, hermitian=True) @ right
    return torch.zeros_like(gradient).scatter(1, members, solution[:, :-1, 0])


def by_cvxpylayers(
    Q: torch.Tensor, s: torch.Tensor, theta: torch.Tensor, stopping: Stopping
) -> Solved:
    """Solve and differentiate by cvxpylayers, one problem at a time.

    Q enters as constants. As a parameter it needs a factor, whose gradient is not finite where Q is
    singular or θ is 1, and which exhausts memory at a thousand features.
    """
    matrices = Q.cpu().double().numpy()
    relevance = s.cpu().numpy()
    thetas = theta.tolist()
    usable = takes_part(Given(backends.numpy_backend(), matrices, relevance))
    with torch.enable_grad():
        linear = (theta[:, None] * s).cpu().requires_grad_()
        weights = torch.zeros_like(linear)
        for k, members in enumerate(map(np.flatnonzero, usable)):
            matrix = matrices[k % len(Q)][np.ix_(members, members)]
            factor = _factor(matrix) * (1 - thetas[k]) ** 0.5
            weights[k, members] = _solve_one(factor, linear[k, members], stopping.max_iter)

    def pull_back(gradient: torch.Tensor) -> torch.Tensor:
        (to_linear,) = torch.autograd.grad(weights, linear, gradient.cpu(), retain_graph=True)
        return to_linear.to(Q.device)

    return weights.detach().to(Q.device), pull_back


def _factor(Q: np.ndarray) -> np.ndarray:
    """Return F with FᵀF = Q, or raise if Q is not positive semidefinite."""
    values, vectors = np.linalg.eigh(Q)
    if values[0] < -_INDEFINITE * values[-1]:
        raise ValueError(
            "engine='cvxpylayers' needs a positive semidefinite Q, but an eigenvalue is "
            f"{values[0]:.3g}. Pass repair=True to drop the negative ones, or use engine='smo'."
        )
    kept = values > _NO_RANK * values[-1]
    return (vectors[:, kept] * np.sqrt(values[kept])).T


def _solve_one(factor: np.ndarray, linear: torch.Tensor, max_iter: int) -> torch.Tensor:
    """Minimise ½‖factor·a‖² − linear·a on the simplex."""
    cp = cones.cvxpy()
    scale = max((factor**2).sum(axis=0).max(), float(linear.detach().abs().max())) or 1.0
    factor = factor / scale**0.5
    linear = linear / scale
    a = cp.Variable(len(linear))
    c = cp.Parameter(len(linear))
    quadratic = cp.sum_squares(factor @ a) / 2 if factor.any() else 0
    problem = cp.Problem(cp.Minimize(quadratic - c @ a), [a >= 0, cp.sum(a) == 1])
    (weights,) = cones.solve(problem, [(c, linear)], [a], max_iter)

    found = weights.detach().numpy()
    gradient = factor.T @ (factor @ found) - linear.detach().numpy()
    if not gradient @ found - gradient.min() <= _SUBOPTIMAL:  # this bounds the objective's excess
        raise cones.failure("its point is not optimal")
    return weights
