"""From a command's flags to the data and the method of a study, saying what was understood."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gpufs._utils.arrays import chunks
from gpufs.cli.candidates import read_candidates
from gpufs.cli.messages import say_notes
from gpufs.io import Dataset, LazyMatrix, read
from gpufs.io.arrays import stored_values
from gpufs.io.companions import list_files
from gpufs.io.contents import without_names
from gpufs.studies import METHODS, find_method
from gpufs.studies.data import StudyData, prepare_dataset, with_survival
from gpufs.studies.methods import SelectionMethod

_COUNTED_AT_ONCE = 1 << 22

# These change the question, so methods that are compared must all take them.
_FOR_ALL_OR_NONE = ("keep", "adjust_for")


def prepare(options: Namespace) -> tuple[StudyData, SelectionMethod]:
    """Return the study's data, and the one method that `--method` names."""
    refuse_unused_flags(options, [options.method])
    data = read_study(options)
    method = make_method(options.method, options, data)
    return say_and_keep_notes(data, method.notes(count_missing(data.matrix.values))), method


def read_study(options: Namespace) -> StudyData:
    """Read the files that the flags name, say what was assumed, and return the validated data."""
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
    return say_and_keep_notes(
        replace(data, notes=on_reading, preprocessing=preprocessing), data.notes
    )


def read_dataset(options: Namespace) -> Dataset:
    """Read the data file by the flags. A matrix too large for --max-size stays on disk."""
    dataset = read(
        options.file,
        target=options.time or options.target,
        labels=options.labels,
        features_in=options.features_in,
        ignore=options.ignore,
        drop_unlabeled=options.drop_unlabeled,
        keep_unlabeled=options.command == "predict" and not options.drop_unlabeled,
        header=None if options.header is None else options.header == "yes",
        sheet=options.sheet,
        labels_sheet=options.labels_sheet,
        decimal=options.decimal,
        sep=options.sep,
        encoding=options.encoding,
        na=options.na,
        id_column=options.id_column,
        layer=options.layer,
        use_raw=options.use_raw,
        merge_repeats=options.merge_repeats,
        lazy=True,
        max_size=options.max_size,
    )
    X = dataset.X
    if isinstance(X, LazyMatrix) and not X.store.is_packed and X.fits():
        return replace(dataset, X=X.load())
    return dataset


def check_survival_flags(options: Namespace) -> None:
    if (options.time is None) != (options.event is None):
        raise ValueError("Survival needs both --time and --event.")
    if options.time and (options.target or options.target_type):
        raise ValueError("--time and --event are the target, so drop --target and --target-type.")


def without_named_columns(notes: Sequence[str], options: Namespace) -> list[str]:
    """Return the reader's notes, with the columns that flags name taken out of any "Left out"."""
    groups = getattr(options, "groups", None)
    named = [options.target, options.time, options.event, groups]
    named += [*(options.adjust_for or []), *(options.keep or [])]
    return [revised for note in notes if (revised := without_names(note, named))]


def input_files(options: Namespace) -> list[Path | None]:
    """List the files that the command may read, so that no output overwrites one."""
    annotate = Path(options.annotate) if options.annotate else None
    return [*list_files(options.file), options.labels, annotate, options.candidates]


def describe_reading(file: Path, dataset: Dataset) -> tuple[str, ...]:
    """Return a line on the data's size, and then the reader's notes."""
    n_samples, n_features = dataset.X.shape
    size = f"{n_samples:,} samples, {n_features:,} features"
    return f"{file.name}: {size}, {count_missing(dataset.X):,} missing values.", *dataset.notes


def count_missing(X: Any) -> int:
    if isinstance(X, LazyMatrix):
        return X.survey.n_missing if X.dtype.kind == "f" else 0
    values = stored_values(X)
    if values.dtype.kind != "f" or values.size == 0:
        return 0
    parts = chunks(len(values), values.size // len(values), _COUNTED_AT_ONCE)
    return sum(int(np.isnan(values[part]).sum()) for part in parts)


def say_and_keep_notes(data: StudyData, notes: Sequence[str]) -> StudyData:
    """Say the notes, and keep them for the report."""
    return data.with_notes(say_notes(notes))


def make_method(name: str, options: Namespace, data: StudyData) -> SelectionMethod:
    """Return the named method, given all the flags but those that belong to other methods."""
    own = dict(vars(options))
    for flag in own:
        users = _methods_with_flag(flag, options)
        if users and name not in users:
            own[flag] = None
    return find_method(name)(own, data.samples, data.kept)


def refuse_unused_flags(options: Namespace, names: Sequence[str]) -> None:
    """Raise for a flag that would do nothing for the named methods."""
    method_flag = "--methods" if options.command == "compare" else "--method"
    for flag, value in vars(options).items():
        users = _methods_with_flag(flag, options)
        if value is None or not users:
            continue
        n_using = len(set(names) & set(users))
        if n_using < (len(names) if flag in _FOR_ALL_OR_NONE else 1):
            spelled = "--" + flag.replace("_", "-")
            listed = " or ".join(filter(None, [", ".join(users[:-1]), users[-1]]))
            raise ValueError(f"{spelled} applies only to {method_flag} {listed}.")
    if options.measure not in (None, "mutual_info") and options.binning:
        raise ValueError("--binning applies only to --measure mutual_info.")
    if not all(takes_keep_and_adjust_for(name, options) for name in names):
        raise ValueError("--adjust-for needs --measure signed_correlation.")
    if options.bins and options.binning not in ("quantile", "uniform"):
        raise ValueError("--bins needs --binning quantile or uniform.")


def takes_keep_and_adjust_for(name: str, options: Namespace) -> bool:
    """Tell whether a method can honour any `--keep` and `--adjust-for`."""
    flags = find_method(name).flags
    if options.adjust_for and "measure" in flags and options.measure != "signed_correlation":
        return False
    return all(flag in flags for flag in _FOR_ALL_OR_NONE if getattr(options, flag))


def _methods_with_flag(flag: str, options: Namespace) -> list[str]:
    """List the methods that own a flag. The list is empty if the flag applies to all."""
    if flag == "class_weight" and options.command == "study":  # there it weighs the fitted rule
        return []
    return [name for name in METHODS if flag in find_method(name).flags]
