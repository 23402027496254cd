"""Ranking features by the order in which they enter the path.

Those that have entered lead, by their C of entry and then by |w| there. The others follow by their
dual correlation; then copies; then constants. Under `rank_by="class"` each class has such an order
of its own, and the classes take turns.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpufs.backends.interface import Array
from gpufs.l1svm.history import PivotHistory
from gpufs.l1svm.options import L1SolverOptions
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solution import Solution
from gpufs.l1svm.vertices import duals_at
from gpufs.l1svm.walk import walk, warn_if_stalled

_DIGITS = 8  # that count in a weight, a correlation or ln C, so that rounding cannot break a tie
_JUST_PAST = 1 + 1e-7  # an entry is known once the walk has left its C behind


@dataclass(frozen=True)
class _PathEntries:
    """When and how strongly each feature entered the path, which is all that ranking needs."""

    C: np.ndarray  # (groups, features); inf for a feature that has not entered
    size: np.ndarray  # its share of the norm there, in the solvers' units
    last_dual: Callable[[], Array]  # u: (groups, 1, samples); only a deep order needs it


def rank_exactly(
    options: L1SolverOptions, programs: Programs, n_entries: int | None, budget: int
) -> tuple[np.ndarray, np.ndarray]:
    """Walk until `n_entries` features have entered, or to the end.

    Returns the order (folds, depth), and each feature's C of entry or inf (folds, features).
    """
    design = programs.design
    goal = partial(_enough_entries, n_entries, len(design.varies), options.rank_by)
    history = walk(programs, goal, budget, is_short=n_entries is not None)
    warn_if_stalled(history)

    # How far the walk overshot must not matter. Beyond its end, no dual correlation changes.
    stops = goal(history)
    entry = np.where(history.entry < stops[:, None], history.entry, np.inf)
    last_Cs = np.minimum(stops, np.maximum(_JUST_PAST * history.C, 1 / programs.signs.shape[1]))
    inverse_cost = design.backend.to_host(design.inverse_cost[programs.folds])
    sizes = np.divide(
        history.entry_size, inverse_cost, out=np.zeros(entry.shape), where=entry < np.inf
    )
    entries = _PathEntries(entry, sizes, partial(duals_at, programs, history, last_Cs, budget))
    by_fold = entry.reshape(len(design.varies), -1, entry.shape[1]).min(axis=1)
    return _rank(options, programs, entries), by_fold / design.C_scale[:, None]


def rank_along_grid(
    options: L1SolverOptions, programs: Programs, solution: Solution, Cs: np.ndarray
) -> np.ndarray:
    """Rank by the least of `Cs` at which a feature has weight: (folds, depth)."""
    design, backend = programs.design, programs.design.backend
    found = solution.nonzero_weights()
    at = found.group, found.feature
    entry = np.full((len(programs.folds), design.data.n_features), np.inf)
    place = 1.0 + np.searchsorted(np.sort(Cs), Cs)[found.problem]  # which orders as C does
    np.minimum.at(entry, at, place)

    fold = backend.to_host(programs.folds)[found.group]
    unit = design.scale[fold, found.feature] if design.standardize else design.C_scale[fold]
    sizes = np.zeros(entry.shape)
    np.maximum.at(sizes, at, np.abs(found.weight) * unit * (place == entry[at]))

    def last_dual() -> Array:
        multipliers = solution.dual[:, Cs.argmax(), None] * programs.C_scale[:, None, None]
        return backend.to_device(multipliers) * programs.signs[:, None]

    return _rank(options, programs, _PathEntries(entry, sizes, last_dual))


def _enough_entries(
    n_entries: int | None, n_folds: int, rank_by: str, history: PivotHistory
) -> np.ndarray:
    """Return a C just past the one by which enough features are known to have entered."""
    n_groups, n_features = history.entry.shape
    if n_entries is None or n_entries > n_features:
        return np.full(n_groups, np.inf)
    entry = history.entry
    if rank_by == "entry":  # the classes of a fold pool theirs
        entry = entry.reshape(n_folds, -1, n_features).min(axis=1)
    last = np.partition(entry, n_entries - 1, axis=1)[:, n_entries - 1]
    return np.repeat(_JUST_PAST * last, n_groups // len(last))


def _rank(options: L1SolverOptions, programs: Programs, entries: _PathEntries) -> np.ndarray:
    """Return each fold's order, by the rules in the module's docstring: (folds, depth)."""
    design = programs.design
    n_folds, n_features = design.varies.shape
    depth = min(options.depth or n_features, n_features)
    by_class = (n_folds, -1, n_features)
    entry = np.log(entries.C).round(_DIGITS).reshape(by_class)
    size = entries.size.round(_DIGITS).reshape(by_class)
    has_entered = (entry < np.inf).any(axis=1)
    correlation = np.zeros(entry.shape)
    if has_entered.sum(axis=1).min() < depth:
        ratios = design.backend.to_host(programs.price(entries.last_dual())[1])
        correlation = ratios.round(_DIGITS).reshape(by_class)

    if options.rank_by == "entry":  # as if all the classes were one
        first = entry.min(axis=1, keepdims=True)
        size = np.where(entry == first, size, 0).max(axis=1, keepdims=True)
        entry, correlation = first, correlation.max(axis=1, keepdims=True)

    orders = []
    for fold, varies in enumerate(design.varies):
        leaders = []
        for its_entry, its_size in zip(entry[fold], size[fold], strict=True):
            (entered,) = np.nonzero(its_entry < np.inf)
            leaders.append(entered[np.lexsort((-its_size[entered], its_entry[entered]))])
        order = _take_turns(leaders, depth)
        if len(order) < depth:
            is_copy = design.copy_of[fold] >= 0
            (others,) = np.nonzero(varies & ~is_copy & ~has_entered[fold])
            nearest = others[np.argsort(-correlation[fold][:, others], axis=1, kind="stable")]
            rest = [_take_turns(nearest, depth), np.flatnonzero(is_copy), np.flatnonzero(~varies)]
            order = np.concatenate([order, *rest])
        orders.append(order[:depth])
    return np.array(orders, np.int32)


def _take_turns(orders: Sequence[np.ndarray] | np.ndarray, depth: int) -> np.ndarray:
    """Merge orders into one of up to `depth`: each in turn gives its best feature not yet taken."""
    if len(orders) == 1:
        return orders[0]
    queues = deque(iter(order[:depth].tolist()) for order in orders)
    taken: dict[int, None] = {}  # a set that keeps its order
    while queues and len(taken) < depth:
        queue = queues.popleft()
        feature = next((feature for feature in queue if feature not in taken), None)
        if feature is not None:
            taken[feature] = None
            queues.append(queue)
    return np.array(list(taken), np.intp)
