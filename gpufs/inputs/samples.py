"""All that is known of each sample, apart from its features."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gpufs._utils.errors import Option
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.containers import row_names
from gpufs.inputs.covariates import check_confounders, warn_of_spellings
from gpufs.inputs.target import Target

# What `fit` asks for under scikit-learn's metadata routing, as its own group splitters do.
GROUPS_ROUTED = {"groups": True}
CONFOUNDERS_ROUTED = {"confounders": True}


@dataclass(frozen=True)
class Samples:
    """The target, groups, weights and confounders, each with an entry for every row of X."""

    target: Target
    groups: np.ndarray | None = None  # samples that share a value stay on one side of a split
    weights: np.ndarray | None = None  # a sample counts as that many repeats of it
    confounders: np.ndarray | None = None  # (samples, columns) float64

    def __len__(self) -> int:
        return len(self.target.values)

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            target=self.target.take(rows),
            groups=None if self.groups is None else self.groups[rows],
            weights=None if self.weights is None else self.weights[rows],
            confounders=None if self.confounders is None else self.confounders[rows],
        )

    @property
    def units(self) -> np.ndarray:
        """Each sample's group, numbered from 0. Without groups, each sample is its own."""
        return np.arange(len(self)) if self.groups is None else pd.factorize(self.groups)[0]

    def fit_arguments(self) -> dict[str, Any]:
        """Return what is known beside y, by the keywords of `fit`."""
        known = {
            "groups": self.groups,
            "sample_weight": self.weights,
            "confounders": self.confounders,
        }
        return {keyword: value for keyword, value in known.items() if value is not None}

    def check_weighted_target(self, where: str = "") -> None:
        """Raise unless the samples that have weight differ in their target."""
        if self.weights is None:
            return
        if not self.weights.any():
            raise ValueError(f"Every sample_weight is zero{where}. At least one must be non-zero.")
        self.target.take(np.flatnonzero(self.weights)).check_varies(f" with weight{where}")


def check_samples(
    target: Target, *, groups: Any = None, weights: Any = None, confounders: Any = None
) -> Samples:
    """Validate what the user knows of the samples beside their target."""
    n_samples = len(target.values)
    samples = Samples(
        target,
        groups=_check_groups(groups, n_samples),
        weights=_check_weights(weights, n_samples),
        confounders=None if confounders is None else check_confounders(confounders, n_samples),
    )
    samples.check_weighted_target()
    return samples


def _check_weights(weights: Any, n_samples: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(to_host(weights))
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,) or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"sample_weight must have a number for each of {n_samples} rows; got shape "
            f"{weights.shape} and dtype {weights.dtype}."
        )
    is_allowed = np.isfinite(weights) & (weights >= 0)
    if not is_allowed.all():
        row = is_allowed.argmin()
        raise ValueError(
            f"sample_weight is {weights[row]} in row {row}, but must be finite and not negative."
        )
    return weights.astype(np.float64)


def warn_if_reordered(X: Any, **arguments: Any) -> None:
    """Warn of each argument, such as y, whose index has the rows of X in another order."""
    of_X = row_names(X)
    for name, argument in arguments.items():
        its_own = row_names(argument)
        if of_X is not None and its_own is not None and _is_reordered(of_X, its_own):
            warn(
                f"{name} has rows of X in another order, by its index, but is matched to X by "
                f"position. To match it by index, pass {name}.loc[...] with the index of X."
            )


def _is_reordered(of_X: pd.Index, other: pd.Index) -> bool:
    of_X = of_X.to_flat_index()
    other = other.to_flat_index()
    if len(of_X) != len(other) or of_X.equals(other):
        return False
    is_in_X = other.isin(of_X)
    if of_X.dtype.kind in "iuf":  # numbers that only overlap were probably counted afresh
        return bool(is_in_X.all() and of_X.isin(other).all())
    is_moved = of_X.astype(str) != other.astype(str)
    return bool((is_in_X & is_moved).any())


def _check_groups(groups: Any, n_samples: int) -> np.ndarray | None:
    if groups is None:
        return None
    groups = np.asarray(to_host(groups))
    if groups.shape != (n_samples,):
        raise ValueError(
            f"groups must have an entry for each of {n_samples} rows; got shape {groups.shape}."
        )
    is_missing = pd.isna(groups)
    if is_missing.any():
        raise ValueError(
            f"groups has no value in row {is_missing.argmax()}. Give that row a group of its own."
        )
    if warn_of_spellings(groups, "values of ", Option("groups"), kinds="groups"):
        return pd.factorize(groups, sort=True)[0]  # or the search in each fold would warn again
    return groups
