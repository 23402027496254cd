"""Launching kernels/parametric.cu."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import launch
from gpufs.backends.parametric import LEAST_PIVOT, LEAST_WEIGHT, SAME_C, Leg, PathProblems


def walk(problems: PathProblems, leg: Leg) -> None:
    _, width, n_samples = problems.columns.shape
    n_paths = leg.C.size
    n_coordinates = width + n_samples
    room = leg.most_free + 1
    lists = cupy.empty((n_paths, 2 * room + n_coordinates), np.int32)
    vectors = cupy.empty((n_paths, 3 * n_coordinates + (2 + room) * room))
    launch(
        "walk",
        n_paths,
        *(problems.columns, problems.rows, problems.low, problems.high, problems.targets),
        *(problems.least_rate, leg.stop, leg.C.shape[1], width, n_samples, room),
        *(
            leg.moves.shape[2],
            leg.duals.shape[2],
            SAME_C,
            LEAST_PIVOT,
            LEAST_WEIGHT,
            lists,
            vectors,
        ),
        *(leg.sides, leg.C, leg.outcome, leg.n_pivots),
        *(leg.moves, leg.trace, leg.entries, leg.duals, leg.vertex),
    )
