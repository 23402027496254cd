"""The L1 discriminant as a layer.

A column without weight has no gradient, and diffcp's dense derivative grows as the cube of the
problem. So a plain solve finds the support first, and cvxpylayers sees only those columns.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gpufs._utils.options import check_boolean, check_choice, check_integer, check_positive
from gpufs._utils.pickles import Versioned
from gpufs.l1svm.path import l1svm_path
from gpufs.layers import cones, tensors

_AGREEMENT = 1e-6  # between the objectives of the two solves


@dataclass(frozen=True)
class _Screening:
    """What the plain solve found, before cvxpylayers solves again on the support alone."""

    support: np.ndarray
    intercept: float
    objective: float


class L1SVMLayer(Versioned, torch.nn.Module):
    """The w and b that minimise ‖w‖₁ + C·Σᵢ loss(1 − yᵢ(w·xᵢ + b)), as `L1SVC` finds them.

    They have gradients to X while the support stays the same. Their gradient to C is zero.

    Parameters
    ----------
    loss : {"hinge", "absolute"}
    fit_intercept : bool
    smoothing : float or None
        Solve a different model, ‖w‖₁ + ½·smoothing·‖w‖² + C·Σᵢ loss², whose solution does vary
        smoothly with C.
    max_iter : int
        The limit on the interior-point solver's steps.

    Examples
    --------
    >>> import torch
    >>> from gpufs.layers import L1SVMLayer
    >>> X = torch.tensor([[-2.0, 0.1], [-1.0, -0.1], [1.0, 0.1], [2.0, -0.1]])
    >>> w, b = L1SVMLayer()(X, torch.tensor([0, 0, 1, 1]), C=10.0)
    >>> w.round(decimals=3)
    tensor([1., 0.])
    """

    def __init__(
        self,
        *,
        loss: str = "hinge",
        fit_intercept: bool = True,
        smoothing: float | None = None,
        max_iter: int = 200,
    ) -> None:
        super().__init__()
        self.loss = check_choice("loss", loss, ("hinge", "absolute"))
        self.fit_intercept = check_boolean("fit_intercept", fit_intercept)
        self.smoothing = None if smoothing is None else check_positive("smoothing", smoothing)
        self.max_iter = check_integer("max_iter", max_iter)

    def extra_repr(self) -> str:
        return f"loss={self.loss!r}, fit_intercept={self.fit_intercept}, smoothing={self.smoothing}"

    def forward(self, X: torch.Tensor, y: Any, C: Any = 1.0) -> tuple[torch.Tensor, torch.Tensor]:
        """Map X (..., n, p), y (..., n) and C (...) to w (..., p) and b (...).

        They have X's dtype and device. y has two numeric values; the greater is the positive class.
        """
        X = tensors.floating("X", X, 2)
        y, C = tensors.floating("y", y, 1, like=X), tensors.floating("C", C, 0, like=X)
        if y.shape[-1] != X.shape[-2]:
            raise ValueError(f"X has {X.shape[-2]} rows, but y has {y.shape[-1]} labels.")
        if (C <= 0).any():
            raise ValueError(f"C must be positive; got {C.detach().min():g}. Learn its logarithm.")
        batch = tensors.batch_shape({"X": X.shape[:-2], "y": y.shape[:-1], "C": C.shape})

        inputs = (tensors.flat(t.cpu().double(), batch, n) for t, n in ((X, 2), (y, 1), (C, 0)))
        solved = torch.stack([self._solve(*problem) for problem in zip(*inputs, strict=True)])
        solved = solved.reshape(*batch, -1).to(X)
        return solved[..., :-1], solved[..., -1]

    def _solve(self, X: torch.Tensor, y: torch.Tensor, C: torch.Tensor) -> torch.Tensor:
        """Return w and then b, in one vector."""
        if len(classes := y.unique()) != 2:
            raise ValueError(
                f"y must have two classes; got {len(classes)}. Batch one against the rest."
            )
        signs = np.where(y == classes[1], 1.0, -1.0)
        screen = self._screen_smooth if self.smoothing else self._screen_linear
        screened = screen(X.detach().numpy(), signs, float(C.detach()))
        # Adding zero times the inputs gives both a gradient, even where w does not depend on them.
        result = X.new_zeros(X.shape[1] + 1) + 0 * (C + X[0, 0])
        if len(screened.support) == 0:
            result[-1] += screened.intercept
            return result

        cp = cones.cvxpy()
        columns = X[:, screened.support]
        # The linear program is the same in any units, and best solved in these.
        unit = 1.0 if self.smoothing else float(columns.detach().square().mean().sqrt())
        data, cost = cp.Parameter(tuple(columns.shape)), cp.Parameter(nonneg=True)
        problem, w, b = self._problem(data, signs, cost)
        values = [(data, columns / unit), (cost, C if self.smoothing else C.detach() * unit)]
        weights, intercept = cones.solve(problem, values, [w, b], self.max_iter)
        result[screened.support] += weights / unit
        result[-1] += intercept * self.fit_intercept

        reached = self._objective(
            X.detach().numpy(), signs, float(C.detach()), result.detach().numpy()
        )
        if not abs(reached - screened.objective) <= _AGREEMENT * screened.objective:
            raise cones.failure(f"its objective is {reached:.7g}, not {screened.objective:.7g}")
        return result

    def _problem(self, X: Any, signs: np.ndarray, C: Any) -> tuple[Any, Any, Any]:
        """State the problem in CVXPY, for constants or parameters. Returns it, w and b."""
        cp = cones.cvxpy()
        w, b, slack = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(len(signs))
        shortfall = 1 - cp.multiply(signs, X @ w + b)
        constraints = [slack >= shortfall if self.loss == "hinge" else slack == shortfall]
        if not self.fit_intercept:
            constraints.append(b == 0)
        if self.smoothing:
            rest = self.smoothing / 2 * cp.sum_squares(w) + C * cp.sum_squares(slack)
        else:
            rest = C * cp.sum(cp.pos(slack) if self.loss == "hinge" else cp.abs(slack))
        return cp.Problem(cp.Minimize(cp.norm1(w) + rest), constraints), w, b

    def _objective(self, X: np.ndarray, signs: np.ndarray, C: float, solution: np.ndarray) -> float:
        w, shortfall = solution[:-1], 1 - signs * (X @ solution[:-1] + solution[-1])
        loss = np.maximum(shortfall, 0) if self.loss == "hinge" else np.abs(shortfall)
        rest = self.smoothing / 2 * w @ w + C * loss @ loss if self.smoothing else C * loss.sum()
        return np.abs(w).sum() + rest

    def _screen_linear(self, X: np.ndarray, signs: np.ndarray, C: float) -> _Screening:
        """Find the support of the linear program, by gpufs's own solver."""
        path = l1svm_path(
            X,
            signs,
            [C],
            solver="simplex",
            depth=1,
            loss=self.loss,
            fit_intercept=self.fit_intercept,
        )
        return _Screening(
            support=path.active()[0],
            intercept=path.intercept.item(),
            objective=path.objective.item(),
        )

    def _screen_smooth(self, X: np.ndarray, signs: np.ndarray, C: float) -> _Screening:
        """Find the support of the smoothed model, by Clarabel.

        A column has weight exactly when its product with the dual exceeds 1.
        """
        problem, _, b = self._problem(X, signs, C)
        problem.solve(solver="CLARABEL", **cones.settings(self.max_iter))
        if not problem.status.startswith("optimal"):
            raise cones.failure(f"Clarabel's status is {problem.status}")
        dual_correlation = np.abs(X.T @ (signs * problem.constraints[0].dual_value))
        return _Screening(
            support=np.flatnonzero(dual_correlation > 1),
            intercept=float(b.value) if self.fit_intercept else 0.0,
            objective=problem.value,
        )
