"""The signature file: JSON that a person can read, and that holds no code.

docs/signature-file.md specifies it. A change of its meaning raises FORMAT_VERSION, and `from_json`
must then still read every earlier version. A file has the lowest version whose readers predict
rightly from it.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from gpufs.inputs.counts import TRANSFORMS
from gpufs.inputs.target import Classes, Continuous, Survival
from gpufs.signature.rule import Rule

FORMAT = "gpufs signature"
FORMAT_VERSION = 2
MOST_BYTES = 100_000_000

_MOST_COLUMNS = 10**12


def to_json(rule: Rule) -> str:
    features = [
        {
            "name": name,
            "transformed": bool(rule.is_count[j]),
            "mean": rule.mean[j],
            "scale": rule.scale[j],
            "least": rule.least[j],
            "greatest": rule.greatest[j],
            "least_deviation": rule.least_deviation[j],
            "weights": rule.weights[:, j].tolist(),
        }
        for j, name in enumerate(rule.names)
    ]
    classes = None if rule.classes is None else _plain_classes(rule.classes)
    contents = {
        "format": FORMAT,
        "format_version": 2 if rule.merges_repeats else 1,
        "target": rule.kind,
        "classes": classes,
        "transform": rule.transform,
        "filling": "mean",
        "n_columns": rule.n_columns,
        "has_names": rule.has_names,
        "intercepts": rule.intercepts.tolist(),
        "features": features,
        "provenance": rule.provenance,
    }
    optional = {
        "has_probabilities": rule.has_probabilities,
        "risk_cut": rule.risk_cut,
        "reference": rule.reference,
        "alleles": rule.alleles,
        "repeated_names": rule.repeated_names,
        "merges_repeats": rule.merges_repeats,
    }
    contents |= {key: value for key, value in optional.items() if value}
    return json.dumps(contents, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def _plain_classes(classes: np.ndarray) -> list[Any]:
    listed = classes.tolist()  # which turns the finest dates and durations into ints
    if classes.dtype.kind in "mM" or not all(
        isinstance(each, str | int | float) for each in listed
    ):
        raise ValueError(f"A signature file holds classes as text or numbers; got {classes!r}.")
    return listed


def read_rule(path: Path) -> Rule:
    """Read a signature file. One that is damaged or too large raises ValueError."""
    with path.open("rb") as stream:
        data = stream.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"{path.name} is no signature file: it has over {MOST_BYTES:,} bytes.")
    return from_json(data, path.name)


def from_json(data: bytes, file_name: str) -> Rule:
    try:
        contents = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{file_name} is damaged, or is no signature file: it is not valid JSON ({error})."
        ) from None
    if not isinstance(contents, dict) or contents.get("format") != FORMAT:
        raise ValueError(
            f"{file_name} is no signature file. `gpufs study --save` and Signature.save write one."
        )
    version = contents.get("format_version")
    if type(version) is int and version > FORMAT_VERSION:
        raise ValueError(
            f"{file_name} has format version {version}, which is newer than this gpufs reads "
            f"({FORMAT_VERSION}). Upgrade gpufs."
        )
    try:
        return _parse(contents)
    except _Damaged as damage:
        raise ValueError(f"The signature file {file_name} is damaged: {damage}.") from None


class _Damaged(Exception):
    """A part of the file is missing, or is not what it must be."""


def _parse(contents: dict[str, Any]) -> Rule:
    _choice(contents, "format_version", list(range(1, FORMAT_VERSION + 1)))
    _choice(contents, "filling", ["mean"])
    kind = _choice(contents, "target", [Classes.kind, Continuous.kind, Survival.kind])
    classes = _classes(contents) if kind == Classes.kind else _choice(contents, "classes", [None])
    n_problems = 1 if classes is None or len(classes) == 2 else len(classes)
    features = _entry(contents, "features", list)
    names = tuple(_entry(feature, "name", str) for feature in features)
    if not 0 < len(set(names)) == len(names):
        raise _Damaged("its features must have names that differ")

    def of_each_feature(key: str) -> np.ndarray:
        return np.array([_number(_entry(feature, key, object), key) for feature in features])

    rule = Rule(
        kind=kind,
        classes=classes,
        names=names,
        is_count=np.array([_entry(feature, "transformed", bool) for feature in features]),
        mean=of_each_feature("mean"),
        scale=of_each_feature("scale"),
        least=of_each_feature("least"),
        greatest=of_each_feature("greatest"),
        least_deviation=of_each_feature("least_deviation"),
        weights=np.column_stack([_numbers(each, "weights", n_problems) for each in features]),
        intercepts=_numbers(contents, "intercepts", n_problems),
        transform=_choice(contents, "transform", [None, *TRANSFORMS]),
        n_columns=_entry(contents, "n_columns", int),
        has_names=_entry(contents, "has_names", bool),
        provenance=_entry(contents, "provenance", dict),
        has_probabilities=_optional(contents, "has_probabilities", bool, False),
        risk_cut=_number(_optional(contents, "risk_cut", object, 0.0), "risk_cut"),
        reference=_reference(contents),
        alleles=_alleles(contents),
        repeated_names=tuple(map(str, _optional(contents, "repeated_names", list, []))),
        merges_repeats=_optional(contents, "merges_repeats", bool, False),
    )
    if rule.has_probabilities and classes is None:
        raise _Damaged("only classes can have probabilities")
    if (rule.scale <= 0).any():
        raise _Damaged("every 'scale' must be positive")
    if (rule.least > rule.greatest).any():
        raise _Damaged("no 'least' may exceed its 'greatest'")
    if not len(names) <= rule.n_columns <= _MOST_COLUMNS:
        raise _Damaged(f"'n_columns' must be from the number of features to {_MOST_COLUMNS:,}")
    if not rule.has_names and not all(
        _is_position(name, rule.n_columns) for name in [*names, *(rule.reference or ())]
    ):
        raise _Damaged("without 'has_names', each name must be the position of a column")
    return rule


def _reference(contents: dict[str, Any]) -> dict[str, list[float]] | None:
    given = _optional(contents, "reference", dict, {})
    reference = {name: _numbers(given, name, 2).tolist() for name in given}
    if any(deviation <= 0 for _, deviation in reference.values()):
        raise _Damaged("every deviation in 'reference' must be positive")
    return reference or None


def _alleles(contents: dict[str, Any]) -> dict[str, list[str]] | None:
    alleles = _optional(contents, "alleles", dict, {})
    for each in alleles.values():
        if type(each) is not list or [type(text) for text in each] != [str] * 3:
            raise _Damaged("'alleles' must list a variant and two alleles for each feature")
    return alleles or None


def _is_position(name: str, n_columns: int) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,12}", name)) and int(name) < n_columns


def _entry(part: Any, key: str, kind: type) -> Any:
    if not isinstance(part, dict) or key not in part:
        raise _Damaged(f"{key!r} is missing")
    if kind is not object and type(part[key]) is not kind:
        raise _Damaged(f"{key!r} must be of type {kind.__name__}")
    return part[key]


def _optional(part: dict[str, Any], key: str, kind: type, default: Any) -> Any:
    """Return an entry, or `default` if the file lacks it, as those of earlier releases may."""
    return default if part.get(key) is None else _entry(part, key, kind)


def _choice(part: Any, key: str, choices: list[Any]) -> Any:
    value = _entry(part, key, object)
    if value not in choices or isinstance(value, bool):
        raise _Damaged(f"{key!r} must be one of {json.dumps(choices)}")
    return value


def _number(value: Any, key: str) -> float:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise _Damaged(f"{key!r} must hold finite numbers")
    return float(value)


def _numbers(part: Any, key: str, length: int) -> np.ndarray:
    values = _entry(part, key, list)
    if len(values) != length:
        raise _Damaged(f"{key!r} must list {length} number(s)")
    return np.array([_number(value, key) for value in values])


def _classes(contents: dict[str, Any]) -> np.ndarray:
    classes = _entry(contents, "classes", list)
    are_labels = all(isinstance(each, str | int | float) and each == each for each in classes)
    if not (are_labels and 2 <= len(set(classes)) == len(classes)):
        raise _Damaged("'classes' must list at least two different labels")
    return np.array(classes, object if len(set(map(type, classes))) > 1 else None)
