"""Launching kernels/admm.cu."""

from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.interface import Array, Kinks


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
