"""Recomputing the solutions at any values of C from the pivots of a walked path."""

from collections.abc import Iterator

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array
from gpufs.backends.parametric import LEAST_WEIGHT, PathSegment
from gpufs.l1svm.history import PivotHistory
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solution import Solution, certify, join
from gpufs.l1svm.walk import path_problems


def solve_vertices(
    programs: Programs, history: PivotHistory, Cs: np.ndarray, budget: int
) -> Solution:
    """Return the certified vertices at `Cs` (groups, problems), in the user's units."""
    Cs = Cs * programs.C_scale[:, None]
    to_device = programs.design.backend.to_device
    parts = []
    for some, features, primal, dual, n_pivots in _vertices(programs, history, Cs, budget):
        its_programs = programs.take(some)
        # Where the classes weigh the same, w = 0 has a range of best intercepts. Take its middle.
        is_empty = (programs.xp.abs(primal[:, :, 1:]) <= LEAST_WEIGHT).all(axis=2)
        lone = its_programs.lone_intercept()[:, None]
        primal[:, :, 0] = programs.xp.where(is_empty, lone, primal[:, :, 0])
        found = features, primal, dual, _pivots_since_the_last(n_pivots)
        parts.append(certify(its_programs, to_device(Cs[some]), *found, used_simplex=False))
    return join(parts)


def duals_at(programs: Programs, history: PivotHistory, Cs: np.ndarray, budget: int) -> Array:
    """Return u at one C for each group, in the solvers' units: (groups, 1, samples)."""
    parts = _vertices(programs, history, Cs[:, None], budget)
    return programs.xp.concatenate([dual for _, _, _, dual, _ in parts])


def _vertices(
    programs: Programs, history: PivotHistory, Cs: np.ndarray, budget: int
) -> Iterator[tuple[slice, Array, Array, Array, np.ndarray]]:
    """Yield the vertices at `Cs`, for a batch of groups at a time.

    Each batch is a slice of the groups, their features, their primal and dual vectors, and the
    number of pivots that lead to each vertex.
    """
    n_pivots = np.array([history.pivots_up_to(group, row) for group, row in enumerate(Cs)])
    replayed = [history.sides_after(group, row) for group, row in enumerate(n_pivots)]
    n_samples = programs.signs.shape[1]
    width = max(len(features) for features, _ in replayed)

    # Groups with fewer features are padded with any other, which stays held.
    features = np.zeros((len(Cs), width), np.intp)
    sides = np.zeros((*Cs.shape, 1 + width + n_samples), np.int32)
    for group, (its_features, its_sides) in enumerate(replayed):
        features[group, : len(its_features)] = its_features
        sides[group, :, : 1 + len(its_features)] = its_sides[:, :-n_samples]
        sides[group, :, -n_samples:] = its_sides[:, -n_samples:]

    for some in chunks(len(Cs), 8 * (3 * width * n_samples + 10 * sides[0].size), budget):
        its_features = programs.design.backend.to_device(features[some])
        primal, dual = _solve(programs.take(some), Cs[some], its_features, sides[some], budget)
        yield some, its_features, primal, dual, n_pivots[some]


def _pivots_since_the_last(n_pivots: np.ndarray) -> np.ndarray:
    """Return the pivots that each C adds to those of the next smaller C: (groups, problems)."""
    order = np.argsort(n_pivots, axis=1, kind="stable")
    steps = np.diff(np.take_along_axis(n_pivots, order, axis=1), prepend=0)
    return np.take_along_axis(steps, np.argsort(order, axis=1), axis=1)


def _solve(
    programs: Programs, Cs: np.ndarray, features: Array, sides: np.ndarray, budget: int
) -> tuple[Array, Array]:
    """Return the primal and dual vectors of the vertices that `sides` describes.

    The back end factors each one, by walking a segment that has no pivots.
    """
    backend, xp = programs.design.backend, programs.xp
    to_device = backend.to_device
    width = 1 + features.shape[1]
    problems = path_problems(programs, features)
    most_free = int(np.count_nonzero(sides[:, :, :width], axis=2).max())

    vertices = []
    for part in chunks(Cs.shape[1], 8 * len(Cs) * (1 + most_free) ** 2, budget):
        at = to_device(Cs[:, part])
        segment = PathSegment.start(
            xp, to_device(sides[:, part]), at, at.copy(), width=width, most_free=most_free
        )
        backend.walk(problems, segment)
        vertices.append(segment.vertex[:, :, :2])
    values, slopes = xp.moveaxis(xp.concatenate(vertices, axis=1), 2, 0)
    return values[:, :, :width], slopes[:, :, width:]
