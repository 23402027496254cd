"""Repeating a cross-validation with other folds."""

from collections.abc import Sequence
from copy import copy
from numbers import Integral
from typing import Any

import numpy as np

from gpufs._utils.errors import Option, OptionError
from gpufs.inputs.samples import Samples
from gpufs.resampling.splits import Split, as_splitter


def repeated_splitters(
    cv: Any, samples: Samples, n_repeats: int, rng: np.random.RandomState
) -> list[Any]:
    """Return a splitter for each repeat. The first is `cv`, and the others shuffle anew."""
    if isinstance(cv, Integral) and int(cv) < 2:
        raise OptionError(Option("cv"), f" must be at least 2 folds; got {cv}.")
    first = as_splitter(cv, samples)
    if n_repeats > 1 and not hasattr(first, "random_state"):
        raise OptionError(
            Option("n_repeats"),
            " needs a cv that can shuffle: a number of folds, or a splitter with a random_state.",
        )
    splitters = [first]
    for _ in range(n_repeats - 1):
        splitter = copy(first)
        splitter.random_state = rng.randint(2**31 - 1)
        if hasattr(splitter, "shuffle"):
            splitter.shuffle = True
        splitters.append(splitter)
    return splitters


def fold_of_each_row(splits: Sequence[Split], n_samples: int) -> np.ndarray | None:
    """Return the fold that tests each row, or None unless every row is tested exactly once."""
    tested = np.concatenate([test for _, test in splits])
    if len(tested) != n_samples or len(np.unique(tested)) != n_samples:
        return None
    folds = np.empty(n_samples, np.intp)
    folds[tested] = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    return folds
