"""Certified solutions of some groups, on the host and in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from gpufs.arrays import join_sparse
from gpufs.backends.interface import Array
from gpufs.l1svm.certificate import lower_bound, relative_gap, upper_bound
from gpufs.l1svm.programs import Programs


@dataclass(frozen=True)
class Solution:
    objective: np.ndarray  # (groups, problems)
    gap: np.ndarray
    intercept: np.ndarray
    n_iter: np.ndarray
    used_simplex: np.ndarray
    dual: np.ndarray  # λ: (groups, problems, samples)
    coef: sparse.coo_array  # (groups, problems, features)


def certify(
    programs: Programs,
    Cs: Array,
    features: Array,
    primal: Array,
    dual: Array,
    n_iter: np.ndarray,
    used_simplex: bool,
) -> Solution:
    """Judge a solver's vectors afresh, trusting nothing that it believes about them."""
    design, to_host = programs.design, programs.design.backend.to_host
    primal, objective = upper_bound(programs, programs.restrict(features), Cs, primal)
    dual, bound, _ = lower_bound(programs, Cs, dual)

    primal, gain = to_host(primal), programs.gain[:, None]
    group, problem, slot = np.nonzero(primal[:, :, 1:])
    at = to_host(programs.folds)[group], to_host(features)[group, slot]
    weights = primal[group, problem, 1 + slot] / design.scale[at]
    intercept = primal[:, :, 0].copy()
    np.subtract.at(intercept, (group, problem), weights * design.offset[at])
    shape = (*intercept.shape, design.data.n_features)
    return Solution(
        objective=to_host(objective) / gain,
        gap=to_host(relative_gap(programs, objective, bound)),
        intercept=intercept,
        n_iter=n_iter,
        used_simplex=np.full(intercept.shape, used_simplex),
        dual=to_host(dual * programs.signs[:, None]) / gain[:, :, None],
        coef=sparse.coo_array((weights, (group, problem, at[1])), shape=shape),
    )


_DENSE = [field.name for field in fields(Solution) if field.name != "coef"]


def join(parts: Sequence[Solution]) -> Solution:
    dense: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _DENSE}
    return Solution(**dense, coef=join_sparse([part.coef for part in parts], axis=0))


def amend(solution: Solution, wanted: np.ndarray, rows: Sequence[Solution]) -> Solution:
    """Replace the `wanted` problems. `rows` has them, for each group that has any."""
    dense: Any = {name: getattr(solution, name).copy() for name in _DENSE}
    for name, values in dense.items():
        values[wanted] = np.concatenate([getattr(row, name)[0] for row in rows])
    dense["n_iter"] += wanted * solution.n_iter

    old, new = solution.coef, join_sparse([row.coef for row in rows], axis=1)
    kept = ~wanted[old.coords[:2]]
    moved = *(index[new.coords[1]] for index in np.nonzero(wanted)), new.coords[2]
    coords = tuple(np.concatenate([a[kept], b]) for a, b in zip(old.coords, moved, strict=True))
    coef = sparse.coo_array((np.concatenate([old.data[kept], new.data]), coords), shape=old.shape)
    return Solution(**dense, coef=coef)
