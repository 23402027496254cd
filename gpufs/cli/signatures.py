"""What `sweep --save` records of a study's variables, and how `predict` makes them again."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.names import find, listing
from gpufs.io import Dataset, variables
from gpufs.report.analysis import Analysis
from gpufs.scoring.metrics import is_balanced
from gpufs.signature.fitting import fit_selected, make_rule
from gpufs.signature.rule import Rule


def rule_of(analysis: Analysis, summary: dict[str, Any], options: Namespace) -> Rule:
    """Return the model that the nested error is an estimate for, fitted on all the samples."""
    cohort = analysis.cohort
    n_features = cohort.matrix.n_features
    rule = make_rule(
        fit_selected(
            analysis.search,
            np.arange(n_features),
            cohort.matrix,
            cohort.samples.target,
            is_balanced(analysis.scoring.name),
        ),
        cohort.matrix if cohort.has_names else replace(cohort.matrix, names=None),
        cohort.samples.target,
        transform=cohort.transform,
        not_counts=range(cohort.n_measured, n_features),
    )
    named = [
        options.target,
        options.time,
        options.event,
        options.groups,
        *(options.adjust_for or []),
    ]
    not_features = [name for name in [*named, *options.ignore] if name]
    if not cohort.has_names:  # another file may have a feature at that number
        not_features = [name for name in not_features if not name.isdecimal()]
    provenance = rule.provenance | {
        "selector": " ".join(repr(analysis.method.chosen_selector(analysis.search)).split()),
        "file": options.file.name,
        "command": summary["provenance"]["command"],
        "error_measure": summary["error_measure"],
        "nested_error": summary["nested_error"]["mean_error"],
        "baseline_error": summary["baseline_error"],
        "beats_chance": summary["verdict"]["beats_chance"],
        "is_due_to_covariates": summary["verdict"]["is_due_to_covariates"],
        "warnings": summary["warnings"],
        "not_features": not_features,
        "layer": options.layer,
        "use_raw": options.use_raw,
        "kept": options.keep or [],
        "added_features": cohort.dataset.feature_names[cohort.n_measured :].tolist(),
        "categories": _kept_categories(cohort.dataset, options.keep or []),
    }
    return replace(rule, provenance=provenance)


def _kept_categories(dataset: Dataset, names: list[str]) -> dict[str, list[str]]:
    found = [variables.find_annotation(dataset, name) for name in names]
    return {
        name: sorted(set(values[~pd.isna(values)]))
        for name, values in dataset.annotations.items()
        if name in found and values.dtype == object
    }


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
            added |= {f"{name}={each}": variables.indicator(texts, each) for each in categories}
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
