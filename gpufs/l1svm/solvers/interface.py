"""What the rest of gpufs knows of a solver."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpufs.backends.interface import Backend
from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solution import Solution

ROUNDING_REMEDY = "Rounding limits the proof: use standardize=True, a smaller C or a larger tol."

_TYPICAL_WIDTH = 5  # working-set features for each sample; it only sizes batches
_BYTES_PER_ENTRY = 32  # a float64 and its temporaries


@dataclass(frozen=True)
class SolverLimits:
    """The user's `tol`, `max_iter` and `finish`."""

    tol: float
    max_iter: int | None
    finish: bool


class Solver(Protocol):
    """A way to solve a batch of linear programs, with a certificate for each answer."""

    @property
    def backend(self) -> Backend:
        """The back end on which the solver runs, and so on which its programs must be."""

    @property
    def remedy(self) -> str:
        """The advice to give the user about problems that did not converge."""

    def solve(self, programs: Programs, Cs: np.ndarray, budget: int) -> Solution:
        """Solve each group for its row of `Cs` (groups, problems), in the user's units.

        One batch may take `budget` bytes.
        """


def bytes_per_group(n_samples: int, n_features: int, n_Cs: int) -> int:
    """Estimate the working memory of one fold and class."""
    width = n_samples + min(n_features, _TYPICAL_WIDTH * n_samples)
    return _BYTES_PER_ENTRY * (n_features + width * (min(n_samples, n_features) + 4 * n_Cs))
