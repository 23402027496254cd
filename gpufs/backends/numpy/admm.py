"""The elementwise part of an ADMM step."""

import numpy as np

from gpufs.backends.interface import Kinks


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
    image = sign * (2 * projected - reflected)
    state[:] = image + 1 / (age[:, :, None] + done + 2) * (anchor - image)
    reflected[:] = state - 2 * np.clip(state - kinks.place[:, None], *kinks.limits(np, step))
