"""Solving folds × θ values in chunks that fit a memory budget, and gathering the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from gpufs import memory
from gpufs.alerts import warn
from gpufs.arrays import join_sparse
from gpufs.backends.interface import Backend
from gpufs.folds import Split, chunks
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.options import one_of, whole
from gpufs.inputs.target import Target
from gpufs.qpfs.ranking import RANK_BY, rank
from gpufs.qpfs.rows import RowCache
from gpufs.qpfs.solver import Solver, Stopping
from gpufs.qpfs.theta import automatic_theta
from gpufs.similarity.interface import Similarity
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
    """The checked options of a run."""

    backend: Backend
    stopping: Stopping
    rank_by: str
    depth: int | None
    budget: int
    seed: int


def make_plan(
    backend: Backend,
    *,
    tol: float,
    max_iter: int,
    rank_by: str,
    depth: int | None,
    memory_limit: Any,
    random_state: Any,
) -> Plan:
    return Plan(
        backend,
        Stopping(tol, max_iter),
        one_of("rank_by", rank_by, RANK_BY),
        None if depth is None else whole("depth", depth),
        memory.budget(memory_limit, backend),
        int(check_random_state(random_state).randint(2**31 - 1)),
    )


def solve_folds(
    plan: Plan,
    measure: Measure,
    matrix: Matrix,
    target: Target,
    splits: Sequence[Split],
    thetas: np.ndarray | None,
) -> Iterator[QPFSPath]:
    """Yield the path of each chunk of folds, in order."""
    n_thetas = 1 if thetas is None else thetas.shape[1]
    per_feature = _STATE_BYTES * n_thetas + 4 * min(_TYPICAL_SUPPORT, matrix.n_features)
    per_fold = measure.bytes_per_fold(matrix) + per_feature * matrix.n_features
    for part in chunks(len(splits), per_fold, min(plan.budget, plan.backend.BATCH_BYTES)):
        trains = [train for train, _ in splits[part]]
        similarity = measure.fit(plan.backend, matrix, target, trains, plan.budget // 2)
        for fold in part.start + np.flatnonzero(~similarity.varies.any(axis=1)):
            where = f" in the training rows of fold {fold}" if len(splits) > 1 else ""
            raise ValueError(f"No column of X varies{where}, so there is nothing to select.")
        yield solve_similarity(plan, similarity, None if thetas is None else thetas[part])


def solve_similarity(plan: Plan, similarity: Similarity, thetas: np.ndarray | None) -> QPFSPath:
    """Solve `thetas` (folds, thetas), or the automatic θ for None."""
    if thetas is None:
        thetas = automatic_theta(similarity, plan.seed)[:, None]
    per_theta = _STATE_BYTES * similarity.varies.size
    state_budget = min(plan.budget // 2, plan.backend.BATCH_BYTES, per_theta * thetas.shape[1])
    cache = RowCache(similarity, plan.budget - state_budget)
    parts = chunks(thetas.shape[1], per_theta, state_budget)
    return join([_solve_chunk(plan, cache, thetas[:, part]) for part in parts], axis=1)


def _solve_chunk(plan: Plan, cache: RowCache, thetas: np.ndarray) -> QPFSPath:
    to_host = plan.backend.to_host
    point, n_iter = Solver(cache, thetas, plan.stopping).solve()
    support = plan.backend.xp.nonzero(point.weights)
    entries = to_host(point.weights[support]), tuple(map(to_host, support))
    violation = to_host(point.violation)
    return QPFSPath(
        thetas=thetas,
        objective=to_host(point.objective),
        kkt_violation=violation,
        n_iter=n_iter,
        converged=violation <= plan.stopping.tol,
        order=rank(cache.similarity, point.weights, point.gradient, plan.rank_by, plan.depth),
        weights=sparse.coo_array(entries, shape=point.weights.shape),
    )


def join(paths: Sequence[QPFSPath], axis: int) -> QPFSPath:
    """Concatenate paths along the folds (axis 0) or the θ values (axis 1)."""
    dense = ("thetas", "objective", "kkt_violation", "n_iter", "converged", "order")
    joined: Any = {name: np.concatenate([getattr(p, name) for p in paths], axis) for name in dense}
    return replace(paths[0], **joined, weights=join_sparse([p.weights for p in paths], axis))


def conclude(plan: Plan, path: QPFSPath, splits: tuple[Split, ...] = ()) -> QPFSPath:
    """Attach the splits, and warn once about any problem that did not converge."""
    if not path.converged.all():
        warn(
            f"QPFS did not converge on {np.sum(~path.converged)} of {path.converged.size} "
            f"problems: the certificate is as high as {path.kkt_violation.max():.1e}, against "
            f"tol={plan.stopping.tol:g}. Raise max_iter (now {plan.stopping.max_iter:,}) or tol.",
            ConvergenceWarning,
        )
    return replace(path, splits=splits)
