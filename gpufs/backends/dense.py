"""What the primitives on dense columns take and give.

All folds share X as it is stored. A fold holds a *scaling* for each column: six numbers, by which a
value x becomes an entry z of a centred column of length one.

    position = (x/2 − half_low)·factor − mean, or 0 if x is NaN
    z = (position clipped to ±bound − clipped_mean)·inverse_length

The first step maps the column's range to [0, 1], so that nothing overflows, no digits are lost to
an offset, and a constant is exactly zero. Every back end finds scalings and columns by the same
operations in the same order, since rounding decides SMO's steps where the optimum is not unique.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpufs._utils.arrays import Array, chunks, side_by_side
from gpufs.backends.sparse import VALUE_TYPES

# The types in which X reaches a primitive. A kernel is told the place in this list.
DENSE_TYPES = (*VALUE_TYPES, np.uint8)
SCALING_LENGTH = 6
LEAST_RANGE = 1e-300  # its inverse is finite


def products_by_tiles(
    xp: Any, scale: Callable[[Array], Array], features: Array, vectors: Array, tile_bytes: int
) -> Array:
    """Give `dense_products` by matrix products, where `scale` gives the columns of features."""
    n_folds, n_samples, _ = vectors.shape
    by_rows = xp.ascontiguousarray(vectors.mT)
    runs = chunks(features.shape[1], 8 * n_folds * n_samples, tile_bytes)
    parts = [by_rows @ scale(xp.ascontiguousarray(features[:, run])) for run in runs]
    return side_by_side(xp, parts)
