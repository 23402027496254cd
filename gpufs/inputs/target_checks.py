"""From the user's y, or a table's column of events, to a target of the right kind.

y is matched to X by position. Inside gpufs, a `Target` is handed on in place of y, and is not
validated again.
"""

import re
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from gpufs._utils.errors import Option, OptionError, OptionWarning
from gpufs._utils.names import listing
from gpufs._utils.options import check_choice
from gpufs._utils.warnings import warn
from gpufs.backends.host import to_host
from gpufs.inputs.covariates import as_text, letters_of, warn_of_spellings
from gpufs.inputs.target import Classes, Continuous, Survival, Target

_MANY_CLASSES = 20
_FEW_ROWS_PER_CLASS = 5

# Words for an event. What yes and no mean depends on the column's name, such as `censored`.
_YES = {"1", "true", "t", "yes", "y"}
_NO = {"0", "false", "f", "no", "n"}
# These are clear in any column. They are written as `letters_of` leaves them.
_HAPPENED = {
    *("event", "dead", "died", "death", "deceased", "expired", "deadwithtumor"),
    *("relapse", "relapsed", "recurred", "recurrence", "progressed", "progression"),
    "recurred/progressed",
}
_CENSORED = {
    *("censored", "alive", "living", "survived", "aliveordeadtumorfree"),
    *("diseasefree", "eventfree", "progressionfree", "recurrencefree", "relapsefree"),
    *("noevent", "noprogression", "norecurrence", "norelapse", "notrecurred"),
}
_MEANINGS = dict.fromkeys(_YES | _HAPPENED, True) | dict.fromkeys(_NO | _CENSORED, False)

# CNSR is the name in CDISC's data sets. A disease_free_status is usually 1 for a relapse.
_NAME_OF_NO_EVENT = re.compile(
    r"(?<!un)censor|(?<![a-z])(cens|cnsr)(?![a-z])|alive|living|survived|survivor"
    r"|free(?![ _.-]*(status|surv|interval|event))"
    r"|^no[ _.-]?(event|progression|recurrence|relapse)"
)


def check_target(y: Any, n_samples: int, kind: str) -> Target:
    """Validate y. `kind` is the user's `target` option."""
    check_choice("target", kind, ("auto", "classes", "continuous", "survival"))
    if isinstance(y, Target):
        if kind == y.kind or (kind == "auto" and not _holds_whole_measurements(y)):
            return y.as_labelled() if isinstance(y, Classes) else y
        y = y.labels
    if is_structured(y) and kind not in ("auto", "survival"):
        raise OptionError("y holds survival times, so ", Option("target", kind), " cannot apply.")
    if is_structured(y) or kind == "survival":
        return _check_varied_survival(y, n_samples)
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
    if isinstance(y, Classes):
        return y.as_labelled()
    if isinstance(y, Target):
        y = y.labels
    if is_structured(y):
        raise ValueError(
            "y is a structured array, as a survival target is, but a classifier such as the L1 "
            "discriminant needs classes. Select with QPFS, MRMR, JMI or CMIM, which take survival."
        )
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
    """Validate y for another library's selector, guessing its kind, which decides the folds."""
    if isinstance(y, Target):
        return y
    if is_structured(y):
        return _check_varied_survival(y, n_samples)
    labels, numbers = _check_labels(y, n_samples)
    classes = _as_classes(labels)
    classes.check_varies()
    looks_measured = _may_be_measurements(classes) or _has_only_lone_classes(classes)
    if numbers is not None and (looks_measured or _is_fractional(y, numbers)):
        return Continuous(numbers)
    _refuse_lone_classes(classes, may_be_continuous=False)
    return classes


def _holds_whole_measurements(target: Target) -> bool:
    """Tell whether a model regresses on numbers that a selector would take for classes."""
    return isinstance(target, Continuous) and not (target.values % 1).any()


def is_structured(y: Any) -> bool:
    return bool(getattr(getattr(y, "dtype", None), "names", None))


def check_survival(y: Any, n_samples: int) -> Survival:
    fields: Any = y.dtype.names if is_structured(y) else ()
    if len(fields) != 2 or y.dtype[0].kind != "b" or y.dtype[1].kind not in "iuf":
        raise ValueError(
            "A survival target must be a structured array of two fields: whether the event "
            "happened, as booleans, and then the time, as numbers. For example, "
            "np.rec.fromarrays([event == 1, time], names='event,time'). "
            f"y has {f'the fields {y.dtype.descr}' if fields else 'no fields'}."
        )
    events = as_vector(y[fields[0]], n_samples)
    times = as_vector(y[fields[1]], n_samples).astype(np.float64)
    is_allowed = np.isfinite(times) & (times >= 0)
    if not is_allowed.all():
        row = is_allowed.argmin()
        what = "negative" if times[row] < 0 else "missing" if np.isnan(times[row]) else "infinite"
        raise ValueError(
            f"The survival time in row {row} is {what} ({times[row]:g}). Correct it, or drop that "
            "row."
        )
    if events.dtype != bool:  # it was masked
        raise ValueError("An event is missing from y. Say whether it happened, or drop that row.")
    if names_no_event(fields[0]):
        warn(
            f"By its name, the field {fields[0]!r} of y may be true where the sample is censored, "
            "but it is read as true where the event happened. If so, negate it. Then rename it, as "
            "to 'event'."
        )
    return Survival(values=times, events=np.array(events))


def _check_varied_survival(y: Any, n_samples: int) -> Survival:
    target = check_survival(y, n_samples)
    target.check_varies()
    return target


def _check_labels(y: Any, n_samples: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Return y as a vector, and also as float64 if it holds numbers."""
    labels = as_vector(y, n_samples)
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


def as_vector(y: Any, n_samples: int) -> np.ndarray:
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
        message = f"y should be a 1d array, one label a row; got shape {labels.shape}."
        if labels.shape[1:] == (2,):
            message += " For survival, pass a structured array of a boolean event and a time."
        raise ValueError(message)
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
    warn_of_spellings(classes, "labels", kinds="classes")
    return Classes(values=codes, classes=classes)


def names_no_event(name: str) -> bool:
    """Tell whether a flag of this name, such as `censored`, is true where nothing happened."""
    return _NAME_OF_NO_EVENT.search(name.casefold()) is not None


def parse_events(values: np.ndarray, name: str) -> np.ndarray:
    """Return whether each event happened, from 1 and 0 or words such as dead and alive."""
    subject = (f"{name!r} (", Option("event"), ")")
    words = _deciding_words(set(values), subject)
    different = set(words.values())
    if not different <= _MEANINGS.keys():
        hint: list[str | Option] = [" Name any word for a missing value with ", Option("na"), "."]
        if different == {"1", "2"}:
            hint = [" R's coding of 1 and 2 needs 1 taken off."]
        raise OptionError(
            *subject,
            " must be 1 where the event happened and 0 where the sample is censored, or words such "
            f"as yes and no, or dead and alive. It has {listing(sorted(map(as_text, words)))}.",
            *hint,
        )
    if names_no_event(name) and different <= _YES | _NO:
        raise OptionError(
            "By its name, ",
            *subject,
            " may be 1 where the sample is censored, but ",
            Option("event"),
            " needs 1 where the event happened. If so, swap its 0 and 1. Then rename it, as to "
            "'event', or write its values as 'event' and 'censored'.",
        )
    return np.array([_MEANINGS[words[value]] for value in values], bool)


def _deciding_words(values: set[Any], subject: tuple[str | Option, ...]) -> dict[Any, str]:
    """Return the word that decides each value. In cBioPortal's `1:DECEASED`, it is the second.

    The number stands in for a word that is not known, unless another word contradicts its number.
    """
    words, codes = {}, {}
    for value in values:
        code, _, word = letters_of(as_text(value)).partition(":")
        words[value] = re.sub(r"(?<=[a-z])[_-]", "", word or code)
        if word and code in _MEANINGS:
            codes[value] = code
    unknown = [value for value in codes if words[value] not in _MEANINGS]
    known = [value for value in codes if words[value] in _MEANINGS]
    if not unknown or any(_MEANINGS[words[each]] != _MEANINGS[codes[each]] for each in known):
        return words
    advice = f" has {listing(sorted(unknown))}. Check that 1 means that the event happened."
    warn(OptionWarning(*subject, advice))
    return words | {value: codes[value] for value in unknown}
