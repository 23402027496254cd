"""The flags that name variables: survival, confounders and kept features."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

from gpufs.inputs.target import Survival
from gpufs.io import Dataset, variables
from gpufs.io.names import find, listing

_MOST_CODES = 10  # distinct whole numbers that are read as categories, such as batches


def check_survival_flags(options: Namespace) -> None:
    if (options.time is None) != (options.event is None):
        raise ValueError("Survival needs both --time and --event.")
    if options.time and (options.target or options.target_type):
        raise ValueError("--time and --event are the target, so drop --target and --target-type.")


def with_survival(dataset: Dataset, options: Namespace) -> Dataset:
    """Turn labels that are the times into a survival target."""
    dataset, events = variables.take_variable(dataset, options.event, "--event")
    is_missing = pd.isna(events)
    if options.drop_unlabeled and is_missing.any():
        note = f"Left out {is_missing.sum():,} sample(s) that lack {options.event!r}."
        dataset = _with_note(variables.with_samples(dataset, np.flatnonzero(~is_missing)), note)
        events = events[~is_missing]
    variables.require_values(dataset, events, options.event, "--event")

    times = dataset.y
    assert times is not None
    if times.dtype.kind not in "iuf":
        raise ValueError(
            f"{options.time!r} (--time) must hold numbers, such as days of follow-up. It has "
            f"{listing(sorted(set(times)), 3)}."
        )
    if (times < 0).any():
        raise ValueError(
            f"{options.time!r} (--time) is negative for "
            f"{variables.name_samples(dataset, np.flatnonzero(times < 0))}. Correct it, or name a "
            "code for a missing value with --na."
        )
    target = Survival(values=times, events=variables.parse_events(events, options.event))
    return replace(dataset, y=target.labels)


def take_confounders(dataset: Dataset, names: list[str]) -> tuple[Dataset, pd.DataFrame]:
    columns = {}
    for name in names:
        dataset, values = variables.take_variable(dataset, name, "--adjust-for")
        variables.require_values(dataset, values, name, "--adjust-for")
        if values.dtype == object or _are_codes(values):
            columns[name] = pd.Categorical(values)
            kind = f"{len(set(values))} categories"
        else:
            columns[name] = values
            kind = "a measurement"
        dataset = _with_note(dataset, f"Adjusting for {name!r}, as {kind}.")
    return dataset, pd.DataFrame(columns)


def _are_codes(numbers: np.ndarray) -> bool:
    """Categories take out all that a line through their codes would, so they are the safe guess."""
    n_distinct = len(set(numbers))
    return not (numbers % 1).any() and n_distinct <= min(_MOST_CODES, len(numbers) / 3)


def take_kept(dataset: Dataset, names: list[str]) -> tuple[Dataset, list[int]]:
    """Return the data set with any annotation among `names` as features, and all their columns."""
    columns: list[int] = []
    for name in dict.fromkeys(names):
        features = list(dataset.feature_names)
        annotated = None if name in features else variables.find_annotation(dataset, name)
        if annotated is not None:
            added = variables.as_features(annotated, dataset.annotations[annotated])
            _refuse_as_feature(dataset, annotated, n_columns=len(added))
            columns += range(len(features), len(features) + len(added))
            dataset = variables.with_more_features(dataset, added)
            dataset = _with_note(dataset, f"{annotated!r} is kept as {listing([*added])}.")
        elif len(found := find(name, features)) == 1:
            columns += found
        else:
            raise ValueError(variables.not_found(dataset, name, "--keep"))
    return dataset, columns


def _refuse_as_feature(dataset: Dataset, name: str, n_columns: int) -> None:
    values = dataset.annotations[name]
    y = dataset.y
    assert y is not None
    for part in [y[field] for field in y.dtype.names] if y.dtype.names else [y]:
        are_categories = values.dtype == object or part.dtype.kind not in "iuf"
        has_same_groups = np.array_equal(pd.factorize(values)[0], pd.factorize(part)[0])
        if has_same_groups and (are_categories or np.array_equal(values, part)):
            raise ValueError(f"--keep names {name!r}, which gives the target away.")
    if not 0 < n_columns < len(values) / 2:
        raise ValueError(
            f"--keep names {name!r}, which holds neither numbers nor a few categories."
        )


def _with_note(dataset: Dataset, note: str) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, note))
