"""QPFS as a layer.

An *engine* solves a batch of problems, from a symmetric Q (1 or batch, m, m), s (batch, m) and θ
(batch,). It returns the weights, and a function that pulls a gradient back from them to the linear
term. There are two: gpufs's own SMO, and cvxpylayers as a reference.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.autograd.function import once_differentiable

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_boolean, check_choice
from gpufs._utils.pickles import Versioned
from gpufs.backends.interface import Array
from gpufs.layers import cones, tensors
from gpufs.qpfs.batch import warn_if_unconverged
from gpufs.qpfs.rows import RowCache
from gpufs.qpfs.solver import SMOSolver, Stopping
from gpufs.similarity.given import GivenSimilarity
from gpufs.similarity.interface import takes_part

_INFEASIBLE = 1e-7

_EngineResult: TypeAlias = tuple[torch.Tensor, Callable[[torch.Tensor], torch.Tensor]]

_INDEFINITE = 1e-6  # as a share of the greatest eigenvalue; float32 rounding stays below it
_NO_RANK = 1e-12
_SUBOPTIMAL = 1e-6


class QPFSLayer(Versioned, torch.nn.Module):
    """The weights a that minimise ½(1−θ)·aᵀQa − θ·sᵀa over a ≥ 0, Σa = 1.

    Only the symmetric part of Q counts. Copies and all-zero features get no weight, as in
    `solve_qpfs`. Gradients hold while the support stays the same.

    Parameters
    ----------
    engine : {"smo", "cvxpylayers"}
        "smo" is gpufs's own solver. "cvxpylayers" is the reference: it is far slower, and needs a
        positive semidefinite Q.
    repair : bool
        First drop Q's negative eigenvalues, and differentiate through that too.
    tol : float
        For "smo", the bound on the certificate, in the units of Q and s.
    max_iter : int
        The limit on the solver's steps.

    Examples
    --------
    >>> import torch
    >>> from gpufs.layers import QPFSLayer
    >>> s = torch.tensor([0.6, 0.4], requires_grad=True)
    >>> weights = QPFSLayer()(torch.eye(2), s, theta=0.5)
    >>> weights.detach()
    tensor([0.6000, 0.4000])
    >>> weights[0].backward()
    >>> s.grad
    tensor([ 0.5000, -0.5000])
    """

    def __init__(
        self,
        engine: str = "smo",
        *,
        repair: bool = False,
        tol: float = 1e-7,
        max_iter: int = 1_000_000,
    ) -> None:
        super().__init__()
        self.engine = check_choice("engine", engine, _ENGINES)
        self.repair = check_boolean("repair", repair)
        stopping = Stopping(tol=tol, max_iter=max_iter)
        self.tol = stopping.tol
        self.max_iter = stopping.max_iter

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if stopping := state.pop("_stopping", None):  # as version 0.1 stored them
            state.update(tol=stopping.tol, max_iter=stopping.max_iter)
        super().__setstate__(state)

    def extra_repr(self) -> str:
        return f"engine={self.engine!r}, repair={self.repair}"

    def forward(self, Q: torch.Tensor, s: Any, theta: Any) -> torch.Tensor:
        """Map Q (..., m, m), s (..., m) and θ (...) to weights (..., m), of Q's dtype."""
        Q = tensors.floating("Q", Q, 2)
        s = tensors.floating("s", s, 1, like=Q)
        theta = tensors.floating("theta", theta, 0, like=Q)
        size = s.shape[-1]
        if Q.shape[-2:] != (size, size):
            raise ValueError(f"Q must be {size} × {size}, to match s; got shape {tuple(Q.shape)}.")
        outside = theta.detach()[(theta < 0) | (theta > 1)]
        if len(outside) > 0:
            raise OptionError(
                Option("theta"),
                f" must be from 0 to 1; got {outside[0]:g}. Learn it through a sigmoid.",
            )
        batch = tensors.batch_shape({"Q": Q.shape[:-2], "s": s.shape[:-1], "theta": theta.shape})

        is_shared = Q.numel() == size**2  # by the whole batch, so it need not be repeated
        matrices = Q.reshape(1, size, size) if is_shared else tensors.flat(Q, batch, 2)
        matrices = matrices.to(torch.promote_types(Q.dtype, torch.float32))
        if self.repair:
            matrices = _PositivePart.apply(matrices.double())
        s = tensors.flat(s, batch, 1).double()
        theta = tensors.flat(theta, batch, 0).double()
        stopping = Stopping(tol=self.tol, max_iter=self.max_iter)
        weights = _DifferentiableSolve.apply(matrices, s, theta, _ENGINES[self.engine], stopping)
        return weights.reshape(*batch, size).to(Q.dtype)


class _DifferentiableSolve(torch.autograd.Function):
    """Solves QPFS, and differentiates its weights.

    The inputs reach the optimality conditions only through c = θ·s − (1−θ)·Qa, so an engine need
    only find the gradient with respect to the linear term.
    """

    @staticmethod
    def forward(
        ctx: Any,
        Q: torch.Tensor,
        s: torch.Tensor,
        theta: torch.Tensor,
        engine: Callable[..., _EngineResult],
        stopping: Stopping,
    ) -> torch.Tensor:
        Q = _symmetric(Q.detach())
        s = s.detach().clone()
        theta = theta.detach().clone()
        weights, ctx.pull_back = engine(Q, s, theta, stopping)
        is_nonnegative = weights.min() >= -_INFEASIBLE
        sums_to_one = (weights.sum(dim=1) - 1).abs().max() <= _INFEASIBLE
        if not (is_nonnegative and sums_to_one):
            raise RuntimeError("The solver returned weights that are negative or do not sum to 1.")
        weights = weights.clamp(min=0)
        ctx.save_for_backward(Q, s, theta, weights)
        return weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        Q, s, theta, weights = ctx.saved_tensors
        to_linear = ctx.pull_back(gradient)

        def by_matrix(vectors: torch.Tensor) -> torch.Tensor:
            return vectors.to(Q.dtype).reshape(len(Q), -1, Q.shape[1])

        to_Q = None
        if ctx.needs_input_grad[0]:
            left = by_matrix(to_linear * (theta[:, None] - 1) / 2)
            right = by_matrix(weights)
            to_Q = torch.cat([left, right], dim=1).mT @ torch.cat([right, left], dim=1)
        redundancy = (by_matrix(weights) @ Q).reshape(weights.shape)
        return (
            to_Q,
            theta[:, None] * to_linear,
            (to_linear * (s + redundancy)).sum(dim=1),
            None,
            None,
        )


class _PositivePart(torch.autograd.Function):
    """Drops the negative eigenvalues of Q.

    It has its own derivative, since autograd's path through `eigh` divides by zero at repeated
    eigenvalues.
    """

    @staticmethod
    def forward(ctx: Any, Q: torch.Tensor) -> torch.Tensor:
        values, vectors = torch.linalg.eigh(_symmetric(Q))
        ctx.save_for_backward(values, vectors)
        return vectors * values.clamp(min=0)[:, None] @ vectors.mT

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        values, vectors = ctx.saved_tensors
        # The divided differences of max(λ, 0): 1 between positive eigenvalues, 0 between negative.
        positive = values.clamp(min=0)
        kept = positive[:, :, None] + positive[:, None]
        total = values.abs()[:, :, None] + values.abs()[:, None]
        slopes = kept / total.clamp(min=torch.finfo(total.dtype).tiny)
        return vectors @ (slopes * (vectors.mT @ _symmetric(gradient) @ vectors)) @ vectors.mT


def _symmetric(Q: torch.Tensor) -> torch.Tensor:
    return (Q + Q.mT).div_(2)


def _solve_by_smo(
    Q: torch.Tensor, s: torch.Tensor, theta: torch.Tensor, stopping: Stopping
) -> _EngineResult:
    """Solve by gpufs's own solver, and differentiate the optimality conditions on the support."""
    backend = backends.current()
    on_gpu = Q.is_cuda and backend.xp is not np

    def as_array(tensor: torch.Tensor) -> Array:
        return backend.xp.from_dlpack(tensor) if on_gpu else np.from_dlpack(tensor.cpu())

    with backend.use_device(Q.device.index) if on_gpu else nullcontext():
        given = GivenSimilarity(backend, as_array(Q), as_array(s))
        cache = RowCache(given, memory.budget(None, backend))
        point, _ = SMOSolver(cache, as_array(theta)[:, None], stopping).solve()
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


def _solve_by_cvxpylayers(
    Q: torch.Tensor, s: torch.Tensor, theta: torch.Tensor, stopping: Stopping
) -> _EngineResult:
    """Solve and differentiate by cvxpylayers, one problem at a time.

    Q enters as constants. As a parameter it needs a factor, whose gradient is not finite where Q is
    singular or θ is 1, and which exhausts memory at a thousand features.
    """
    matrices = Q.cpu().double().numpy()
    relevance = s.cpu().numpy()
    thetas = theta.tolist()
    usable = takes_part(GivenSimilarity(backends.numpy_backend(), matrices, relevance))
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


_ENGINES = {"smo": _solve_by_smo, "cvxpylayers": _solve_by_cvxpylayers}
