"""Launching the kernels of the solvers: QPFS, the lasso, greedy selection and the linear models."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import blocks_for, c_type, launch, system_length
from gpufs.backends.interface import (
    LAST_PENALTY,
    LEAST_LASSO_PIVOT,
    LEAST_RATE,
    LEAST_REDUNDANCY,
    MARGIN_SLACK,
    MAX_NEWTON_STEPS,
    MIN_CURVATURE,
    PIVOTS_PER_FEATURE,
    SAME_PENALTY,
    SUPPORT_ATTEMPTS,
    TIE,
    Array,
    GreedyRule,
    GreedySearch,
    Kinks,
    LassoSegment,
    LinearProblems,
)
from gpufs.backends.numpy.qpfs import solve_on_support as solve_on_host
from gpufs.backends.parametric import LEAST_PIVOT, LEAST_WEIGHT, SAME_C, PathProblems, PathSegment

_LARGEST_FOR_ONE_BLOCK = 1024  # features in a fold's supports; LAPACK is quicker with more
_SUPPORT_WORKSPACE_BYTES = 512 << 20
_LASSO_PANEL = 8  # PANEL in lasso.cu
_LASSO_WORKSPACE_BYTES = 4 << 30
_LEAST_SLICE = 1024  # of a problem's samples, to repay a block of its own


# QPFS: marks.cu, gradient.cu, smo.cu and finish.cu.


def marked_first(marks: Array) -> Array:
    columns = cupy.empty(marks.shape, np.int64)
    n_marked = cupy.empty(marks.shape[:-1], np.int32)
    launch("marked_first", n_marked.size, marks, marks.shape[-1], columns, n_marked)
    return cupy.ascontiguousarray(columns[..., : int(n_marked.get().max())])


def add_weighted_rows(total: Array, weights: Array, features: Array, rows: Array) -> None:
    n_folds, n_problems, n_features = total.shape
    launch(
        f"add_weighted_rows<{c_type(rows)}>",
        n_folds * n_problems * blocks_for(n_features),
        *(total, weights, features, rows, n_problems, rows.shape[1], n_features),
    )


def certify(
    gradient: Array, weights: Array, relevance: Array, barrier: Array, thetas: Array
) -> tuple[Array, Array]:
    objective = cupy.empty(thetas.shape)
    violation = cupy.empty(thetas.shape)
    launch(
        "certify",
        thetas.size,
        *(gradient, weights, relevance, barrier, thetas, *weights.shape[1:], objective, violation),
    )
    return objective, violation


def working_sets(gradient: Array, weights: Array, wanted: Array, least_added: int) -> Array:
    marks = cupy.empty(weights.shape, bool)
    launch(
        "working_sets", wanted.size, gradient, weights, wanted, weights.shape[2], least_added, marks
    )
    return marks


def smo(
    Q: Array, scale: Array, gradient: Array, weights: Array, tol: Array, max_steps: Array
) -> Array:
    steps = cupy.empty(scale.shape, np.int64)
    diagonal = cupy.ascontiguousarray(cupy.diagonal(Q, axis1=1, axis2=2))
    launch(
        "smo",
        steps.size,
        *(Q, diagonal, scale, gradient, weights, tol, max_steps),
        *(*weights.shape[1:], MIN_CURVATURE, steps),
    )
    return steps


def solve_on_support(Q: Array, relevance: Array, thetas: Array, weights: Array) -> None:
    _, n_problems, size = weights.shape
    if size > _LARGEST_FOR_ONE_BLOCK:
        solved = weights.get()
        solve_on_host(Q.get(), relevance.get(), thetas.get(), solved)
        weights[:] = cupy.asarray(solved)
        return

    length = system_length(size - 1)
    at_once = min(thetas.size, _SUPPORT_WORKSPACE_BYTES // (8 * (length + size)))
    supports = cupy.empty((at_once, size), np.int32)
    solutions = cupy.empty((at_once, size))
    systems = cupy.empty((at_once, length))
    for first in range(0, thetas.size, at_once):
        launch(
            "solve_on_support",
            min(at_once, thetas.size - first),
            *(Q, relevance, thetas, first, n_problems, size, TIE, SUPPORT_ATTEMPTS),
            *(supports, solutions, systems, length, weights),
        )


# The lasso path: lasso.cu.


def walk_lasso(
    Q: Array, relevance: Array, weights: Array, penalties: Array, n_breakpoints: int
) -> LassoSegment:
    n_folds, m = weights.shape
    segment = LassoSegment(
        penalties=cupy.empty((n_folds, n_breakpoints)),
        weights=cupy.empty((n_folds, n_breakpoints, m)),
    )
    # Any number of features can enter at one breakpoint, so there is room for them all.
    at_once = min(n_folds, max(1, _LASSO_WORKSPACE_BYTES // (2 * Q[0].nbytes)))
    places = cupy.empty((at_once, m), np.int32)
    rows = cupy.empty((at_once, m, 2 * m))
    vectors = cupy.empty((at_once, _LASSO_PANEL + 4, 2 * m))
    max_pivots = n_breakpoints + PIVOTS_PER_FEATURE * m
    for first in range(0, n_folds, at_once):
        launch(
            "walk_lasso",
            min(at_once, n_folds - first),
            *(Q, relevance, weights, penalties, first, m, n_breakpoints, max_pivots),
            *(SAME_PENALTY, LAST_PENALTY, LEAST_RATE, LEAST_LASSO_PIVOT),
            *(places, rows, vectors, segment.penalties, segment.weights),
        )
    return segment


# Greedy selection: greedy.cu.


def greedy_workspace(n_folds: int, n_features: int) -> tuple[Array, Array]:
    return cupy.empty((n_folds, blocks_for(n_features))), cupy.zeros(n_folds, np.int32)


def greedy_step(
    search: GreedySearch, rows: Array, n_picked: int, rule: GreedyRule, forced: int
) -> None:
    strip_best, n_finished = search.workspace
    launch(
        "greedy_step",
        strip_best.size,
        *(rows, rows.shape[2], 1 / max(n_picked, 1), rule, forced, LEAST_REDUNDANCY, TIE),
        *(search.relevance, search.redundancy, search.scores, strip_best, n_finished),
        *(search.picks[n_picked], search.scores_of_picks[n_picked]),
    )


# The L1 SVM: parametric.cu and admm.cu.


def walk(problems: PathProblems, segment: PathSegment) -> None:
    _, width, n_samples = problems.columns.shape
    n_paths = segment.C.size
    n_coordinates = width + n_samples
    room = segment.most_free + 1
    lists = cupy.empty((n_paths, 2 * room + n_coordinates), np.int32)
    vectors = cupy.empty((n_paths, 3 * n_coordinates + (2 + room) * room))
    launch(
        "walk",
        n_paths,
        *(problems.columns, problems.rows, problems.low, problems.high, problems.targets),
        *(problems.least_rate, segment.stop, segment.C.shape[1], width, n_samples, room),
        *(segment.moves.shape[2], segment.duals.shape[2], SAME_C, LEAST_PIVOT, LEAST_WEIGHT),
        *(lists, vectors),
        *(segment.sides, segment.C, segment.outcome, segment.n_pivots),
        *(segment.moves, segment.trace, segment.entries, segment.duals, segment.vertex),
    )


def admm_step(
    kinks: Kinks,
    step: Array,
    age: Array,
    done: int,
    sign: float,
    anchor: Array,
    projected: Array,
    reflected: Array,
    state: Array,
) -> None:
    launch(
        "admm_step",
        blocks_for(state.size),
        *(kinks.place, kinks.left, kinks.right, kinks.Cs, step, age, done, sign),
        *(anchor, projected, reflected, state, *state.shape, kinks.n_weights),
    )


# The linear models that score subsets: linear.cu.


def fit_linear(problems: LinearProblems, n_columns: int, weights: Array) -> Array:
    _, n_problems, width = weights.shape
    # With slices this long, their sums take no more memory than the samples do.
    slice_length = max(_LEAST_SLICE, n_problems * (width + 3) // 2)
    if problems.gram is None and problems.costs.shape[1] > slice_length:
        return _fit_in_slices(problems, n_columns, weights, slice_length)
    return _fit_whole(problems, n_columns, weights)


def _fit_whole(problems: LinearProblems, n_columns: int, weights: Array) -> Array:
    """Give each problem one block, which takes all the steps without meeting the host."""
    n_designs, n_problems, width = weights.shape
    n_samples = problems.costs.shape[1]
    has_gram = problems.gram is not None
    solved = cupy.empty((n_designs, n_problems), bool)

    # The workspace is sized for every column, so that the pool reuses it from one size to the next.
    length = system_length(min(width, n_samples) if has_gram else width)
    active = cupy.empty((solved.size, n_samples), np.int32)
    vectors = cupy.empty((solved.size, 2 * n_samples + width))
    systems = cupy.empty((solved.size, length))
    launch(
        "fit_linear",
        solved.size,
        *(problems.samples, problems.gram if has_gram else cupy.empty(0)),
        *(problems.targets, problems.costs, n_problems, n_samples, width, n_columns),
        *(has_gram, problems.hinge, MARGIN_SLACK, MAX_NEWTON_STEPS),
        *(active, vectors, systems, length, weights, solved),
    )
    return solved


def _fit_in_slices(
    problems: LinearProblems, n_columns: int, weights: Array, slice_length: int
) -> Array:
    """Give each slice of a problem's samples a block. The host waits once for each step."""
    n_designs, n_problems, width = weights.shape
    n_samples = problems.costs.shape[1]
    n_slices = -(-n_samples // slice_length)
    solved = cupy.zeros((n_designs, n_problems), bool)
    n_blocks = solved.size * n_slices

    active = cupy.empty((solved.size, n_samples), np.int32)
    outputs, new_outputs = cupy.empty((2, solved.size, n_samples))
    new_weights = cupy.empty(weights.shape)
    sums = cupy.empty(n_blocks * (width * (width + 3) // 2))
    sizes = n_problems, n_samples, width, n_columns
    slices = problems.samples, solved, *sizes, slice_length
    loss = problems.targets, problems.costs, problems.hinge

    launch("multiply_slices", n_blocks, *slices, weights, outputs)
    for _ in range(MAX_NEWTON_STEPS):
        launch("sum_slices", n_blocks, *slices, *loss, outputs, active, sums)
        launch("solve_sums", solved.size, solved, width, n_columns, n_slices, sums, new_weights)
        launch("multiply_slices", n_blocks, *slices, new_weights, new_outputs)
        launch(
            "advance_linear",
            solved.size,
            *(*loss, *sizes, MARGIN_SLACK, MAX_NEWTON_STEPS),
            *(new_weights, new_outputs, weights, outputs, solved),
        )
        if solved.get().all():
            break
    return solved
