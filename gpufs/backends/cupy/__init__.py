"""The GPU back end: kernels/*.cu through CuPy. `gpufs.backends.interface` documents it."""

import cupy
import numpy as np

from gpufs.backends.cupy.launch import blocks_for, launch
from gpufs.backends.interface import (
    MIN_CURVATURE,
    ROUNDING_UNITS,
    UNIT,
    Array,
    FoldRows,
    Kinks,
    Planes,
    Summary,
)

xp = cupy
TILE_BYTES = 512 << 20
BATCH_BYTES = 16 << 30
LP_SOLVER = "admm"

_PAIR_TILE = 64  # TILE in information.cu


def probe() -> None:
    """Counting devices proves little, so use the compiler, CuPy's own headers and cuBLAS."""
    _, counts = pack(cupy.zeros((1, 5, 1), np.uint8), to_device(np.array([5], np.int32)), 1)
    square = counts[0] * cupy.ones((2, 2))
    if to_host(square @ square)[0, 0] != 50:
        raise RuntimeError("a test kernel gave a wrong answer")


def describe() -> str:
    device = cupy.cuda.Device()
    name = cupy.cuda.runtime.getDeviceProperties(device.id)["name"].decode()
    return f"{name} (device {device.id}), CuPy {cupy.__version__}"


def free_bytes() -> int:
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def to_device(array: Array) -> Array:
    return cupy.ascontiguousarray(cupy.asarray(array))


def to_host(array: Array) -> np.ndarray:
    return array.get()


def summarize(values: Array, folds: FoldRows, n_distinct: int) -> Summary:
    n_folds, n_columns = len(folds.sizes), values.shape[1]
    smallest = cupy.empty((n_folds, n_distinct, n_columns))
    greatest, mean, deviation = (cupy.empty((n_folds, n_columns)) for _ in range(3))
    launch(
        "summarize",
        blocks_for(n_folds * n_columns),
        *(values, folds.rows, folds.sizes, *folds.rows.shape, n_columns, n_distinct),
        *(smallest, greatest, mean, deviation),
    )
    return Summary(smallest, greatest, mean, deviation)


def assign_levels(values: Array, folds: FoldRows, cuts: Array) -> Array:
    levels = cupy.empty((*folds.rows.shape, values.shape[1]), np.uint8)
    launch(
        "assign_levels",
        blocks_for(len(levels) * values.shape[1]),
        *(values, folds.rows, folds.sizes, cuts, *levels.shape, cuts.shape[1], levels),
    )
    return levels


def pack(levels: Array, sizes: Array, n_levels: int) -> tuple[Array, Array]:
    n_folds, n_samples, n_columns = levels.shape
    bits = cupy.empty((n_folds, n_levels, -(-n_samples // 64), n_columns), np.uint64)
    counts = cupy.empty((n_folds, n_levels, n_columns), np.int32)
    launch("pack", blocks_for(counts.size), levels, sizes, *levels.shape, n_levels, bits, counts)
    return bits, counts


def information(left: Planes, right: Planes, dtype: type) -> Array:
    n_folds, left_levels, n_words, n_rows = left.bits.shape
    _, right_levels, _, n_columns = right.bits.shape
    result = cupy.empty((n_folds, n_rows, n_columns), dtype)
    launch(
        f"information<{_c_type(result)}, {_three_levels(left, right)}>",
        n_folds * _n_tiles(n_rows) * _n_tiles(n_columns),
        *(left.bits, left.counts, left.entropy, right.bits, right.counts, right.entropy),
        *(left.table, left_levels, right_levels, n_words, n_rows, n_columns, left.table.shape[1]),
        *(left is right, ROUNDING_UNITS, UNIT, result),
    )
    return result


def joint_entropy_sum(planes: Planes) -> Array:
    n_folds, n_features = planes.entropy.shape
    totals = cupy.zeros((n_folds, _n_tiles(n_features) ** 2), np.int64)
    launch(
        f"joint_entropy_sum<{_three_levels(planes, planes)}>",
        totals.size,
        *(planes.bits, planes.counts, planes.table),
        *(*planes.bits.shape[1:], planes.table.shape[1], totals),
    )
    return totals.sum(axis=1, dtype=np.float64)


def add_weighted_rows(total: Array, weights: Array, rows: Array) -> None:
    n_folds, n_problems, n_features = total.shape
    launch(
        f"add_weighted_rows<{_c_type(rows)}>",
        n_folds * n_problems * blocks_for(n_features),
        *(total, weights, rows, n_problems, rows.shape[1], n_features),
    )


def smo(
    Q: Array, scale: Array, gradient: Array, weights: Array, tol: Array, max_steps: Array
) -> Array:
    steps = cupy.empty(scale.shape, np.int64)
    diagonal = cupy.ascontiguousarray(cupy.diagonal(Q, axis1=1, axis2=2))
    launch(
        "smo",
        steps.size,
        *(Q, diagonal, scale, gradient, weights, tol, max_steps),
        *(*weights.shape[1:], MIN_CURVATURE, steps),
    )
    return steps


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


def _n_tiles(n_features: int) -> int:
    return -(-n_features // _PAIR_TILE)


def _c_type(array: Array) -> str:
    return "float" if array.dtype == np.float32 else "double"


def _three_levels(left: Planes, right: Planes) -> str:
    return "true" if left.bits.shape[1] == right.bits.shape[1] == 3 else "false"
