"""The labelled samples of a study, with the variables that the user named."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpufs._utils.errors import Note, Option, OptionError, OptionWarning
from gpufs._utils.names import find, listing
from gpufs._utils.warnings import warn
from gpufs.estimators.arguments import input_rules_of, kept_by
from gpufs.estimators.pipelines import Steps
from gpufs.inputs.covariates import (
    are_codes,
    names_of_columns,
    read_measurement,
)
from gpufs.inputs.kept import categories_of, check_keep, encode_kept, warn_of_missing_kept
from gpufs.inputs.matrix import Matrix, check_matrix
from gpufs.inputs.samples import Samples, check_samples, warn_if_reordered
from gpufs.inputs.target import Survival, Target, describe_target
from gpufs.inputs.target_checks import check_target, guess_target, parse_events
from gpufs.io import Dataset, variables
from gpufs.io.arrays import flatten
from gpufs.io.descriptions import describe_features
from gpufs.io.source import DEFAULT_MAX_BYTES
from gpufs.signature.estimator import check_target_of_selector
from gpufs.signature.fitting import Preprocessing, apply_transform, check_training_data
from gpufs.similarity.leaks import gives_away
from gpufs.studies import pitfalls

_TRANSFORM_NOTES = {
    "log2": "Each value x becomes log2(1 + x).",
    "logcpm": "Each sample is scaled to a total of one million, and x then becomes log2(1 + x).",
}

_MOSTLY_EVENTS = 0.8  # of the samples, which few studies reach with all their censored ones


@dataclass(frozen=True)
class StudyData:
    """A study's checked and transformed data, with what its report says of them."""

    matrix: Matrix  # after any transform; without names if a reader only numbered the features
    samples: Samples
    names: np.ndarray  # (features,), as they are shown
    descriptions: np.ndarray  # (features,): text or None
    notes: tuple[str, ...]  # all that was assumed or left out
    kept: list[int]  # the columns that are always selected
    adjusted_for: list[str]  # the names of the confounders
    preprocessing: Preprocessing

    @property
    def target(self) -> Target:
        return self.samples.target

    @property
    def fit_arguments(self) -> dict[str, Any]:
        """The keyword arguments that hand any groups and confounders to a search."""
        return self.samples.fit_arguments()

    @property
    def covariate_names(self) -> list[str]:
        return [*map(str, self.names[self.kept]), *self.adjusted_for]

    def with_notes(self, notes: Sequence[str]) -> "StudyData":
        return replace(self, notes=(*self.notes, *notes))


def data_of_arrays(
    X: Any, y: Any, groups: Any, confounders: Any, transform: str | None, steps: Steps
) -> tuple[StudyData, Steps]:
    """Check the arrays or frames of `study`, and return them with the steps to fit.

    The selector among those steps keeps the columns that were made of any kept variables.
    """
    checked = check_training_data(X, steps)
    matrix, preprocessing = checked.to_matrix(transform)
    warn_if_reordered(X, y=y, groups=groups, confounders=confounders)
    target = check_target_of_selector(input_rules_of(steps.selector), y, matrix.n_samples)
    samples = check_samples(target, groups=groups, confounders=confounders)
    raw = checked.to_matrix(None)[0] if transform else matrix
    pitfalls.check_independence(pitfalls.check_features(raw, transform), samples.groups)
    names = range(matrix.n_features) if matrix.names is None else map(str, matrix.names)
    data = StudyData(
        matrix=matrix,
        samples=samples,
        names=np.array(list(names), object),
        descriptions=np.full(matrix.n_features, None),
        notes=(describe_target(target), *_note_of_transform(transform)),
        kept=list(kept_by(checked.steps.selector, matrix)),
        adjusted_for=names_of_columns(confounders, "confounders"),
        preprocessing=preprocessing,
    )
    return data, checked.steps


def data_of_dataset(
    dataset: Dataset, y: Any, groups: Any, confounders: Any, transform: str | None, steps: Steps
) -> tuple[StudyData, Steps]:
    """Check a `Dataset` for `study`, and return it with the steps to fit.

    The groups, the confounders and `keep` may name its annotations.
    """
    if y is None and dataset.y is None:
        raise ValueError("The data set has no labels. Pass y, or read it with target=.")
    if dataset.sample_ids is not None:
        rows = pd.DataFrame(index=dataset.sample_ids)
        warn_if_reordered(rows, y=y, groups=groups, confounders=confounders)
    rules = input_rules_of(steps.selector)
    target = check_target_of_selector(rules, dataset.y if y is None else y, dataset.X.shape[0])
    keep = getattr(steps.selector, "keep", None)
    names = []
    for each in [] if keep is None else np.ravel(np.array(keep, object)):
        is_name = isinstance(each, str)
        names.append(
            each if is_name else dataset.feature_names[check_keep(each, Matrix(dataset.X))[0]]
        )
    data = prepare_dataset(
        replace(dataset, y=target.labels),
        target_kind=target.kind,
        groups=groups,
        confounders=confounders,
        keep=names,
        transform=transform,
        memory_limit=rules.memory_limit,
    )
    if data.kept:
        keep = data.kept if data.matrix.names is None else data.names[data.kept].tolist()
        steps = replace(steps, selector=clone(steps.selector).set_params(keep=keep))
    return data, steps


def prepare_dataset(
    dataset: Dataset,
    *,
    target_kind: str,
    groups: Any,
    confounders: Any,
    keep: Sequence[str],
    transform: str | None,
    candidates: np.ndarray | None = None,
    annotate: str | None = None,
    max_size: int | str = DEFAULT_MAX_BYTES,
    is_cross_validated: bool = True,
    memory_limit: Any = None,
) -> StudyData:
    """Take a study's variables out of a data set that has labels.

    `groups` is the name of a variable or its values, and `confounders` a list of names or values.
    `candidates` names the only features that may be selected, beside the kept ones.
    """
    has_names = variables.has_feature_names(dataset)
    n_samples = dataset.X.shape[0]
    adjusted_for = _names_among(confounders, n_samples)
    not_features = [*adjusted_for]
    if adjusted_for:
        dataset, confounders = take_confounders(dataset, adjusted_for)
    if isinstance(groups, str):
        not_features.insert(0, groups)
        dataset, groups = _take_groups(dataset, groups)

    measured = replace(check_matrix(dataset.X, None, memory_limit), names=dataset.feature_names)
    ids = pitfalls.check_features(measured, transform)
    if is_cross_validated:
        others = dataset.annotations.items()
        ids |= {name: each for name, each in others if not _are_the_labels(each, dataset)}
        pitfalls.check_independence(ids, groups)
    matrix, preprocessing = apply_transform(measured, transform)
    dataset = _with_note(replace(dataset, X=matrix.values), *_note_of_transform(transform))
    if candidates is not None:
        dataset = _only_candidates(dataset, candidates, keep)
    n_measured = dataset.X.shape[1]
    preprocessing = replace(
        preprocessing.recording(not_features=not_features),
        n_left_out=measured.n_features - n_measured,
        annotations=dataset.feature_annotations,
        merges_repeats=dataset.is_merged,
    )
    dataset, kept = _take_kept(dataset, keep)
    if transform:
        for name in dataset.feature_names[[j for j in kept if j < n_measured]]:
            note = f"{name!r} is among the features, so it is transformed as a count too."
            dataset = _with_note(dataset, f"{note} A variable of the label file is kept as it is.")

    target = check_target(dataset.y, n_samples, target_kind)
    descriptions, their_source = describe_features(dataset, annotate, max_size)
    if their_source:
        dataset = _with_note(dataset, their_source)
    if dataset.X is not matrix.values:
        matrix = check_matrix(dataset.X, None, memory_limit)
    added = dataset.feature_names[n_measured:].tolist()
    return StudyData(
        matrix=replace(matrix, names=dataset.feature_names if has_names else None),
        samples=check_samples(target, groups=groups, confounders=confounders),
        names=dataset.feature_names,
        descriptions=descriptions,
        notes=(describe_target(target), *dataset.notes),
        kept=kept,
        adjusted_for=adjusted_for or names_of_columns(confounders, "confounders"),
        preprocessing=preprocessing.with_kept(keep, added, _kept_categories(dataset, keep)),
    )


def _note_of_transform(transform: str | None) -> list[str]:
    return [_TRANSFORM_NOTES[transform]] if transform else []


def with_survival(dataset: Dataset, time: str, event: str, drop_unlabeled: bool) -> Dataset:
    """Turn labels that are the variable `time` into a survival target."""
    dataset, events = variables.take_variable(dataset, event, "event")
    is_missing = pd.isna(events)
    if drop_unlabeled and is_missing.any():
        note = Note(
            f"Left out {is_missing.sum():,} sample(s) that lack {event!r}.", changes_answer=True
        )
        dataset = _with_note(variables.with_samples(dataset, np.flatnonzero(~is_missing)), note)
        events = events[~is_missing]
    variables.require_values(dataset, events, event, "event")

    times = dataset.y
    assert times is not None
    if times.dtype.kind not in "iuf":
        found = listing(sorted(set(times)), 3)
        fault = f"must hold numbers, such as days of follow-up. It has {found}."
        raise variables.refusal_of_variable(time, "time", fault)
    if (times < 0).any():
        who = variables.name_samples(dataset, np.flatnonzero(times < 0))
        fault = f"is negative for {who}. Correct it, or name a code for a missing value with "
        raise variables.refusal_of_variable(time, "time", fault, Option("na"), ".")
    target = Survival(values=times, events=parse_events(events, event))
    if drop_unlabeled and target.events.mean() > _MOSTLY_EVENTS:
        warn(
            OptionWarning(
                f"Few or none of the samples that have {time!r} (",
                Option("time"),
                ") are censored. If the censored were left out for lack of it, the result is "
                "biased. Give them their time of follow-up in the same column, such as GDC's "
                "days_to_last_follow_up.",
            )
        )
    return replace(dataset, y=target.labels)


def _are_the_labels(values: np.ndarray, dataset: Dataset) -> bool:
    return values.tolist() == np.asarray(dataset.y).tolist()


def _names_among(confounders: Any, n_samples: int) -> list[str]:
    """Return the names in `confounders`, or none if it holds a value for each sample."""
    if isinstance(confounders, str):
        return [confounders]
    is_list = isinstance(confounders, list | tuple) and len(confounders) != n_samples
    are_names = is_list and all(isinstance(each, str) for each in confounders)
    return list(dict.fromkeys(confounders)) if are_names else []


def _take_groups(dataset: Dataset, name: str) -> tuple[Dataset, np.ndarray]:
    dataset, groups = variables.take_variable(dataset, name, "groups")
    variables.require_values(dataset, groups, name, "groups")
    n_groups = len(set(groups))
    if n_groups < 3:
        fault = f"has only {n_groups} value(s). A search inside each fold needs at least three."
        raise variables.refusal_of_variable(name, "groups", fault)
    note = f"Samples with the same {name!r} stay in one fold. There are {n_groups:,} such groups."
    return _with_note(dataset, note), groups


def take_confounders(dataset: Dataset, names: list[str]) -> tuple[Dataset, pd.DataFrame]:
    columns = {}
    for name in names:
        dataset, values = variables.take_variable(dataset, name, "confounders")
        variables.require_values(dataset, values, name, "confounders")
        values = _read_variable(dataset, values, name, "confounders")
        if values.dtype == object or are_codes(values):
            columns[name] = pd.Categorical(values)
            kind = f"{len(set(values))} categories"
        else:
            columns[name] = values
            kind = "a measurement"
        dataset = _with_note(dataset, f"Adjusting for {name!r}, as {kind}.")
    return dataset, pd.DataFrame(columns)


def _read_variable(dataset: Dataset, values: np.ndarray, name: str, option: str) -> np.ndarray:
    """Return text that holds a measurement, such as dates, as numbers, and all else as it is."""
    numbers = read_measurement(pd.Series(values, name=name)) if values.dtype == object else None
    if numbers is None:
        return values
    stray = np.flatnonzero(np.isnan(numbers) & ~pd.isna(values))
    if len(stray):
        fault = (
            f"is mostly numbers, but has {listing(values[stray].tolist(), 3)} for "
            f"{variables.name_samples(dataset, stray)}. Put a number there, or name a code for a "
            "missing value with "
        )
        raise variables.refusal_of_variable(name, option, fault, Option("na"), ".")
    return numbers


def _only_candidates(dataset: Dataset, candidates: np.ndarray, keep: Sequence[str]) -> Dataset:
    is_allowed = pd.Index(dataset.feature_names).isin(candidates)
    note = f"Only {is_allowed.sum():,} of the {len(is_allowed):,} features are candidates."
    for name in keep:
        is_allowed[find(name, dataset.feature_names.tolist())] = True
    return _with_note(variables.with_features(dataset, np.flatnonzero(is_allowed)), note)


def _take_kept(dataset: Dataset, names: Sequence[str]) -> tuple[Dataset, list[int]]:
    """Return the data set with any annotation among `names` as features, and all their columns."""
    columns: list[int] = []
    for name in dict.fromkeys(names):
        features = list(dataset.feature_names)
        annotated = None if name in features else variables.find_annotation(dataset, name)
        if annotated is not None:
            values = _read_variable(dataset, dataset.annotations[annotated], annotated, "keep")
            added = encode_kept(annotated, values)
            _refuse_the_target(dataset, annotated, np.column_stack(list(added.values())))
            warn_of_missing_kept(annotated, values)
            columns += range(len(features), len(features) + len(added))
            dataset = variables.with_more_features(dataset, added)
            dataset = _with_note(dataset, f"{annotated!r} is kept as {listing([*added])}.")
        elif len(found := find(name, features)) == 1:
            values = flatten(dataset.X[:, found])
            _refuse_the_target(dataset, name, values[:, None])
            warn_of_missing_kept(name, values)
            columns += found
        else:
            raise variables.not_found(dataset, name, "keep")
    return dataset, columns


def _kept_categories(dataset: Dataset, names: Sequence[str]) -> dict[str, list[str]]:
    """List the categories of each kept variable that is text.

    Dates and other text that became one measurement list none, since they could name patients.
    """
    found = [variables.find_annotation(dataset, name) for name in names]
    return {
        name: [] if name in dataset.feature_names else categories_of(values)
        for name, values in dataset.annotations.items()
        if name in found and values.dtype == object
    }


def _refuse_the_target(dataset: Dataset, name: str, columns: np.ndarray) -> None:
    """Raise if a variable, as a number or as the indicators of its categories, is the target."""
    columns = columns.astype(np.float64)
    if columns.shape[1] > 1:  # one column of codes shows classes that no one indicator does
        codes = columns @ np.arange(1, columns.shape[1] + 1)
        columns = np.column_stack([columns, codes])
    if gives_away(columns, guess_target(dataset.y, len(columns))):
        raise OptionError(Option("keep"), f" names {name!r}, which gives the target away.")


def _with_note(dataset: Dataset, *notes: str) -> Dataset:
    return replace(dataset, notes=(*dataset.notes, *notes))
