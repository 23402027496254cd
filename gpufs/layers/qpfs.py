"""QPFS as a layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from gpufs.inputs.options import flag, one_of
from gpufs.layers import engines, tensors
from gpufs.qpfs.solver import Stopping

_ENGINES = {"smo": engines.by_smo, "cvxpylayers": engines.by_cvxpylayers}
_INFEASIBLE = 1e-7


class QPFSLayer(torch.nn.Module):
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
        self.engine, self.repair = one_of("engine", engine, _ENGINES), flag("repair", repair)
        self._stopping = Stopping(tol, max_iter)

    def extra_repr(self) -> str:
        return f"engine={self.engine!r}, repair={self.repair}"

    def forward(self, Q: torch.Tensor, s: Any, theta: Any) -> torch.Tensor:
        """Map Q (..., m, m), s (..., m) and θ (...) to weights (..., m), of Q's dtype."""
        Q = tensors.floating("Q", Q, 2)
        s, theta = tensors.floating("s", s, 1, like=Q), tensors.floating("theta", theta, 0, like=Q)
        size = s.shape[-1]
        if Q.shape[-2:] != (size, size):
            raise ValueError(f"Q must be {size} × {size}, to match s; got shape {tuple(Q.shape)}.")
        for outside in theta.detach()[(theta < 0) | (theta > 1)][:1]:
            raise ValueError(
                f"theta must be from 0 to 1; got {outside:g}. Learn it through a sigmoid."
            )
        batch = tensors.batch_shape({"Q": Q.shape[:-2], "s": s.shape[:-1], "theta": theta.shape})

        matrices = Q.reshape(1, size, size) if Q.numel() == size**2 else tensors.flat(Q, batch, 2)
        matrices = matrices.to(torch.promote_types(Q.dtype, torch.float32))
        if self.repair:
            matrices = _PositivePart.apply(matrices.double())
        vectors = tensors.flat(s, batch, 1).double(), tensors.flat(theta, batch, 0).double()
        weights = _Solution.apply(matrices, *vectors, _ENGINES[self.engine], self._stopping)
        return weights.reshape(*batch, size).to(Q.dtype)


class _Solution(torch.autograd.Function):
    """The inputs reach the optimality conditions only through c = θ·s − (1−θ)·Qa, so an engine
    need only pull the gradient back to the linear term.
    """

    @staticmethod
    def forward(
        ctx: Any,
        Q: torch.Tensor,
        s: torch.Tensor,
        theta: torch.Tensor,
        engine: Callable[..., engines.Solved],
        stopping: Stopping,
    ) -> torch.Tensor:
        Q, s, theta = _symmetric(Q.detach()), s.detach().clone(), theta.detach().clone()
        weights, ctx.pull_back = engine(Q, s, theta, stopping)
        if not (
            weights.min() >= -_INFEASIBLE and (weights.sum(dim=1) - 1).abs().max() <= _INFEASIBLE
        ):
            raise RuntimeError("The solver returned weights that are negative or do not sum to 1.")
        weights = weights.clamp(min=0)
        ctx.save_for_backward(Q, s, theta, weights)
        return weights

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        Q, s, theta, weights = ctx.saved_tensors
        pulled = ctx.pull_back(gradient)

        def by_matrix(vectors: torch.Tensor) -> torch.Tensor:
            return vectors.to(Q.dtype).reshape(len(Q), -1, Q.shape[1])

        to_Q = None
        if ctx.needs_input_grad[0]:
            left, right = by_matrix(pulled * (theta[:, None] - 1) / 2), by_matrix(weights)
            to_Q = torch.cat([left, right], dim=1).mT @ torch.cat([right, left], dim=1)
        redundancy = (by_matrix(weights) @ Q).reshape(weights.shape)
        return to_Q, theta[:, None] * pulled, (pulled * (s + redundancy)).sum(dim=1), None, None


class _PositivePart(torch.autograd.Function):
    """Autograd's own path through `eigh` divides by zero at repeated eigenvalues."""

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
        kept, total = (v[:, :, None] + v[:, None] for v in (values.clamp(min=0), values.abs()))
        slopes = kept / total.clamp(min=torch.finfo(total.dtype).tiny)
        return vectors @ (slopes * (vectors.mT @ _symmetric(gradient) @ vectors)) @ vectors.mT


def _symmetric(Q: torch.Tensor) -> torch.Tensor:
    return (Q + Q.mT).div_(2)
