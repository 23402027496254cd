"""Multiplying by Q from the few of its rows that carry weight."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpufs._utils.arrays import chunks, put_columns, take_columns
from gpufs.backends.interface import MOST_WEIGHTED_ROWS, Array
from gpufs.similarity.interface import Operator

_LEAST_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class _Slab:
    """Rows of Q that were computed together."""

    features: Array  # (folds, k); −1 pads a fold that needed fewer rows than another
    rows: Array  # (folds, k, features)


class RowCache:
    """Keeps rows of Q until `budget` bytes are spent, and computes the others on every use.

    All the θ values of a fold share its rows.
    """

    def __init__(self, similarity: Operator, budget: int) -> None:
        self.similarity = similarity
        self._bytes_left = budget
        self._slabs: list[_Slab] = []
        n_folds, n_features = similarity.varies.shape
        # The extra column takes the marks of the padding, whose index is −1.
        self._lacking = similarity.backend.xp.ones((n_folds, 1, n_features + 1), bool)

    def times(self, weights: Array) -> Array:
        """Return weights[f] @ Q[f] for weights (folds, problems, features), summed afresh."""
        backend = self.similarity.backend
        xp = backend.xp
        product = xp.zeros(weights.shape)
        for slab in self._slabs:
            backend.add_weighted_rows(product, weights, slab.features, slab.rows)
        for slab in self._new_slabs((weights > 0).any(axis=1)):
            backend.add_weighted_rows(product, weights, slab.features, slab.rows)
        return product

    def _new_slabs(self, is_needed: Array) -> Iterator[_Slab]:
        """Yield the needed rows that are not kept, and keep them if there is room."""
        backend = self.similarity.backend
        xp = backend.xp
        missing = is_needed & self._lacking[:, 0, :-1]
        features = backend.marked_first(missing)
        row_bytes = 4 * missing.size  # one float32 row for each fold
        at_once = min(max(backend.TILE_BYTES // row_bytes, _LEAST_ROWS_AT_ONCE), MOST_WEIGHTED_ROWS)
        for part in chunks(features.shape[1], 1, at_once):
            some = xp.ascontiguousarray(features[:, part])
            is_wanted = take_columns(xp, missing, some)
            slab = _Slab(features=xp.where(is_wanted, some, -1), rows=self.similarity.rows(some))
            yield slab
            if slab.rows.nbytes <= self._bytes_left:
                self._bytes_left -= slab.rows.nbytes
                self._slabs.append(slab)
                put_columns(xp, self._lacking, slab.features, False)
