"""A signature's linear rule, and the statistics that it stores of its training columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gpufs import backends
from gpufs._utils.arrays import Array
from gpufs._utils.names import find
from gpufs.backends.host import is_cupy, to_host
from gpufs.resampling.folds import fold_rows
from gpufs.scoring.metrics import predicted_classes


@dataclass(frozen=True, eq=False)
class Rule:
    """Decision values are weights·(x − mean)/scale + intercepts, where a missing x is the mean."""

    kind: str  # of the target
    classes: np.ndarray | None
    # Each of these has an entry for each feature. The numbers are of the training samples, after
    # any transform.
    names: tuple[str, ...]
    is_count: np.ndarray  # whether the transform applies to it
    mean: np.ndarray
    scale: np.ndarray  # the standard deviation; 1 for a constant
    least: np.ndarray
    greatest: np.ndarray
    least_deviation: np.ndarray  # within one class; for other targets, that of all the samples
    weights: np.ndarray  # (problems, features); only more than two classes make several
    intercepts: np.ndarray  # (problems,)
    transform: str | None
    n_columns: int  # of the training data
    has_names: bool  # if not, `names` are the positions of the columns
    provenance: dict[str, Any]
    # The pickles of earlier releases lack the fields below, and find their defaults here.
    has_probabilities: bool = False  # whether the decision values are log odds
    risk_cut: float = 0.0  # for survival, the median risk in training; 0 is the mean
    # The training [mean, deviation] of features that say little of the target, by name. Another mix
    # of classes does not move them, so they show when a whole cohort is shifted.
    reference: dict[str, list[float]] | None = None
    # [variant, counted allele, other allele] of the features that are genotypes, by name.
    alleles: dict[str, list[str]] | None = None
    repeated_names: tuple[str, ...] = ()  # those of `names` that were not unique in training
    merges_repeats: bool = False  # whether columns that share a name are averaged

    def recorded(self, key: str, kind: type) -> Any:
        """Return an entry of the provenance, or an empty one if it is absent or of another type."""
        entry = self.provenance.get(key)
        return entry if isinstance(entry, kind) else kind()

    def added_variables(self) -> dict[str, str]:
        """Map the features that were made of variables to those, as "grade=top" to "grade"."""
        added = list(map(str, self.recorded("added_features", list)))
        categorical = self.recorded("categories", dict)
        variables = {}
        for position, name in enumerate(added, self.n_columns - len(added)):
            owners = (each for each in categorical if name.startswith(f"{each}="))
            variables[name if self.has_names else str(position)] = next(owners, name)
        return variables

    def kept_variables(self) -> dict[str, str]:
        """Map every kept feature to its variable, whether it was added or was a column of X."""
        added = self.added_variables()
        columns = list(map(str, self.recorded("kept_features", list)))
        if self.has_names:  # a command records the names as they were typed
            for typed in map(str, self.recorded("kept", list)):
                if not find(typed, list(added.values())):
                    columns += [self.names[j] for j in find(typed, self.names)]
        return {name: name for name in columns} | added

    def take(self, features: np.ndarray) -> Self:
        """Keep some of the features, by their places."""
        return replace(
            self,
            names=tuple(self.names[j] for j in features),
            is_count=self.is_count[features],
            mean=self.mean[features],
            scale=self.scale[features],
            least=self.least[features],
            greatest=self.greatest[features],
            least_deviation=self.least_deviation[features],
            weights=self.weights[:, features],
        )

    def standardized(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), 0.0, (values - self.mean) / self.scale)

    def decisions(self, values: np.ndarray) -> np.ndarray:
        """Return (samples, problems) for the transformed `values` (samples, features)."""
        return self.standardized(values) @ self.weights.T + self.intercepts

    def predictions(self, decisions: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return decisions[:, 0]
        return self.classes[predicted_classes(decisions[None])[0]]


@dataclass(frozen=True)
class ColumnSummary:
    """Statistics of each column, without its missing values. A column of only those gets zeros."""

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
    """Return `Rule.reference`: the mean and deviation of each named column that varies."""
    if not names:
        return None
    summary = ColumnSummary.of(values)
    columns = zip(names, summary.mean.tolist(), summary.deviation.tolist(), strict=True)
    return {name: [mean, deviation] for name, mean, deviation in columns if deviation > 0} or None
