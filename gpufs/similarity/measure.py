"""The user's choice of similarity, and what it costs."""

from collections.abc import Iterator
from dataclasses import dataclass

from gpufs import backends
from gpufs.folds import Resampling, chunks
from gpufs.inputs.options import one_of
from gpufs.similarity import planes
from gpufs.similarity.binning import Binning
from gpufs.similarity.correlation import Correlation
from gpufs.similarity.information import Information, may_hold_whole
from gpufs.similarity.interface import Similarity


@dataclass(frozen=True)
class Measure:
    name: str
    binning: Binning

    def __post_init__(self) -> None:
        one_of("measure", self.name, ("mutual_info", "correlation"))

    def fit_folds(
        self, data: Resampling, folds: range, extra_bytes: int, budget: int
    ) -> Iterator[tuple[range, Similarity]]:
        """Fit runs of folds within budget, leaving the caller `extra_bytes` for each feature."""
        backend, matrix = backends.current(), data.matrix
        per_fold = matrix.n_features * (self._bytes_per_feature(*matrix.values.shape) + extra_bytes)
        for part in chunks(len(folds), per_fold, min(budget, backend.BATCH_BYTES)):
            fitted_on = backend, matrix, data.target, data.trains(folds[part])
            similarity: Similarity = (
                Correlation(*fitted_on, budget // 2)
                if self.name == "correlation"
                else Information(*fitted_on, self.binning)
            )
            data.refuse_constant_folds(folds[part], similarity.varies)
            yield folds[part], similarity

    def _bytes_per_feature(self, n_samples: int, n_features: int) -> int:
        if self.name == "correlation":
            return 8 * n_samples
        held = 8 * n_features * may_hold_whole(n_samples, n_features)
        return held + planes.bytes_per_feature(n_samples, self.binning.n_kept)
