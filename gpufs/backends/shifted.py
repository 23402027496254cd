"""`solve_shifted` as any back end can give it, by one eigendecomposition for all the shifts."""

from typing import Any

from gpufs.backends.interface import Array


def solve_by_eigenvectors(xp: Any, matrices: Array, shifts: Array, sides: Array) -> Array:
    values, vectors = xp.linalg.eigh(matrices)
    return vectors @ (vectors.mT @ sides / (values + shifts[:, :, None])[:, :, :, None])
