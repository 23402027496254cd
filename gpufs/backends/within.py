"""`shared_information` as any back end can give it, from its rows of information."""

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


def shared_rows(
    information_rows: Callable[[Planes, Array, type], Array],
    planes: Planes,
    rows_within: Callable[[Array], Array],
    features: Array,
    floors: Array | None,
) -> Array:
    """Compute every entry, whatever its floor. That takes the fewest launches, and no wait."""
    rows = information_rows(planes, features.reshape(len(planes.bits), -1), np.float64)
    rows = rows.reshape(len(features), 1, -1)
    rows -= rows_within(features)
    return rows
