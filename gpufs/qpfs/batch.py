"""Solving folds × θ values, in runs of folds that fit a memory budget."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from gpufs import backends
from gpufs._utils import memory
from gpufs._utils.arrays import chunks, take_columns
from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_choice, check_fraction, check_integer
from gpufs._utils.warnings import warn
from gpufs.backends.interface import Array, Backend
from gpufs.inputs.kept import lead_with
from gpufs.qpfs import standard
from gpufs.qpfs.entry import follow_path
from gpufs.qpfs.ranking import RANK_BY, rank
from gpufs.qpfs.result import QPFSPath, join  # pickles of 0.1.0 look for QPFSPath in this module
from gpufs.qpfs.rows import RowCache
from gpufs.qpfs.solver import SMOSolver, Stopping
from gpufs.qpfs.theta import Thetas, automatic_theta
from gpufs.resampling.folds import Resampling
from gpufs.similarity.factored import FactoredSimilarity, nystrom, positive_part
from gpufs.similarity.information import MutualInformation, RelabeledInformation
from gpufs.similarity.interface import Operator, Similarity, takes_part
from gpufs.similarity.measure import Measure
from gpufs.similarity.signed import SignedCorrelation

_STATE_BYTES = 64  # for each feature of each problem: weights, gradient and their temporaries
_FOLD_BYTES = 112  # for each feature of a fold: s and the like, and the least slab of rows
_N_TILES = 4  # bounds the temporaries of computing rows and blocks
_PATH_BYTES = 256  # for each feature of a fold on the exact path, with its share of the suspects
_TYPICAL_SUPPORT = 512  # only sizes chunks; a larger support recomputes some rows


@dataclass(frozen=True)
class QPFSOptions:
    """The checked options that say how to solve QPFS and rank its features.

    They name no back end, so that each worker can use its own.
    """

    stopping: Stopping
    rank_by: str
    depth: int | None
    memory_limit: Any
    seed: int
    solver: str = "smo"
    nystrom: float | None = None
    kept: tuple[int, ...] = ()  # the features that lead every order
    n_wanted: int | None = None  # an exact path stops once it has so many features, with the kept

    def __post_init__(self) -> None:
        check_choice("rank_by", self.rank_by, RANK_BY)
        check_choice("solver", self.solver, ("smo", "qp"))
        if self.depth is not None:
            check_integer("depth", self.depth)
        if self.nystrom is not None:
            check_fraction("nystrom", self.nystrom)
        memory.check_limit(self.memory_limit)


def draw_seed(random_state: Any) -> int:
    """Turn `random_state` into one integer, so that every fold and worker samples alike."""
    return int(check_random_state(random_state).randint(2**31 - 1))


def follows_path(measure: Measure, thetas: Thetas) -> bool:
    """Tell whether θ is found by walking the exact path, and features ranked by their entry."""
    return measure.name == "signed_correlation" and isinstance(thetas, str)


def fit_folds(
    options: QPFSOptions, measure: Measure, data: Resampling, thetas: Thetas, folds: range
) -> Iterator[tuple[range, Similarity]]:
    """Yield Q and s for each run of `folds`, leaving room to solve at `thetas` in each."""
    n_features = data.matrix.n_features
    n_thetas = 1 if isinstance(thetas, str) else thetas.shape[1]
    if follows_path(measure, thetas):
        _refuse_options_of_fixed_theta(options, thetas)
        extra_bytes = _PATH_BYTES
        measure = replace(measure, needs_rows=False)
    else:
        extra_bytes = _STATE_BYTES * n_thetas + 4 * min(_TYPICAL_SUPPORT, n_features)
    budget = memory.budget(options.memory_limit, backends.current())
    if options.solver == "qp":
        standard.require_memory(round((options.nystrom or 1) * n_features), n_features)
    if options.solver == "qp" or options.nystrom:
        extra_bytes = budget  # the host factors one fold at a time, so batches gain nothing
    return replace(measure, adjusts_for=options.kept).fit_folds(data, folds, extra_bytes, budget)


def _refuse_options_of_fixed_theta(options: QPFSOptions, thetas: Thetas) -> None:
    for name, default in (("solver", "smo"), ("nystrom", None), ("rank_by", "weight")):
        if getattr(options, name) != default:
            raise OptionError(
                Option(name, getattr(options, name)),
                " needs a number for theta, since under signed correlation ",
                Option("theta", thetas),
                " ranks by order of entry on the exact path.",
            )


def solve_folds(
    options: QPFSOptions, measure: Measure, data: Resampling, thetas: Thetas, folds: range
) -> Iterator[tuple[range, QPFSPath]]:
    """Yield the path of each run of `folds`. `thetas` has a row for every fold of `data`."""
    for run, similarity in fit_folds(options, measure, data, thetas, folds):
        its_thetas = thetas if isinstance(thetas, str) else thetas[run]
        yield run, solve_similarity(options, similarity, its_thetas)


def solve_similarity(options: QPFSOptions, similarity: Similarity, thetas: Thetas) -> QPFSPath:
    """Solve QPFS at `thetas` (folds, thetas), or at the θ that "auto" or "sampled" finds."""
    if isinstance(thetas, str) and isinstance(similarity, SignedCorrelation):
        path = _solve_along_path(options, similarity)
    else:
        path = _solve_at(options, similarity, thetas)
    return replace(path, order=lead_with(options.kept, path.order))


def _solve_along_path(options: QPFSOptions, similarity: SignedCorrelation) -> QPFSPath:
    """Lower θ along the exact path until enough features have entered, and rank by entry."""
    backend = similarity.backend
    n_entries = None if options.n_wanted is None else max(options.n_wanted - len(options.kept), 1)
    end = follow_path(similarity, n_entries, options.depth)
    has_weight = end.n_breakpoints[:, None] > 0
    violation = np.where(has_weight, end.violation[:, None], 0.0)
    return QPFSPath(
        thetas=end.thetas[:, None],
        objective=np.where(has_weight, end.objective[:, None], 0.0),
        kkt_violation=violation,
        n_iter=end.n_breakpoints[:, None],
        converged=violation <= options.stopping.tol,
        order=end.order[:, None],
        weights=_as_sparse(backend, end.weights[:, None]),
    )


def _solve_at(options: QPFSOptions, similarity: Similarity, thetas: Thetas) -> QPFSPath:
    """Solve at fixed values of θ, in chunks that share one cache of the rows of Q."""
    backend = similarity.backend
    budget = memory.budget(options.memory_limit, backend)
    if isinstance(similarity, MutualInformation | RelabeledInformation):
        budget -= similarity.reserve_for_whole(budget // 2)
    if isinstance(thetas, str):
        thetas = automatic_theta(similarity, thetas, options.seed)[:, None]
    if not takes_part(similarity).any(axis=1).all():
        raise ValueError(
            "No feature is left that is correlated with the target, so none can have weight."
        )
    operator: Operator = similarity
    if options.nystrom:
        operator = nystrom(similarity, options.nystrom, options.seed, convex=options.solver == "qp")
    elif options.solver == "qp":
        operator = positive_part(similarity)

    per_theta = _STATE_BYTES * similarity.varies.size
    state_budget = min(budget // 2, backend.BATCH_BYTES, per_theta * thetas.shape[1])
    besides_state = _FOLD_BYTES * similarity.varies.size + _N_TILES * backend.TILE_BYTES
    cache = RowCache(operator, budget - max(state_budget, per_theta) - besides_state)
    parts = chunks(thetas.shape[1], per_theta, state_budget)
    return join([_solve_chunk(options, cache, thetas[:, part]) for part in parts], axis=1)


def _solve_chunk(options: QPFSOptions, cache: RowCache, thetas: np.ndarray) -> QPFSPath:
    operator = cache.similarity
    solver = SMOSolver(cache, thetas, options.stopping)
    backend, to_host = operator.backend, operator.backend.to_host
    if options.solver == "qp" and isinstance(operator, FactoredSimilarity):
        weights, n_interior = standard.solve_by_clarabel(
            operator, thetas, options.stopping.max_iter
        )
        point, n_iter = solver.solve(backend.to_device(weights))  # certifies, and makes it exact
        n_iter += n_interior
    else:
        point, n_iter = solver.solve()
    violation = to_host(point.violation)
    return QPFSPath(
        thetas=thetas,
        objective=to_host(point.objective),
        kkt_violation=violation,
        n_iter=n_iter,
        converged=violation <= options.stopping.tol,
        order=rank(operator, point.weights, point.gradient, options.rank_by, options.depth),
        weights=_as_sparse(backend, point.weights),
    )


def _as_sparse(backend: Backend, weights: Array) -> sparse.coo_array:
    """Return the weights as a sparse array on the host, copying only their supports there."""
    members = backend.marked_first((weights > 0).any(axis=1))
    values = backend.to_host(take_columns(backend.xp, weights, members))
    fold, theta, place = np.nonzero(values)
    coords = fold, theta, backend.to_host(members)[fold, place]
    return sparse.coo_array((values[fold, theta, place], coords), shape=weights.shape)


def warn_if_unconverged(stopping: Stopping, violation: np.ndarray) -> None:
    """Warn if any certificate in `violation` is above the tolerance, or is NaN."""
    n_failed = np.sum(~(violation <= stopping.tol))
    if n_failed:
        warn(
            f"QPFS did not converge on {n_failed} of {violation.size} problems: the certificate is "
            f"as high as {violation.max():.1e}, against tol={stopping.tol:g}. "
            f"Raise max_iter (now {stopping.max_iter:,}) or tol.",
            ConvergenceWarning,
        )
