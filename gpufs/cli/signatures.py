"""What `sweep --save` records of a study's variables, and how `predict` makes them again."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpufs.io import Dataset, variables
from gpufs.io.names import find, listing
from gpufs.report.analysis import Analysis
from gpufs.scoring.metrics import is_balanced
from gpufs.signature.fitting import make_rule
from gpufs.signature.rule import Rule


def rule_of(analysis: Analysis, summary: dict[str, Any], options: Namespace) -> Rule:
    """Return the model that the nested error is an estimate for, fitted on all the samples."""
    cohort = analysis.cohort
    n_features = cohort.matrix.n_features
    rule = make_rule(
        analysis.search,
        cohort.matrix,
        cohort.samples,
        np.arange(n_features),
        balanced=is_balanced(analysis.scoring.name),
        transform=cohort.transform,
        not_counts=[column for column in cohort.kept if column >= cohort.n_transformed],
    )
    named = [
        options.target,
        options.time,
        options.event,
        options.groups,
        *(options.adjust_for or []),
    ]
    provenance = rule.provenance | {
        "selector": " ".join(repr(analysis.method.chosen_selector(analysis.search)).split()),
        "file": options.file.name,
        "command": summary["provenance"]["command"],
        "error_measure": summary["error_measure"],
        "nested_error": summary["nested_error"]["mean_error"],
        "baseline_error": summary["baseline_error"],
        "beats_chance": summary["verdict"]["beats_chance"],
        "warnings": summary["warnings"],
        "not_features": [name for name in [*named, *options.ignore] if name],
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

    added: dict[str, np.ndarray] = {}
    for name, values in dataset.annotations.items():
        categories = _recorded(rule, "categories", dict).get(name)
        if isinstance(categories, list):
            texts = _as_categories(name, values, categories)
            added |= {f"{name}={each}": variables.indicator(texts, each) for each in categories}
        elif values.dtype != object:
            added[name] = values
    wanted = set(rule.names) - set(names)
    return variables.with_more_features(dataset, {k: v for k, v in added.items() if k in wanted})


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
