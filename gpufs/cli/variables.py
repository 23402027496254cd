"""The flags that name variables: survival, confounders and kept features."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gpufs._utils.names import find, listing
from gpufs.inputs.covariates import LEAST_ROWS_PER_CATEGORY, are_codes, read_measurement
from gpufs.inputs.target import Survival
from gpufs.inputs.target_checks import guess_target
from gpufs.io import Dataset, variables
from gpufs.io.arrays import flatten
from gpufs.similarity.leaks import gives_away

_LEFT_OUT = re.compile(r"Left out ([\d,]+) column\(s\) (\(.*?\)): (.*?)( and [\d,]+ more)?\.")
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def check_survival_flags(options: Namespace) -> None:
    if (options.time is None) != (options.event is None):
        raise ValueError("Survival needs both --time and --event.")
    if options.time and (options.target or options.target_type):
        raise ValueError("--time and --event are the target, so drop --target and --target-type.")


def without_named_columns(notes: Sequence[str], options: Namespace) -> list[str]:
    """Return the reader's notes, without saying that a column which a flag names is left out."""
    groups = getattr(options, "groups", None)
    named = [options.event, groups, *(options.adjust_for or []), *(options.keep or [])]
    revised = []
    for note in notes:
        match = _LEFT_OUT.fullmatch(note)
        if match is None:
            revised.append(note)
            continue
        count, role, listed, more = match.groups(default="")
        shown = _QUOTED.findall(listed)
        names = [quoted[1:-1] for quoted in shown]
        used = {place for name in named for place in find(name, names)}
        others = [quoted for place, quoted in enumerate(shown) if place not in used]
        n_left = int(count.replace(",", "")) - len(used)
        if others:
            revised.append(f"Left out {n_left:,} column(s) {role}: {', '.join(others)}{more}.")
        elif more:
            revised.append(f"Left out {n_left:,} column(s) {role}.")
    return revised


def with_survival(dataset: Dataset, options: Namespace, drop_unlabeled: bool) -> Dataset:
    """Turn labels that are the times into a survival target."""
    dataset, events = variables.take_variable(dataset, options.event, "--event")
    is_missing = pd.isna(events)
    if drop_unlabeled and is_missing.any():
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
        values = _read_variable(dataset, values, name, "--adjust-for")
        if values.dtype == object or are_codes(values):
            columns[name] = pd.Categorical(values)
            kind = f"{len(set(values))} categories"
        else:
            columns[name] = values
            kind = "a measurement"
        dataset = _with_note(dataset, f"Adjusting for {name!r}, as {kind}.")
    return dataset, pd.DataFrame(columns)


def _read_variable(dataset: Dataset, values: np.ndarray, name: str, flag: str) -> np.ndarray:
    """Return text that holds a measurement, such as dates, as numbers, and all else as it is."""
    numbers = read_measurement(pd.Series(values)) if values.dtype == object else None
    if numbers is None:
        return values
    stray = np.flatnonzero(np.isnan(numbers) & ~pd.isna(values))
    if len(stray):
        raise ValueError(
            f"{name!r} ({flag}) is mostly numbers, but has {listing(values[stray].tolist(), 3)} "
            f"for {variables.name_samples(dataset, stray)}. Put a number there, or name a code "
            "for a missing value with --na."
        )
    return numbers


def take_kept(dataset: Dataset, names: list[str]) -> tuple[Dataset, list[int]]:
    """Return the data set with any annotation among `names` as features, and all their columns."""
    columns: list[int] = []
    for name in dict.fromkeys(names):
        features = list(dataset.feature_names)
        annotated = None if name in features else variables.find_annotation(dataset, name)
        if annotated is not None:
            values = _read_variable(dataset, dataset.annotations[annotated], annotated, "--keep")
            added = variables.as_features(annotated, values)
            _refuse_many_categories(annotated, values, n_columns=len(added))
            _refuse_the_target(dataset, annotated, np.column_stack(list(added.values())))
            columns += range(len(features), len(features) + len(added))
            dataset = variables.with_more_features(dataset, added)
            dataset = _with_note(dataset, f"{annotated!r} is kept as {listing([*added])}.")
        elif len(found := find(name, features)) == 1:
            _refuse_the_target(dataset, name, flatten(dataset.X[:, found])[:, None])
            columns += found
        else:
            raise ValueError(variables.not_found(dataset, name, "--keep"))
    return dataset, columns


def _refuse_many_categories(name: str, values: np.ndarray, n_columns: int) -> None:
    n_categories = pd.Series(values).nunique() if values.dtype == object else 0
    if n_columns == 0 or LEAST_ROWS_PER_CATEGORY * n_categories > len(values):
        raise ValueError(
            f"--keep names {name!r}, which holds neither numbers nor a few categories."
        )


def _refuse_the_target(dataset: Dataset, name: str, columns: np.ndarray) -> None:
    """Raise if a variable, as a number or as the indicators of its categories, is the target."""
    columns = columns.astype(np.float64)
    if columns.shape[1] > 1:  # one column of codes shows classes that no one indicator does
        codes = columns @ np.arange(1, columns.shape[1] + 1)
        columns = np.column_stack([columns, codes])
    if gives_away(columns, guess_target(dataset.y, len(columns))):
        raise ValueError(f"--keep names {name!r}, which gives the target away.")


def _with_note(dataset: Dataset, note: str) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, note))
