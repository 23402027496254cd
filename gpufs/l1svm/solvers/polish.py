"""Guessing each problem's optimal vertex from an ADMM iterate, in batch.

At a vertex, k weights (the intercept among them) are free of their kink, and k samples lie exactly
on the margin. With M the k × k block of those columns and samples, Mᵀv = y gives the weights, and
Mu = ±cost − (the other samples' part) the dual. A wrong guess simply fails the certificate.
"""

from contextlib import suppress

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.backends.interface import Array
from gpufs.l1svm.programs import Programs, WorkingSet

_JITTER = 1e-14  # nearly always keeps a singular guess from failing its whole batch


def polish(
    programs: Programs, working: WorkingSet, Cs: Array, offset: Array, margin: Array
) -> tuple[Array, Array]:
    """Return (primal, dual). For each weight and then each sample, `offset` tells the side of
    the kink that it is on, and `margin` how surely it is off the kink.
    """
    xp = programs.xp
    _, n_weights, n_samples = working.columns.shape
    # As many coordinates are basic as there are samples. Left-out rows are, and cost nothing.
    outside = programs.upper == programs.lower
    always = xp.concatenate([working.cost == 0, outside], axis=1)[:, None]
    surest_first = xp.argsort(xp.where(always, -np.inf, -margin), axis=2, kind="stable")
    rank = xp.argsort(surest_first, axis=2, kind="stable")
    free, held = rank[:, :, :n_weights] < n_samples, rank[:, :, n_weights:] >= n_samples

    beyond = offset[:, :, n_weights:] > 0
    bound = Cs[:, :, None] * xp.where(beyond, programs.lower[:, None], programs.upper[:, None])
    dual = xp.where(held, 0.0, bound)
    slope = xp.where(free, working.cost[:, None], 0.0) * xp.sign(offset[:, :, :n_weights])
    unmet = slope - dual @ working.columns.mT
    primal = xp.zeros(unmet.shape)

    backend = programs.design.backend
    weights, samples = backend.marked_first(free), backend.marked_first(held)
    size = weights.shape[2]
    if size == 0:
        return primal, dual
    real = xp.arange(size) < free.sum(axis=2, keepdims=True)  # the rest pads with an identity
    for part in chunks(Cs.size, 24 * size**2, backend.TILE_BYTES):
        flat = xp.arange(part.start, part.stop)[:, None]
        g, p = flat // Cs.shape[1], flat % Cs.shape[1]
        j, i, used = (array[g[:, 0], p[:, 0]] for array in (weights, samples, real))
        M = working.columns[g[:, :, None], j[:, :, None], i[:, None]]
        M *= used[:, :, None] & used[:, None]
        M += xp.eye(size) * xp.where(used, _JITTER * (1 + xp.arange(size) / size), 1.0)[:, None]
        targets = (used * programs.signs[g, i])[..., None]
        slopes = (used * unmet[g, p, j])[..., None]
        with suppress(np.linalg.LinAlgError):  # the next round guesses again
            primal[g, p, j] = xp.linalg.solve(M.mT, targets)[..., 0]
            dual[g, p, i] += xp.linalg.solve(M, slopes)[..., 0]
    # CuPy reports a singular system by NaN or infinity.
    return xp.where(xp.abs(primal) < 1e100, primal, 0.0), xp.where(xp.abs(dual) < 1e100, dual, 0.0)
