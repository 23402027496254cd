"""Certified solutions of some groups, on the host and in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import join_sparse
from gpufs.backends.interface import Array
from gpufs.l1svm.certificate import lower_bound, relative_gap, upper_bound
from gpufs.l1svm.programs import Programs


class NonzeroWeights(NamedTuple):
    """The weights that are not zero, as parallel vectors."""

    group: np.ndarray
    problem: np.ndarray
    feature: np.ndarray
    weight: np.ndarray

    def where(self, is_wanted: np.ndarray) -> "NonzeroWeights":
        """Return the weights of the problems that `is_wanted` (groups, problems) marks."""
        is_kept = is_wanted[self.group, self.problem]
        return NonzeroWeights(*(vector[is_kept] for vector in self))

    def as_sparse(self, shape: tuple[int, ...]) -> sparse.coo_array:
        return sparse.coo_array(
            (self.weight, (self.group, self.problem, self.feature)), shape=shape
        )


@dataclass(frozen=True)
class Solution:
    """The answer to each problem of some groups, with the duality gap that certifies it."""

    objective: np.ndarray  # (groups, problems)
    gap: np.ndarray
    intercept: np.ndarray
    n_iter: np.ndarray
    used_simplex: np.ndarray
    dual: np.ndarray  # λ: (groups, problems, samples)
    coef: sparse.coo_array  # (groups, problems, features)

    def nonzero_weights(self) -> NonzeroWeights:
        group, problem, feature = self.coef.coords
        return NonzeroWeights(group, problem, feature, self.coef.data)


def certify(
    programs: Programs,
    Cs: Array,
    features: Array,
    primal: Array,
    dual: Array,
    n_iter: np.ndarray,
    used_simplex: bool,
) -> Solution:
    """Return a solver's primal and dual vectors as a Solution, with a freshly computed gap.

    `Cs` and the vectors are in the solvers' units. Nothing that the solver believes about them is
    trusted.
    """
    design, to_host = programs.design, programs.design.backend.to_host
    primal, objective = upper_bound(programs, programs.restrict(features), Cs, primal)
    dual, bound, _ = lower_bound(programs, Cs, dual)

    primal = to_host(primal)
    C_scale = programs.C_scale[:, None]
    group, problem, slot = np.nonzero(primal[:, :, 1:])
    at = to_host(programs.folds)[group], to_host(features)[group, slot]
    weights = primal[group, problem, 1 + slot] / design.scale[at]
    intercept = primal[:, :, 0].copy()
    np.subtract.at(intercept, (group, problem), weights * design.offset[at])
    shape = (*intercept.shape, design.data.n_features)
    return Solution(
        objective=to_host(objective) / C_scale,
        gap=to_host(relative_gap(programs, objective, bound)),
        intercept=intercept,
        n_iter=n_iter,
        used_simplex=np.full(intercept.shape, used_simplex),
        dual=to_host(dual * programs.signs[:, None]) / C_scale[:, :, None],
        coef=NonzeroWeights(group, problem, at[1], weights).as_sparse(shape),
    )


_DENSE = [field.name for field in fields(Solution) if field.name != "coef"]


def join(parts: Sequence[Solution]) -> Solution:
    """Concatenate solutions along the groups."""
    dense: Any = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _DENSE}
    return Solution(**dense, coef=join_sparse([part.coef for part in parts], axis=0))


def amend(solution: Solution, wanted: np.ndarray, rows: Sequence[Solution]) -> Solution:
    """Return `solution` with new answers to its `wanted` problems (groups, problems).

    `rows` has one Solution for each group with any wanted problem, which holds just those problems.
    """
    dense: Any = {name: getattr(solution, name).copy() for name in _DENSE}
    for name, values in dense.items():
        values[wanted] = np.concatenate([getattr(row, name)[0] for row in rows])
    dense["n_iter"] += wanted * solution.n_iter

    pieces = [solution.nonzero_weights().where(~wanted)]
    for group, row in zip(np.flatnonzero(wanted.any(axis=1)), rows, strict=True):
        new = row.nonzero_weights()
        problems = np.flatnonzero(wanted[group])
        pieces.append(new._replace(group=new.group + group, problem=problems[new.problem]))
    return Solution(**dense, coef=_concatenate(pieces).as_sparse(solution.coef.shape))


def prefer_primal(preferred: Solution, other: Solution, tol: float) -> Solution:
    """Return `other`, with the weights of `preferred` wherever the dual of `other` proves them."""
    shortfall = np.maximum(preferred.objective - other.dual.sum(axis=2), 0)
    gap = shortfall / np.where(preferred.objective > 0, preferred.objective, 1.0)
    is_preferred = gap <= tol
    pieces = [
        preferred.nonzero_weights().where(is_preferred),
        other.nonzero_weights().where(~is_preferred),
    ]
    return replace(
        other,
        objective=np.where(is_preferred, preferred.objective, other.objective),
        gap=np.where(is_preferred, gap, other.gap),
        intercept=np.where(is_preferred, preferred.intercept, other.intercept),
        coef=_concatenate(pieces).as_sparse(other.coef.shape),
    )


def _concatenate(pieces: Sequence[NonzeroWeights]) -> NonzeroWeights:
    return NonzeroWeights(*map(np.concatenate, zip(*pieces, strict=True)))
