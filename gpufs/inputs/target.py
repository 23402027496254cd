"""y, as class numbers or as measurements. It is matched to X by position."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from gpufs.alerts import warn
from gpufs.backends.host import to_host
from gpufs.inputs.options import one_of

_MANY_CLASSES = 20
_FEW_ROWS_PER_CLASS = 5


@dataclass(frozen=True)
class Target:
    values: np.ndarray  # (samples,): indices into `classes`, or float64 measurements
    classes: np.ndarray | None  # None for a continuous target

    @property
    def names(self) -> np.ndarray:
        """The classes as scikit-learn's classifiers take them: fractions become text."""
        assert self.classes is not None
        is_fractional = self.classes.dtype.kind == "f" and (self.classes % 1).any()
        return self.classes.astype(str) if is_fractional else self.classes

    @property
    def labels(self) -> np.ndarray:
        """y in the user's own values, for their scorers and estimators."""
        return self.values if self.classes is None else self.names[self.values]

    def check_varies(self, rows: np.ndarray | slice = slice(None), where: str = "") -> None:
        values = self.values[rows]
        if (values == values[0]).all():
            what = "value" if self.classes is None else "class"
            only = values[0] if self.classes is None else self.classes[values[0]]
            raise ValueError(
                f"y has only one {what} ({only}){where}, in {len(values)} sample(s). "
                "Features can be ranked only against a target that varies."
            )


def check_target(y: Any, n_samples: int, kind: str) -> Target:
    """Validate y. `kind` is the user's `target` option."""
    one_of("target", kind, ("auto", "classes", "continuous"))
    labels = _as_vector(y, n_samples)
    numbers = _as_numbers(labels)
    _refuse_missing(labels, numbers)

    if kind == "continuous" or (kind == "auto" and _is_fractional(y, numbers)):
        if numbers is None:
            raise ValueError(f"target='continuous' needs numbers, but y has dtype {labels.dtype}.")
        target = Target(numbers, None)
    else:
        classes, codes = _factorize(labels)
        if kind == "auto" and len(classes) > max(_MANY_CLASSES, n_samples / _FEW_ROWS_PER_CLASS):
            raise ValueError(
                f"y has {len(classes)} distinct values in {n_samples} rows, too few rows for each "
                "to tell classes from measurements. Pass target='continuous' for measurements, or "
                "target='classes' if every value is a class."
            )
        target = Target(codes, classes)
    target.check_varies()
    return target


def check_classes(y: Any, n_samples: int) -> Target:
    """Validate y for a classifier."""
    labels = _as_vector(y, n_samples)
    numbers = _as_numbers(labels)
    _refuse_missing(labels, numbers)
    if _is_fractional(y, numbers):
        raise ValueError(
            "Unknown label type: continuous. y has fractional numbers, but a classifier needs "
            "classes. Cut y into classes, or select with QPFS or QPFSCV, which take measurements."
        )
    classes, codes = _factorize(labels)
    target = Target(codes, classes)
    target.check_varies()
    return target


def _is_fractional(y: Any, numbers: np.ndarray | None) -> bool:
    is_categorical = str(getattr(y, "dtype", "")) == "category"
    return numbers is not None and not is_categorical and bool((numbers % 1).any())


def _as_vector(y: Any, n_samples: int) -> np.ndarray:
    if y is None:
        raise ValueError("Feature selection requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise ValueError("y must be dense, with one label for each row of X; got a sparse matrix.")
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
    for row in np.flatnonzero(bad)[:1]:
        what = "infinity" if numbers is not None and np.isinf(numbers[row]) else "NaN or no label"
        raise ValueError(f"y has {what} in row {row}. Drop that row, or give it a label.")


def _factorize(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    try:
        if labels.dtype == object and all(isinstance(label, Real) for label in labels):
            labels = np.array(labels.tolist())  # scikit-learn refuses numbers held as objects
        return np.unique(labels, return_inverse=True)
    except TypeError:  # labels that cannot be ordered are numbered as they appear
        numbering: dict[Any, int] = {}
        codes = np.array([numbering.setdefault(label, len(numbering)) for label in labels])
        return np.fromiter(numbering, dtype=object), codes
