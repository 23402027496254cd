"""A forward and backward pass through QPFSLayer, by each engine, on synthetic data."""

from functools import partial

import torch

import gpufs
from benchmarks.measuring import median_seconds
from gpufs.layers import QPFSLayer


def problem(n_features: int, dtype: torch.dtype) -> list[torch.Tensor]:
    """Information on 190 samples, with enough on its diagonal to be positive definite."""
    X, y = gpufs.datasets.make_microarray(n_features=n_features)
    Q, s = torch.tensor(gpufs.mutual_info_matrix(X)), torch.tensor(gpufs.mutual_info(X, y))
    Q.diagonal().add_(0.1)
    return [tensor.to(dtype).requires_grad_() for tensor in (Q, s, torch.tensor(0.3))]


def step(engine: str, inputs: list[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    weights = QPFSLayer(engine)(*inputs)
    return weights.detach(), *torch.autograd.grad(weights.square().sum(), inputs)


def main() -> None:
    inputs = problem(1000, torch.float64)
    jobs = {engine: partial(step, engine, inputs) for engine in ("smo", "cvxpylayers")}
    for ours, theirs in zip(*(job() for job in jobs.values()), strict=True):
        assert (ours - theirs).norm() <= 1e-4 * ours.norm()
    times = median_seconds(jobs, 3)
    print(
        f"1,000 features: smo {times['smo']:.4f} s, cvxpylayers {times['cvxpylayers']:.1f} s: "
        f"{times['cvxpylayers'] / times['smo']:.0f} x. Weights and gradients agree."
    )
    large = partial(step, "smo", problem(10_000, torch.float32))
    print(f"10,000 features: smo {median_seconds({'': large}, 3)['']:.2f} s")
