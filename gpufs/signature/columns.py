"""The means, deviations and ranges that a signature stores of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import Array
from gpufs.backends.host import is_cupy, to_host
from gpufs.resampling.folds import fold_rows


@dataclass(frozen=True)
class ColumnSummary:
    """Missing values are left out, and a column that has no others gets zeros."""

    mean: np.ndarray
    deviation: np.ndarray  # exactly 0 for a constant
    least: np.ndarray
    greatest: np.ndarray
    is_present: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        return np.where(self.deviation > 0, self.deviation, 1.0)

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls.of_parts(values, [np.arange(len(values))])[0]

    @classmethod
    def of_parts(cls, values: Array, parts: Sequence[np.ndarray]) -> list[Self]:
        """Summarise each set of rows. Nothing overflows or vanishes, whatever the units."""
        backend = backends.current() if is_cupy(values) else backends.numpy_backend()
        found = backend.summarize(
            backend.xp.ascontiguousarray(values), fold_rows(backend, parts), 1
        )
        least = to_host(found.distinct[:, 0])
        is_present = np.isfinite(least)
        least = np.where(is_present, least, 0.0)
        greatest = np.where(is_present, to_host(found.greatest), 0.0)
        half_range = greatest / 2 - least / 2
        mean = 2 * (least / 2 + np.nan_to_num(to_host(found.mean)) * half_range)
        deviation = 2 * np.nan_to_num(to_host(found.deviation)) * half_range
        return [
            cls(*each) for each in zip(mean, deviation, least, greatest, is_present, strict=True)
        ]


def as_reference(names: Sequence[str], values: Array) -> dict[str, list[float]] | None:
    """Return `Rule.reference` for those of some columns that vary."""
    if not names:
        return None
    summary = ColumnSummary.of(values)
    columns = zip(names, summary.mean.tolist(), summary.deviation.tolist(), strict=True)
    return {name: [mean, deviation] for name, mean, deviation in columns if deviation > 0} or None
