"""Ranking features by the order in which they enter the path."""

import numpy as np

from gpufs.l1svm.programs import Programs
from gpufs.l1svm.solution import Solution

_DIGITS = 8  # that count in a weight or a correlation, so that rounding cannot break a tie


def rank(
    programs: Programs, solution: Solution, Cs: np.ndarray, standardize: bool, depth: int | None
) -> np.ndarray:
    """Return the first `depth` features of each fold, best first: (folds, depth).

    Features go by the least C at which any class uses them, and then by |w| there. Those that never
    enter follow by their dual correlation at the greatest C; then copies; then constants.
    """
    design, backend = programs.design, programs.design.backend
    n_folds, n_features = design.varies.shape
    last_dual = backend.to_device(solution.dual[:, Cs.argmax(), None]) * programs.signs[:, None]
    pull = backend.to_host(programs.price(last_dual)[1]) * programs.gain[:, None]
    score = pull.reshape(n_folds, -1, n_features).max(axis=1)

    group, problem, feature = solution.coef.coords
    at = backend.to_host(programs.folds)[group], feature
    place = np.searchsorted(np.sort(Cs), Cs)[problem]
    tier = len(Cs) + (design.copy_of >= 0) + 2 * ~design.varies
    score[tier > len(Cs)] = 0
    np.minimum.at(tier, at, place)
    size = np.abs(solution.coef.data) * (design.scale[at] if standardize else design.gain[at[0]])
    score[at] = 0
    np.maximum.at(score, at, size * (place == tier[at]))
    return np.lexsort((-score.round(_DIGITS), tier))[:, :depth].astype(np.int32)
