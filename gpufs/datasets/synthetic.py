"""Synthetic expression data."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_random_state

from gpufs._utils.options import check_integer

_CLASS_SPREAD = 1.0  # of an informative gene's class means, in units of its noise
_ECHO_NOISE = 0.5
_N_MODULES = 40
_MODULE_STRENGTH = 0.4
_SCALE_RANGE = (0.3, 1.5)
_BASELINE_RANGE = (4, 12)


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

    Examples
    --------
    >>> from gpufs.datasets import make_microarray
    >>> X, y, truth = make_microarray(30, 500, n_classes=3, return_truth=True)
    >>> X.shape, len(truth.informative), len(truth.redundant)
    ((30, 500), 5, 10)
    """
    check_integer("n_classes", n_classes, least=2)
    check_integer("n_samples", n_samples, least=n_classes)
    check_integer("n_features", n_features)
    if n_informative is None:
        n_informative = max(1, n_features // 100)
    check_integer("n_informative", n_informative, most=n_features)
    n_left = n_features - n_informative
    if n_redundant is None:
        n_redundant = min(n_features // 50, n_left)
    check_integer("n_redundant", n_redundant, least=0, most=n_left)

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
    X *= rng.uniform(*_SCALE_RANGE, n_features)
    X += rng.uniform(*_BASELINE_RANGE, n_features)
    if return_truth:
        return X, y, Bunch(informative=informative, redundant=redundant, source=source)
    return X, y
