"""The user's choice of similarity, and what it costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpufs.backends.interface import Backend
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.options import one_of
from gpufs.inputs.target import Target
from gpufs.similarity import planes
from gpufs.similarity.binning import Binning
from gpufs.similarity.correlation import Correlation
from gpufs.similarity.information import Information
from gpufs.similarity.interface import Similarity


@dataclass(frozen=True)
class Measure:
    name: str
    binning: Binning

    def __post_init__(self) -> None:
        one_of("measure", self.name, ("mutual_info", "correlation"))

    def fit(
        self,
        backend: Backend,
        matrix: Matrix,
        target: Target,
        trains: Sequence[np.ndarray],
        budget: int,
    ) -> Similarity:
        if self.name == "correlation":
            return Correlation(backend, matrix, target, trains, budget)
        return Information(backend, matrix, target, trains, self.binning)

    def bytes_per_fold(self, matrix: Matrix) -> int:
        if self.name == "correlation":
            return 8 * matrix.n_samples * matrix.n_features
        return matrix.n_features * planes.bytes_per_feature(matrix.n_samples, self.binning.n_kept)
