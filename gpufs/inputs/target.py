"""The kinds of target: classes, a measurement, and survival."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from gpufs._utils.options import check_positive

_MOST_CLASSES_SHOWN = 30


@dataclass(frozen=True)
class Target(ABC):
    """What the features are selected for. Each kind of target is a subclass."""

    kind: ClassVar[str]  # as the option `target` spells it
    values: np.ndarray  # (samples,)

    @property
    @abstractmethod
    def labels(self) -> np.ndarray:
        """y in the user's own values, for their scorers and estimators."""

    @property
    @abstractmethod
    def strata(self) -> np.ndarray | None:
        """Each sample's stratum, numbered from 0, or None if folds are not stratified."""

    @abstractmethod
    def _describe(self, value: Any) -> str:
        """Name one of `values`, for a message."""

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows])

    def check_varies(self, where: str = "") -> None:
        if (self.values == self.values[0]).all():
            raise ValueError(
                f"y has only one {self._describe(self.values[0])}{where}, in {len(self.values)} "
                "sample(s). Features can be ranked only against a target that varies."
            )


@dataclass(frozen=True)
class Classes(Target):
    """A class for each sample. `values` are indices into `classes`."""

    kind = "classes"
    classes: np.ndarray

    @property
    def names(self) -> np.ndarray:
        """The classes as scikit-learn's classifiers take them: fractions become text."""
        is_fractional = self.classes.dtype.kind == "f" and (self.classes % 1).any()
        return self.classes.astype(str) if is_fractional else self.classes

    @property
    def labels(self) -> np.ndarray:
        return self.names[self.values]

    @property
    def strata(self) -> np.ndarray:
        return self.values

    @property
    def sizes(self) -> np.ndarray:
        """The number of samples in each class."""
        return np.bincount(self.values, minlength=len(self.classes))

    def weights_by_class(self, class_weight: Mapping[Any, Any]) -> np.ndarray:
        """Return each class's weight from the user's dict. A class that it lacks weighs 1."""
        labels = self.classes.tolist()
        for label in class_weight:
            if label not in labels:
                raise ValueError(f"class_weight has {label!r}, but the classes of y are {labels}.")
        weights = [check_positive("class_weight", class_weight.get(label, 1.0)) for label in labels]
        return np.array(weights, np.float64)

    def row_weights(self, class_weight: np.ndarray | str | None) -> np.ndarray:
        """Weigh each sample by its class: "balanced", an entry for each class, or None."""
        if class_weight is None:
            return np.ones(len(self.values))
        if isinstance(class_weight, str):
            return 1 / self.sizes[self.values]
        return class_weight[self.values]

    def as_labelled(self) -> "Classes":
        """Return the target that `labels` would give, which lacks any class that has no samples."""
        present, numbers = np.unique(self.values, return_inverse=True)
        return Classes(values=numbers, classes=self.names[present])

    def _describe(self, value: Any) -> str:
        return f"class ({self.classes[value]})"


@dataclass(frozen=True)
class Quantitative(Target):
    """A target that selection sees as one number for each sample."""

    @property
    @abstractmethod
    def measurement(self) -> np.ndarray:
        """Those numbers. They may depend on all the samples, so take a fold's rows first."""


@dataclass(frozen=True)
class Continuous(Quantitative):
    """A measurement for each sample. `values` are float64."""

    kind = "continuous"

    @property
    def labels(self) -> np.ndarray:
        return self.values

    @property
    def strata(self) -> None:
        return None

    @property
    def measurement(self) -> np.ndarray:
        return self.values

    def _describe(self, value: Any) -> str:
        return f"value ({value})"


@dataclass(frozen=True)
class Survival(Quantitative):
    """A time for each sample, at which its event happened or it was censored: float64 `values`."""

    kind = "survival"
    events: np.ndarray  # (samples,) bool

    @property
    def labels(self) -> np.ndarray:
        """The structured array that scikit-survival takes."""
        y = np.empty(len(self.values), [("event", bool), ("time", np.float64)])
        y["event"] = self.events
        y["time"] = self.values
        return y

    @property
    def strata(self) -> np.ndarray:
        """1 for an event. A lone event or censored time cannot be shared out, so then all are 0."""
        can_be_shared = 1 < self.events.sum() < len(self.events) - 1
        return (self.events & can_be_shared).astype(np.intp)

    @property
    def measurement(self) -> np.ndarray:
        """The martingale residuals: the event, minus the Nelson-Aalen hazard up to its time."""
        _, place, counts = np.unique(self.values, return_inverse=True, return_counts=True)
        at_risk = np.cumsum(counts[::-1])[::-1]
        hazard = np.cumsum(np.bincount(place, self.events) / at_risk)
        return self.events - hazard[place]

    @property
    def sequence(self) -> np.ndarray:
        """Numbers that ascend with time: even for an event, and the next odd one for censoring.

        Two samples are *comparable* if the one with the lower number had an event.
        """
        return 2 * np.unique(self.values, return_inverse=True)[1] + ~self.events

    @property
    def has_comparable_pair(self) -> bool:
        sequence = self.sequence
        return bool((sequence[self.events] < sequence.max(initial=0)).any())

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values[rows], events=self.events[rows])

    def check_varies(self, where: str = "") -> None:
        if not self.events.any():
            raise ValueError(
                f"y has no events{where}: all {len(self.values)} sample(s) are censored. Check "
                "that the event is true where it happened."
            )
        if not self.has_comparable_pair:
            raise ValueError(
                f"No sample outlasts an event{where}, so the survival times cannot be compared."
            )

    def _describe(self, value: Any) -> str:
        return f"time ({value})"


def describe_target(target: Target) -> str:
    if isinstance(target, Survival):
        return (
            f"The target is survival: {target.events.sum():,} events and "
            f"{(~target.events).sum():,} censored, at times up to {target.values.max():g}."
        )
    if not isinstance(target, Classes):
        return f"The target is continuous, from {target.values.min():g} to {target.values.max():g}."
    counted = [f"{name} ({n})" for name, n in zip(target.classes, target.sizes, strict=True)]
    if len(counted) > _MOST_CLASSES_SHOWN:
        counted[_MOST_CLASSES_SHOWN:] = ["..."]
    return f"{len(target.classes)} classes: {', '.join(counted)}."
