"""Bounds on the optimum from any primal and dual vectors. Their relative gap is the certificate."""

import numpy as np

from gpufs.backends.interface import Array
from gpufs.l1svm.programs import Programs, WorkingSet

_ROUNDING = 1e-11  # in a margin, whose target is 1


def upper_bound(
    programs: Programs, working: WorkingSet, Cs: Array, primal: Array
) -> tuple[Array, Array]:
    """Return an improved `primal` (groups, problems, 1 + k), and its objective."""
    xp, signs = programs.xp, programs.signs[:, None]
    # A degenerate vertex has basic weights of zero, which a solve returns as rounding errors.
    primal = xp.where(xp.abs(primal) > _ROUNDING, primal, 0.0)
    norm = (xp.where(primal != 0, working.cost[:, None], 0.0) * xp.abs(primal)).sum(axis=2)
    fitted = primal @ working.columns
    objective = norm + Cs * programs.loss(signs - fitted)

    # A large C magnifies margins that fall just short of 1. Stretching can remove them all.
    in_fold = (programs.upper > programs.lower)[:, None]
    least = xp.where(in_fold, signs * fitted, np.inf).min(axis=2)
    stretch = (1 + 1e-14) / xp.clip(least, 0.5, 1.0)
    stretched = stretch * norm + Cs * programs.loss(signs - stretch[:, :, None] * fitted)
    better = stretched < objective * (1 - _ROUNDING)
    primal *= xp.where(better, stretch, 1.0)[:, :, None]
    return primal, xp.where(better, stretched, objective)


def lower_bound(programs: Programs, Cs: Array, dual: Array) -> tuple[Array, Array, Array]:
    """Shrink `dual` (groups, problems, samples) until it is feasible for every feature.

    Returns the feasible dual, its objective, and each feature's greatest |aⱼᵀu| / costⱼ before the
    last shrinking.
    """
    xp, scale = programs.xp, Cs[:, :, None]
    dual = xp.clip(dual, scale * programs.lower[:, None], scale * programs.upper[:, None])
    if programs.has_intercept:
        sides = xp.maximum(dual, 0.0), xp.minimum(dual, 0.0)
        above, below = (xp.abs(side.sum(axis=2, keepdims=True)) for side in sides)
        heavier = xp.where(dual > 0, above, below)
        dual *= xp.minimum(above, below) / xp.where(heavier > 0, heavier, 1.0)
    worst, by_feature = programs.price(dual)
    dual /= xp.maximum(worst, 1.0)[:, :, None]
    return dual, (dual * programs.signs[:, None]).sum(axis=2), by_feature


def relative_gap(programs: Programs, objective: Array, bound: Array) -> Array:
    """Return the duality gap as a share of the objective."""
    xp = programs.xp
    return xp.maximum(objective - bound, 0.0) / xp.where(objective > 0, objective, 1.0)
