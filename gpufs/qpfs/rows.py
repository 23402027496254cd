"""Multiplying by Q from the few of its rows that carry weight."""

from dataclasses import dataclass

from gpufs.arrays import marked_first, take_columns
from gpufs.backends.interface import Array
from gpufs.folds import chunks
from gpufs.similarity.interface import Operator

_LEAST_ROWS_AT_ONCE = 16


@dataclass(frozen=True)
class _Slab:
    features: Array  # (folds, k)
    wanted: Array  # (folds, k) bool; False pads a fold that needed fewer rows than another
    rows: Array  # (folds, k, features)


class RowCache:
    """Keeps rows of Q until `budget` bytes are spent, and computes the others on every use.

    All the θ values of a fold share its rows.
    """

    def __init__(self, similarity: Operator, budget: int) -> None:
        self.similarity = similarity
        self._bytes_left = budget
        self._slabs: list[_Slab] = []
        self._held = similarity.backend.xp.zeros(similarity.varies.shape, bool)

    def times(self, weights: Array) -> Array:
        """Return weights[f] @ Q[f] for weights (folds, problems, features), summed afresh."""
        backend, xp = self.similarity.backend, self.similarity.backend.xp
        product = xp.zeros(weights.shape)

        def add(slab: _Slab) -> None:
            its_weights = take_columns(xp, weights, slab.features) * slab.wanted[:, None]
            backend.add_weighted_rows(product, its_weights, slab.rows)

        for slab in self._slabs:
            add(slab)
        missing = (weights > 0).any(axis=1) & ~self._held
        features = marked_first(xp, missing)
        row_bytes = 4 * missing.size
        slab_bytes = max(backend.TILE_BYTES, _LEAST_ROWS_AT_ONCE * row_bytes)
        for part in chunks(features.shape[1], row_bytes, slab_bytes):
            some = features[:, part]
            slab = _Slab(some, take_columns(xp, missing, some), self.similarity.rows(some))
            add(slab)
            if slab.rows.nbytes <= self._bytes_left:
                self._bytes_left -= slab.rows.nbytes
                self._slabs.append(slab)
                self._held[xp.arange(len(some))[:, None], some] |= slab.wanted
        return product
