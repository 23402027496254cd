"""Products with Q, and blocks of it, from the few of its rows that carry weight."""

from dataclasses import dataclass

from gpufs._utils.arrays import chunks, put_columns, take_columns
from gpufs.backends.interface import MOST_WEIGHTED_ROWS, Array
from gpufs.similarity.interface import Operator

_LEAST_ROWS_AT_ONCE = 16
_LARGEST_RECOMPUTED = 2048  # features; a larger block is copied from the rows that are kept


@dataclass(frozen=True)
class _Slab:
    """Rows of Q that were computed together."""

    features: Array  # (folds, k); −1 pads a fold that needed fewer rows than another
    rows: Array  # (folds, k, features)


class RowCache:
    """Keeps rows of Q until `budget` bytes are spent, and computes the others on every use.

    All the θ values of a fold share its rows. Blocks of Q come out of the same budget, and so do
    rows that are being computed, beyond a tile or the least slab.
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

        is_missing = (weights > 0).any(axis=1) & self._lacking[:, 0, :-1]
        missing = backend.marked_first(is_missing)
        while missing.shape[1]:
            part = next(chunks(missing.shape[1], 1, self._rows_at_once()))
            self._add_new_rows(product, weights, xp.ascontiguousarray(missing[:, part]), is_missing)
            missing = missing[:, part.stop :]
        return product

    def make_room(self, n_bytes: int) -> None:
        """Drop the latest rows until `n_bytes` of the budget are free, or no row is left."""
        while self._slabs and self._bytes_left < n_bytes:
            slab = self._slabs.pop()
            self._bytes_left += slab.rows.nbytes
            put_columns(self.similarity.backend.xp, self._lacking, slab.features, True)

    def block(self, features: Array) -> Array:
        """Return Q among features[f]. A large block is copied from kept rows where it can be."""
        backend = self.similarity.backend
        xp = backend.xp
        n_folds, size = features.shape
        if size <= _LARGEST_RECOMPUTED:
            return self.similarity.block(features)
        lacking = backend.marked_first(take_columns(xp, self._lacking, features)[:, 0])
        n_lacking = lacking.shape[1]
        if n_lacking == size or 8 * n_folds * (size**2 + n_lacking**2) > self._bytes_left:
            return self.similarity.block(features)

        block = xp.empty((n_folds, size, size))
        for fold in range(n_folds):
            self._copy_kept_rows(fold, features[fold], block[fold])
        if n_lacking:
            among_lacking = self.similarity.block(take_columns(xp, features, lacking))
            for fold in range(n_folds):
                self._fill_other_rows(lacking[fold], among_lacking[fold], block[fold])
        return block

    def _rows_at_once(self) -> int:
        """Return how many rows to compute together, which is cheaper than a few at a time.

        They take at most half of the free budget, so the latest slabs are the smallest, and
        `make_room` drops little more than it must.
        """
        n_bytes = max(self._bytes_left // 2, self.similarity.backend.TILE_BYTES)
        row_bytes = 4 * self.similarity.varies.size  # one float32 row for each fold
        return min(max(n_bytes // row_bytes, _LEAST_ROWS_AT_ONCE), MOST_WEIGHTED_ROWS)

    def _add_new_rows(
        self, product: Array, weights: Array, features: Array, is_missing: Array
    ) -> None:
        """Compute the rows of `features`, add the missing ones, and keep them if there is room."""
        backend = self.similarity.backend
        xp = backend.xp
        is_wanted = take_columns(xp, is_missing, features)
        slab = _Slab(xp.where(is_wanted, features, -1), self.similarity.rows(features))
        backend.add_weighted_rows(product, weights, slab.features, slab.rows)
        if slab.rows.nbytes <= self._bytes_left:
            self._bytes_left -= slab.rows.nbytes
            self._slabs.append(slab)
            put_columns(xp, self._lacking, slab.features, False)

    def _copy_kept_rows(self, fold: int, features: Array, block: Array) -> None:
        """Fill those rows of one fold's `block` among `features` that some slab holds."""
        backend = self.similarity.backend
        xp = backend.xp
        place_of = xp.full(self._lacking.shape[2], -1)
        place_of[features] = xp.arange(len(features))
        for slab in self._slabs:
            for band in chunks(slab.rows.shape[1], 16 * len(features), backend.TILE_BYTES):
                places = place_of[slab.features[fold, band]]
                used = xp.flatnonzero(places >= 0)
                block[places[used]] = slab.rows[fold, band].take(features, axis=1)[used]

    def _fill_other_rows(self, places: Array, among_them: Array, block: Array) -> None:
        """Fill the rows `places` of a symmetric `block`, from its other rows and `among_them`."""
        for band in chunks(len(places), 16 * len(block), self.similarity.backend.TILE_BYTES):
            columns = block.take(places[band], axis=1)
            columns[places] = among_them[:, band]
            block[places[band]] = columns.T
