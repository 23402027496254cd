"""The elementwise part of an ADMM step, in one pass. The matrix products around it cost more."""

import numpy as np

from gpufs.backends.interface import Kinks
from gpufs.backends.numba.runtime import compiled


def admm_step(
    kinks: Kinks,
    step: np.ndarray,
    age: np.ndarray,
    done: int,
    sign: float,
    anchor: np.ndarray,
    projected: np.ndarray,
    reflected: np.ndarray,
    state: np.ndarray,
) -> None:
    _admm_step(
        *(kinks.place, kinks.left, kinks.right, kinks.n_weights, kinks.Cs),
        *(step, age, done, sign, anchor, projected, reflected, state),
    )


@compiled
def _admm_step(
    places: np.ndarray,
    lefts: np.ndarray,
    rights: np.ndarray,
    n_weights: int,
    Cs: np.ndarray,
    step: np.ndarray,
    age: np.ndarray,
    done: int,
    sign: float,
    anchors: np.ndarray,
    projections: np.ndarray,
    reflections: np.ndarray,
    states: np.ndarray,
) -> None:
    for at in np.ndindex(Cs.shape):
        place = places[at[0]]
        left = lefts[at[0]]
        right = rights[at[0]]
        anchor = anchors[at]
        projected = projections[at]
        reflected = reflections[at]
        state = states[at]
        anchor_share = 1 / (age[at] + done + 2)
        weight_step = step[at]
        sample_step = step[at] * Cs[at]
        for k in range(len(state)):
            image = sign * (2 * projected[k] - reflected[k])
            s = state[k] = image + anchor_share * (anchor[k] - image)
            scale = weight_step if k < n_weights else sample_step
            reflected[k] = s - 2 * min(max(s - place[k], scale * left[k]), scale * right[k])
