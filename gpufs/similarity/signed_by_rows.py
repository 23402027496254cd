"""Temporary."""

from functools import cached_property

from gpufs._utils.arrays import take_columns
from gpufs.backends.interface import Array
from gpufs.similarity.signed import SignedCorrelation
from gpufs.similarity.streamed_columns import StreamedUnitColumns


class SignedCorrelationByRows(SignedCorrelation):
    """Signed correlation of a matrix that is stored by rows, where taking a column costs a pass.

    Q comes from correlations between columns, which each block of rows adds to. So no column is
    ever held, and a row of Q that is known already needs no pass.
    """

    _columns: StreamedUnitColumns

    def block(self, features: Array) -> Array:
        return self._as_entries(self._columns.correlations_among(features), features, features)

    def times(self, features: Array, weights: Array, columns: Array | None = None) -> Array:
        return weights @ self._entries(features, columns)

    def _entries(self, rows: Array, columns: Array | None) -> Array:
        return self._as_entries(self._columns.correlations(rows, columns), rows, columns)

    @cached_property
    def _explained(self) -> Array:
        return self._columns.products(self._basis)

    def _as_entries(self, correlations: Array, rows: Array, columns: Array | None) -> Array:
        xp = self.backend.xp
        if self._basis is not None:
            explained = self._explained
            of_columns = explained if columns is None else take_columns(xp, explained, columns)
            correlations -= take_columns(xp, explained, rows).mT @ of_columns
        correlations *= self._directions_of(rows).mT @ self._directions_of(columns)
        return correlations
