"""Solving folds × θ values in chunks that fit a memory budget, and gathering the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from gpufs import backends, memory
from gpufs.alerts import warn
from gpufs.arrays import join_sparse
from gpufs.folds import Resampling, Split, chunks
from gpufs.inputs.options import fraction, one_of, whole
from gpufs.qpfs import standard
from gpufs.qpfs.ranking import RANK_BY, rank
from gpufs.qpfs.rows import RowCache
from gpufs.qpfs.solver import Solver, Stopping
from gpufs.qpfs.theta import automatic_theta
from gpufs.similarity.factored import Factored, nystrom, positive_part
from gpufs.similarity.interface import Operator, Similarity
from gpufs.similarity.measure import Measure

_STATE_BYTES = 64  # for each feature of each problem: weights, gradient and their temporaries
_TYPICAL_SUPPORT = 512  # only sizes chunks; a larger support recomputes some rows


@dataclass(frozen=True, eq=False)
class QPFSPath:
    """Solutions for every fold and θ, on the host. Axes of length one are kept.

    Attributes
    ----------
    thetas, objective : arrays of shape (folds, thetas)
    kkt_violation : array of shape (folds, thetas)
        The certificate: the support's greatest gradient, minus the least gradient of any feature.
    n_iter : array of shape (folds, thetas)
        SMO steps.
    converged : array of shape (folds, thetas)
        Whether the certificate is within `tol`.
    order : array of shape (folds, thetas, depth)
        Column indices, best first.
    weights : scipy.sparse.coo_array of shape (folds, thetas, features)
    splits : tuple of (training rows, test rows), one for each fold; empty from `solve_qpfs`
    """

    thetas: np.ndarray
    objective: np.ndarray
    kkt_violation: np.ndarray
    n_iter: np.ndarray
    converged: np.ndarray
    order: np.ndarray
    weights: sparse.coo_array
    splits: tuple[Split, ...] = ()


@dataclass(frozen=True)
class Plan:
    """The checked options of a run. It names no back end, so that each worker can use its own."""

    stopping: Stopping
    rank_by: str
    depth: int | None
    memory_limit: Any
    seed: int
    solver: str = "smo"
    nystrom: float | None = None

    def __post_init__(self) -> None:
        one_of("rank_by", self.rank_by, RANK_BY)
        one_of("solver", self.solver, ("smo", "qp"))
        if self.depth is not None:
            whole("depth", self.depth)
        if self.nystrom is not None:
            fraction("nystrom", self.nystrom)
        memory.budget(self.memory_limit, backends.current())


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def fit_folds(
    plan: Plan, measure: Measure, data: Resampling, n_thetas: int, folds: range
) -> Iterator[tuple[range, Similarity]]:
    n_features = data.matrix.n_features
    extra_bytes = _STATE_BYTES * n_thetas + 4 * min(_TYPICAL_SUPPORT, n_features)
    budget = memory.budget(plan.memory_limit, backends.current())
    if plan.solver == "qp":
        standard.require_memory(round((plan.nystrom or 1) * n_features), n_features)
    if plan.solver == "qp" or plan.nystrom:
        extra_bytes = budget  # the host factors one fold at a time, so batches gain nothing
    return measure.fit_folds(data, folds, extra_bytes, budget)


def solve_folds(
    plan: Plan, measure: Measure, data: Resampling, thetas: np.ndarray | None, folds: range
) -> Iterator[tuple[range, QPFSPath]]:
    """Yield the path of each run of `folds`. `thetas` has a row for every fold of `data`."""
    n_thetas = 1 if thetas is None else thetas.shape[1]
    for run, similarity in fit_folds(plan, measure, data, n_thetas, folds):
        yield run, solve_similarity(plan, similarity, None if thetas is None else thetas[run])


def solve_similarity(plan: Plan, similarity: Similarity, thetas: np.ndarray | None) -> QPFSPath:
    """Solve `thetas` (folds, thetas), or the automatic θ for None."""
    if thetas is None:
        thetas = automatic_theta(similarity, plan.seed)[:, None]
    operator: Operator = similarity
    if plan.nystrom:
        operator = nystrom(similarity, plan.nystrom, plan.seed, convex=plan.solver == "qp")
    elif plan.solver == "qp":
        operator = positive_part(similarity)

    backend, per_theta = similarity.backend, _STATE_BYTES * similarity.varies.size
    budget = memory.budget(plan.memory_limit, backend)
    state_budget = min(budget // 2, backend.BATCH_BYTES, per_theta * thetas.shape[1])
    cache = RowCache(operator, budget - state_budget)
    parts = chunks(thetas.shape[1], per_theta, state_budget)
    return join([_solve_chunk(plan, cache, thetas[:, part]) for part in parts], axis=1)


def _solve_chunk(plan: Plan, cache: RowCache, thetas: np.ndarray) -> QPFSPath:
    operator, solver = cache.similarity, Solver(cache, thetas, plan.stopping)
    backend, to_host = operator.backend, operator.backend.to_host
    if plan.solver == "qp" and isinstance(operator, Factored):
        weights, n_interior = standard.solve_by_clarabel(operator, thetas, plan.stopping.max_iter)
        point, n_iter = solver.solve(backend.to_device(weights))  # certifies, and makes it exact
        n_iter += n_interior
    else:
        point, n_iter = solver.solve()
    support = backend.xp.nonzero(point.weights)
    entries = to_host(point.weights[support]), tuple(map(to_host, support))
    violation = to_host(point.violation)
    return QPFSPath(
        thetas=thetas,
        objective=to_host(point.objective),
        kkt_violation=violation,
        n_iter=n_iter,
        converged=violation <= plan.stopping.tol,
        order=rank(operator, point.weights, point.gradient, plan.rank_by, plan.depth),
        weights=sparse.coo_array(entries, shape=point.weights.shape),
    )


def join(paths: Sequence[QPFSPath], axis: int) -> QPFSPath:
    """Concatenate paths along the folds (axis 0) or the θ values (axis 1)."""
    dense = ("thetas", "objective", "kkt_violation", "n_iter", "converged", "order")
    joined: Any = {name: np.concatenate([getattr(p, name) for p in paths], axis) for name in dense}
    return replace(paths[0], **joined, weights=join_sparse([p.weights for p in paths], axis))


def warn_if_unconverged(stopping: Stopping, violation: np.ndarray) -> None:
    if n_failed := np.sum(~(violation <= stopping.tol)):
        warn(
            f"QPFS did not converge on {n_failed} of {violation.size} problems: the certificate is "
            f"as high as {violation.max():.1e}, against tol={stopping.tol:g}. "
            f"Raise max_iter (now {stopping.max_iter:,}) or tol.",
            ConvergenceWarning,
        )
