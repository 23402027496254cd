"""Synthetic expression data."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_random_state

from gpufs.inputs.options import whole

_CLASS_SPREAD = 1.0  # of an informative gene's class means, in units of its noise
_ECHO_NOISE = 0.5
_N_MODULES = 40
_MODULE_STRENGTH = 0.4


def make_microarray(
    n_samples: int = 190,
    n_features: int = 16_063,
    *,
    n_classes: int = 14,
    n_informative: int | None = None,
    n_redundant: int | None = None,
    random_state: Any = 0,
    return_truth: bool = False,
) -> tuple[Any, ...]:
    """Make synthetic log expression values, by default in the shape of the GCM study.

    An informative gene has its own mean in each class. A redundant gene is an informative one plus
    noise. The others are independent of the class, and weakly co-expressed in modules. Every gene
    has its own baseline and scale, and the columns are shuffled.

    Parameters
    ----------
    n_informative, n_redundant : int or None
        None is 1% and 2% of the features, with at least one informative.
    return_truth : bool
        Also return a Bunch of column indices: `informative`, `redundant`, and `source`, the
        informative column that each redundant one echoes.

    Returns
    -------
    X : float64 array of shape (n_samples, n_features)
    y : array of shape (n_samples,), with classes from 0, as equal in size as possible
    """
    whole("n_samples", n_samples, whole("n_classes", n_classes, 2))
    whole("n_features", n_features)
    if n_informative is None:
        n_informative = max(1, n_features // 100)
    n_left = n_features - whole("n_informative", n_informative, 1, n_features)
    if n_redundant is None:
        n_redundant = min(n_features // 50, n_left)
    whole("n_redundant", n_redundant, 0, n_left)

    rng = check_random_state(random_state)
    y = rng.permutation(np.arange(n_samples) % n_classes)
    columns = rng.permutation(n_features)
    informative = np.sort(columns[:n_informative])
    redundant = np.sort(columns[n_informative : n_informative + n_redundant])
    source = rng.choice(informative, n_redundant)

    X = rng.standard_normal((n_samples, n_features))
    module = rng.randint(_N_MODULES, size=n_features)
    for sample in X:  # row by row, to need no second array of X's size
        sample += _MODULE_STRENGTH * rng.standard_normal(_N_MODULES)[module]
    X[:, informative] += _CLASS_SPREAD * rng.standard_normal((n_classes, n_informative))[y]
    X[:, redundant] = X[:, source] + _ECHO_NOISE * X[:, redundant]
    X *= rng.uniform(0.3, 1.5, n_features)
    X += rng.uniform(4, 12, n_features)
    if return_truth:
        return X, y, Bunch(informative=informative, redundant=redundant, source=source)
    return X, y
