"""QPFS as a layer."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_boolean, check_choice
from gpufs._utils.pickles import Versioned
from gpufs.layers import engines, tensors
from gpufs.qpfs.solver import Stopping

_ENGINES = {"smo": engines.by_smo, "cvxpylayers": engines.by_cvxpylayers}
_INFEASIBLE = 1e-7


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
        weights = _Solution.apply(matrices, s, theta, _ENGINES[self.engine], stopping)
        return weights.reshape(*batch, size).to(Q.dtype)


class _Solution(torch.autograd.Function):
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
        engine: Callable[..., engines.Solved],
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
