"""y, as class numbers or as measurements. It is matched to X by position."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from gpufs._utils.errors import Option, OptionError
from gpufs._utils.options import check_choice
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host

_MANY_CLASSES = 20
_FEW_ROWS_PER_CLASS = 5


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

    def _describe(self, value: Any) -> str:
        return f"class ({self.classes[value]})"


@dataclass(frozen=True)
class Continuous(Target):
    """A measurement for each sample. `values` are float64."""

    kind = "continuous"

    @property
    def labels(self) -> np.ndarray:
        return self.values

    @property
    def strata(self) -> None:
        return None

    def _describe(self, value: Any) -> str:
        return f"value ({value})"


def check_target(y: Any, n_samples: int, kind: str) -> Target:
    """Validate y. `kind` is the user's `target` option."""
    check_choice("target", kind, ("auto", "classes", "continuous"))
    labels, numbers = _check_labels(y, n_samples)
    target: Target
    if kind == "continuous" or (kind == "auto" and _is_fractional(y, numbers)):
        if numbers is None:
            raise OptionError(
                Option("target", "continuous"), f" needs numbers, but y has dtype {labels.dtype}."
            )
        target = Continuous(numbers)
    else:
        target = _as_classes(labels)
        if kind == "auto" and _may_be_measurements(target) and not _are_repeated_words(target):
            raise OptionError(
                f"y has {len(target.classes)} distinct values in {n_samples} rows, too few rows "
                "for each to tell classes from measurements. Pass ",
                Option("target", "continuous"),
                " for measurements, or ",
                Option("target", "classes"),
                " if every value is a class.",
            )
        _refuse_lone_classes(target, may_be_continuous=numbers is not None)
    target.check_varies()
    return target


def check_classes(y: Any, n_samples: int) -> Classes:
    """Validate y for a classifier."""
    labels, numbers = _check_labels(y, n_samples)
    if _is_fractional(y, numbers):
        raise ValueError(
            "Unknown label type: continuous. y has fractional numbers, but a classifier needs "
            "classes. Cut y into classes, or select with QPFS or QPFSCV, which take measurements."
        )
    target = _as_classes(labels)
    _refuse_lone_classes(target, may_be_continuous=False)
    target.check_varies()
    return target


def guess_target(y: Any, n_samples: int) -> Target:
    """Validate y for a selector that reads it in its own way, so that its kind only sets folds."""
    labels, numbers = _check_labels(y, n_samples)
    classes = _as_classes(labels)
    classes.check_varies()
    looks_measured = _may_be_measurements(classes) or _has_only_lone_classes(classes)
    if numbers is not None and (looks_measured or _is_fractional(y, numbers)):
        return Continuous(numbers)
    _refuse_lone_classes(classes, may_be_continuous=False)
    return classes


def _check_labels(y: Any, n_samples: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Return y as a vector, and also as float64 if it holds numbers."""
    labels = _as_vector(y, n_samples)
    numbers = _as_numbers(labels)
    _refuse_missing(labels, numbers)
    return labels, numbers


def _are_repeated_words(target: Classes) -> bool:
    """Tell whether the labels can only be classes: they are not numbers as text, and not ids."""
    is_repeated = target.sizes[target.values] > 1
    return is_repeated.mean() > 0.5 and not all(map(_reads_as_number, target.classes))


def _reads_as_number(label: Any) -> bool:
    try:
        float(label)
    except (TypeError, ValueError):
        return False
    return True


def _may_be_measurements(target: Classes) -> bool:
    return len(target.classes) > max(_MANY_CLASSES, len(target.values) / _FEW_ROWS_PER_CLASS)


def _has_only_lone_classes(target: Classes) -> bool:
    """Tell whether no two rows share a class. Two rows are excused, as the least that can vary."""
    return len(target.classes) == len(target.values) > 2


def _refuse_lone_classes(target: Classes, may_be_continuous: bool) -> None:
    if not _has_only_lone_classes(target):
        return
    message = (
        f"y has a different label in each of its {len(target.values)} rows, so no feature can "
        "show what a class has in common. Check that y holds labels and not sample ids"
    )
    if may_be_continuous:
        raise OptionError(message, ", or pass ", Option("target", "continuous"), " for numbers.")
    raise ValueError(f"{message}.")


def _is_fractional(y: Any, numbers: np.ndarray | None) -> bool:
    is_categorical = str(getattr(y, "dtype", "")) == "category"
    return numbers is not None and not is_categorical and bool((numbers % 1).any())


def _as_vector(y: Any, n_samples: int) -> np.ndarray:
    if y is None:
        raise ValueError("Feature selection requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise ValueError("y must be dense, with one label for each row of X; got a sparse matrix.")
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        raise ValueError(
            f"y is a structured array, with the fields {', '.join(fields)}. Survival targets are "
            "not supported: pass one class or one measurement for each row."
        )
    if np.ma.is_masked(y):
        y = np.where(y.mask, None, y.data)
    labels = np.asarray(to_host(y))
    if isinstance(y, list | tuple) and labels.dtype.kind in "US" and labels.ndim == 1:
        labels = np.array(y, dtype=object)  # NumPy would turn NaN and 1 into "nan" and "1"
    if labels.ndim == 2 and labels.shape[1] == 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
        )
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array, one label a row; got shape {labels.shape}.")
    if len(labels) != n_samples:
        raise ValueError(
            f"X and y have inconsistent lengths: X has {n_samples} rows and y has {len(labels)}. "
            "X must have one row for each sample; transpose it if its rows are features."
        )
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold labels or real numbers.")
    return labels


def _as_numbers(labels: np.ndarray) -> np.ndarray | None:
    all_real = labels.dtype == object and all(isinstance(label, Real) for label in labels)
    return labels.astype(np.float64) if labels.dtype.kind in "biuf" or all_real else None


def _refuse_missing(labels: np.ndarray, numbers: np.ndarray | None) -> None:
    if numbers is not None:
        bad = ~np.isfinite(numbers)
    elif labels.dtype == object:
        bad = np.array([x is None or str(x) == "<NA>" or x != x for x in labels])
    else:
        bad = labels != labels  # NaT
    if bad.any():
        row = bad.argmax()
        what = "infinity" if numbers is not None and np.isinf(numbers[row]) else "NaN or no label"
        raise ValueError(f"y has {what} in row {row}. Drop that row, or give it a label.")


def _as_classes(labels: np.ndarray) -> Classes:
    try:
        if labels.dtype == object and all(isinstance(label, Real) for label in labels):
            labels = np.array(labels.tolist())  # scikit-learn refuses numbers held as objects
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:  # labels that cannot be ordered are numbered as they appear
        numbering: dict[Any, int] = {}
        codes = np.array([numbering.setdefault(label, len(numbering)) for label in labels])
        classes = np.fromiter(numbering, dtype=object)
    return Classes(values=codes, classes=classes)
