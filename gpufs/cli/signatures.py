"""What `sweep --save` records of a study's variables, and how `predict` makes them again."""

from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.names import find, listing
from gpufs.inputs.covariates import indicator
from gpufs.io import Dataset, variables
from gpufs.signature.rule import Rule


def with_features_of(rule: Rule, dataset: Dataset) -> Dataset:
    """Leave out what was no feature in training, and add the kept variables that were."""
    names = list(dataset.feature_names)
    dropped = [
        column
        for name in _recorded(rule, "not_features", list)
        for column in find(str(name), names)
        if names[column] not in rule.names
    ]
    if dropped:
        dataset = variables.with_features(dataset, np.delete(np.arange(len(names)), dropped))

    added = {name: each for name, each in dataset.annotations.items() if each.dtype != object}
    for name, categories in _recorded(rule, "categories", dict).items():
        annotated = variables.find_annotation(dataset, name)
        if annotated is not None and isinstance(categories, list):
            texts = _as_categories(name, dataset.annotations[annotated], categories)
            added |= {f"{name}={each}": indicator(texts, each) for each in categories}
    wanted = rule.names if rule.has_names else added_features(rule)
    found = {name: added[name] for name in wanted if name in added and name not in names}
    return variables.with_more_features(dataset, found)


def kept_variables(rule: Rule) -> list[str]:
    return list(map(str, _recorded(rule, "kept", list)))


def added_features(rule: Rule) -> list[str]:
    """Name the last columns of the training data, which were made of kept variables."""
    return list(map(str, _recorded(rule, "added_features", list)))


def _recorded(rule: Rule, key: str, kind: type) -> Any:
    """Return an entry of the provenance. A signature from Python lacks these."""
    entry = rule.provenance.get(key)
    return entry if isinstance(entry, kind) else kind()


def _as_categories(name: str, values: np.ndarray, categories: list[str]) -> np.ndarray:
    texts = np.array([None if pd.isna(value) else as_text(value) for value in values], object)
    if unknown := sorted(text for text in set(texts) - {None} if text not in categories):
        raise ValueError(
            f"{name!r} has {listing(unknown)}, but the signature knows only {listing(categories)}."
        )
    return texts


def as_text(label: Any) -> str:
    """Spell a label as a file would, so that 1, 1.0 and "1" are the same."""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if is_whole else label)
