"""What the commands on a study share: reading it, and saying what was understood."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gpufs._utils.arrays import chunks
from gpufs.cli.candidates import read_candidates
from gpufs.cli.messages import say_notes
from gpufs.cli.methods import make_method, refuse_idle_flags
from gpufs.cli.reading import read_dataset
from gpufs.io import Dataset, LazyMatrix
from gpufs.io.companions import list_files
from gpufs.io.contents import without_names
from gpufs.studies.data import StudyData, prepare_dataset, with_survival
from gpufs.studies.methods import SelectionMethod

_COUNTED_AT_ONCE = 1 << 22


def check_survival_flags(options: Namespace) -> None:
    if (options.time is None) != (options.event is None):
        raise ValueError("Survival needs both --time and --event.")
    if options.time and (options.target or options.target_type):
        raise ValueError("--time and --event are the target, so drop --target and --target-type.")


def without_named_columns(notes: Sequence[str], options: Namespace) -> list[str]:
    """Return the reader's notes, without saying that a column which a flag names is left out."""
    groups = getattr(options, "groups", None)
    named = [options.target, options.time, options.event, groups]
    named += [*(options.adjust_for or []), *(options.keep or [])]
    return [revised for note in notes if (revised := without_names(note, named))]


def input_files(options: Namespace) -> list[Path | None]:
    annotate = Path(options.annotate) if options.annotate else None
    return [*list_files(options.file), options.labels, annotate, options.candidates]


def prepare(options: Namespace) -> tuple[StudyData, SelectionMethod]:
    """Return the study's data, and the one method that `--method` names."""
    refuse_idle_flags(options, [options.method])
    data = read_study(options)
    method = make_method(options.method, options, data)
    return with_notes(data, method.notes(count_missing(data.matrix.values))), method


def read_study(options: Namespace) -> StudyData:
    check_survival_flags(options)
    dataset = read_dataset(options)
    notes = without_named_columns(dataset.notes, options)
    on_reading = say_notes(describe_reading(options.file, replace(dataset, notes=tuple(notes))))
    if dataset.y is None:
        raise ValueError("Name the labels, with --target NAME or --labels FILE.")

    dataset = replace(dataset, notes=())
    if options.time:
        dataset = with_survival(dataset, options.time, options.event, options.drop_unlabeled)
    candidates = read_candidates(dataset, options) if options.candidates else None
    data = prepare_dataset(
        dataset,
        target_kind=options.target_type or "auto",
        groups=getattr(options, "groups", None) or None,
        confounders=options.adjust_for,
        keep=options.keep or [],
        transform=options.transform,
        candidates=candidates,
        annotate=options.annotate,
        max_size=options.max_size,
        is_cross_validated=options.command != "select",
    )
    named = [
        options.target,
        options.time,
        options.event,
        *data.preprocessing.provenance["not_features"],
    ]
    not_features = [name for name in [*named, *options.ignore] if name]
    if data.matrix.names is None:  # another file may have a feature at that number
        not_features = [name for name in not_features if not name.isdecimal()]
    preprocessing = data.preprocessing.recording(
        not_features=not_features, layer=options.layer, use_raw=options.use_raw
    )
    return with_notes(replace(data, notes=on_reading, preprocessing=preprocessing), data.notes)


def describe_reading(file: Path, dataset: Dataset) -> tuple[str, ...]:
    n_samples, n_features = dataset.X.shape
    size = f"{n_samples:,} samples, {n_features:,} features"
    return f"{file.name}: {size}, {count_missing(dataset.X):,} missing values.", *dataset.notes


def count_missing(X: Any) -> int:
    if isinstance(X, LazyMatrix):
        return X.survey.n_missing if X.dtype.kind == "f" else 0
    values = X.data if sparse.issparse(X) else X
    if values.dtype.kind != "f" or values.size == 0:
        return 0
    parts = chunks(len(values), values.size // len(values), _COUNTED_AT_ONCE)
    return sum(int(np.isnan(values[part]).sum()) for part in parts)


def with_notes(data: StudyData, notes: Sequence[str]) -> StudyData:
    """Say the notes, and keep them for the report."""
    return data.with_notes(say_notes(notes))
