"""`information_within` as any back end can give it, from its rows of information."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpufs.backends.interface import Array, Planes


def averaged_rows(
    xp: Any,
    information_rows: Callable[[Planes, Array, type], Array],
    planes: Planes,
    shares: Array,
    features: Array,
) -> Array:
    """Compute a row in each class, and weight the rows of a fold by their `shares`."""
    n_folds, n_classes = shares.shape
    rows = information_rows(planes, xp.repeat(features, n_classes, axis=0), np.float64)
    return shares[:, None] @ rows.reshape(n_folds, n_classes, -1)
