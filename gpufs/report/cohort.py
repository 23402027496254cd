"""The labelled samples that a command works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.samples import Samples
from gpufs.io import Dataset


@dataclass(frozen=True)
class Cohort:
    dataset: Dataset  # after any transform; its notes are all that the user was told
    samples: Samples
    kept: list[int]  # the columns that are always selected
    descriptions: np.ndarray  # (features,): text or None
    transform: str | None
    n_measured: int  # the leading columns, which any transform is for; the rest are kept variables
    has_names: bool  # if not, the reader numbered the measured features
    adjusted_for: list[str]  # the names of the confounders

    @cached_property
    def matrix(self) -> Matrix:
        return replace(check_matrix(self.dataset.X), names=self.dataset.feature_names)

    @property
    def known(self) -> dict[str, Any]:
        """The keyword arguments that hand any groups and confounders to a search."""
        return self.samples.fit_arguments()
