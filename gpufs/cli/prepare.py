"""What `select`, `sweep` and `compare` share: reading the study, and saying what was understood."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import chunks
from gpufs.cli import pitfalls, variables
from gpufs.cli.messages import say
from gpufs.cli.methods import make_method, refuse_idle_flags
from gpufs.cli.reading import read_dataset
from gpufs.estimators.counts import CountTransformer
from gpufs.inputs.counts import refuse_negative
from gpufs.inputs.matrix import Matrix
from gpufs.inputs.samples import check_samples
from gpufs.inputs.target_checks import check_target
from gpufs.io import Dataset
from gpufs.io.companions import list_files
from gpufs.io.descriptions import describe_features
from gpufs.io.variables import has_feature_names, require_values, take_variable
from gpufs.report.cohort import Cohort
from gpufs.report.methods.interface import Method
from gpufs.report.summary import describe_target

_COUNTED_AT_ONCE = 1 << 22
_TRANSFORM_NOTES = {
    "log2": "Each value x becomes log2(1 + x).",
    "logcpm": "Each sample is scaled to a total of one million, and x then becomes log2(1 + x).",
}


def input_files(options: Namespace) -> list[Path | None]:
    annotate = Path(options.annotate) if options.annotate else None
    return [*list_files(options.file), options.labels, annotate]


def prepare(options: Namespace) -> tuple[Cohort, Method]:
    """Return the cohort, and the one method that `--method` names."""
    refuse_idle_flags(options, [options.method])
    cohort = read_cohort(options)
    method = make_method(options.method, options, cohort)
    return with_notes(cohort, method.notes(count_missing(cohort.dataset))), method


def read_cohort(options: Namespace) -> Cohort:
    variables.check_survival_flags(options)
    dataset = read_dataset(options)
    notes = variables.without_named_columns(dataset.notes, options)
    on_reading = describe_reading(options.file, replace(dataset, notes=tuple(notes)))
    for note in on_reading:
        say(note)
    if dataset.y is None:
        raise ValueError("Name the labels, with --target NAME or --labels FILE.")

    has_names = has_feature_names(dataset)
    dataset = replace(dataset, notes=())
    confounders = groups = None
    if options.time:
        dataset = variables.with_survival(dataset, options, options.drop_unlabeled)
    if options.adjust_for:
        dataset, confounders = variables.take_confounders(dataset, options.adjust_for)
    if getattr(options, "groups", None):
        dataset, groups = _take_groups(dataset, options.groups, options.folds)
    pitfalls.check_ids(dataset, groups, options)
    pitfalls.check_counts(dataset, options)
    n_measured = dataset.X.shape[1]
    if options.transform:
        dataset = _transformed(dataset, options.transform)
    dataset, kept = variables.take_kept(dataset, options.keep or [])
    target = check_target(dataset.y, dataset.X.shape[0], options.target_type or "auto")
    descriptions, their_source = describe_features(dataset, options.annotate, options.max_size)

    notes = [describe_target(target), *dataset.notes]
    notes += [
        f"{dataset.feature_names[column]!r} is among the features, so it is transformed as a count "
        "too. A variable of the label file is kept as it is."
        for column in kept
        if options.transform and column < n_measured
    ]
    if their_source:
        notes.append(their_source)
    cohort = Cohort(
        dataset=replace(dataset, y=target.labels, notes=on_reading),
        samples=check_samples(target, groups=groups, confounders=confounders),
        kept=kept,
        descriptions=descriptions,
        transform=options.transform,
        n_measured=n_measured,
        has_names=has_names,
        adjusted_for=list(dict.fromkeys(options.adjust_for or [])),
    )
    return with_notes(cohort, notes)


def describe_reading(file: Path, dataset: Dataset) -> tuple[str, ...]:
    n_samples, n_features = dataset.X.shape
    size = f"{n_samples:,} samples, {n_features:,} features"
    return f"{file.name}: {size}, {count_missing(dataset):,} missing values.", *dataset.notes


def count_missing(dataset: Dataset) -> int:
    values = dataset.X.data if sparse.issparse(dataset.X) else dataset.X
    if values.dtype.kind != "f" or values.size == 0:
        return 0
    parts = chunks(len(values), values.size // len(values), _COUNTED_AT_ONCE)
    return sum(int(np.isnan(values[part]).sum()) for part in parts)


def with_notes(cohort: Cohort, notes: Sequence[str]) -> Cohort:
    """Say the notes, and keep them for the report."""
    for note in notes:
        say(note)
    return replace(cohort, dataset=replace(cohort.dataset, notes=(*cohort.dataset.notes, *notes)))


def _take_groups(dataset: Dataset, name: str, n_folds: int) -> tuple[Dataset, np.ndarray]:
    dataset, groups = take_variable(dataset, name, "--groups")
    require_values(dataset, groups, name, "--groups")
    n_groups = len(set(groups))
    if n_groups < max(n_folds, 3):
        raise ValueError(
            f"{name!r} (--groups) has only {n_groups} value(s). Each of the {n_folds} folds "
            "(--folds) needs a group of its own, and at least three are needed in all."
        )
    note = f"Samples with the same {name!r} stay in one fold. There are {n_groups:,} such groups."
    return replace(dataset, notes=(*dataset.notes, note)), groups


def _transformed(dataset: Dataset, transform: str) -> Dataset:
    refuse_negative(Matrix(dataset.X, dataset.feature_names), transform)
    X = CountTransformer(transform).transform(dataset.X)
    return replace(dataset, X=X, notes=(*dataset.notes, _TRANSFORM_NOTES[transform]))
