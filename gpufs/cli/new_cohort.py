"""Reading the cohort that a signature is applied to, whose labels may be few or none."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from gpufs._utils.errors import OptionError
from gpufs._utils.memory import parse_size
from gpufs._utils.names import find, listing
from gpufs.cli.messages import in_flags
from gpufs.cli.reading import read_dataset
from gpufs.io import Dataset
from gpufs.io.contents import Request
from gpufs.io.formats import read_labels
from gpufs.io.labels import LabelFile
from gpufs.io.limits import Limit
from gpufs.io.source import Source
from gpufs.io.variables import has_feature_names
from gpufs.signature.cohort import count_recognised
from gpufs.signature.rule import Rule
from gpufs.signature.table import as_table


def read_new_cohort(rule: Rule, options: Namespace) -> Dataset:
    """Return all the samples, with or without a label."""
    if options.labels and not (options.target or options.time):
        header = _read_label_file(options).header
        if kept := [name for name in map(str, rule.recorded("kept", list)) if find(name, header)]:
            # The reader joins a label file through a target, so a kept variable stands in.
            dataset = _read_right_way_round(rule, _changed(options, target=kept[0]))
            note = f"{options.labels.name} gives {listing(kept)}. Name any labels with --target."
            return replace(dataset, y=None, notes=(*dataset.notes, note))
    return _read_right_way_round(rule, options)


def check_positions(rule: Rule, dataset: Dataset, options: Namespace) -> None:
    """Check a signature or a file without names, whose numbers only say where a column stands."""
    if rule.has_names and has_feature_names(dataset):
        return
    added = list(map(str, rule.recorded("added_features", list)))
    n_needed = rule.n_columns - len(added)
    table = as_table(rule, dataset)
    n_features = table.matrix.n_features
    if rule.has_names:
        finding = f"The signature finds its features by name, but {options.file.name} has none."
        if n_features != n_needed or not set(rule.names) <= {*table.names, *added}:
            raise ValueError(f"{finding} Give it names, such as {listing(rule.names, 3)}.")
        options.warnings.add(f"{finding} Check that its columns' numbers are those names.")
        return
    known = [*table.variables, *table.names]
    if missing := [name for name in added if not find(name.partition("=")[0], known)]:
        raise ValueError(f"The data lacks the signature's kept variables: {listing(missing)}.")
    if n_features + sum(name not in table.names for name in added) != rule.n_columns:
        raise ValueError(
            f"The signature is from a file without names, so it finds its features by position. "
            f"It needs {n_needed:,}, but {options.file.name} has {n_features:,}. Name any column "
            "that is no feature with --target or --ignore."
        )


def _read_right_way_round(rule: Rule, options: Namespace) -> Dataset:
    """Read the file the way round in which it has most of the signature's features.

    Without labels a table often leaves its orientation open, but here the signature settles it.
    """
    if options.features_in:
        return read_dataset(options)
    readings: dict[str | None, Dataset] = {}
    problems: dict[str | None, ValueError] = {}
    for side in (None, "rows", "columns"):
        try:
            dataset = readings[side] = read_dataset(_changed(options, features_in=side))
        except ValueError as problem:
            problems[side] = problem
            continue
        if side and not rule.has_names and dataset.X.shape[0] == dataset.X.shape[1]:
            del readings[side]  # it would fit either way round
        elif count_recognised(rule, dataset) == len(rule.names):
            return dataset

    best = max(readings.values(), key=lambda each: count_recognised(rule, each), default=None)
    if best is not None and (None in readings or count_recognised(rule, best)):
        return best
    of_either_side = problems.pop(None)
    asks_for_side = (
        isinstance(of_either_side, OptionError) and of_either_side.option == "features_in"
    )
    if not asks_for_side or not (readings or problems):
        raise of_either_side
    if not readings and len(set(map(str, problems.values()))) == 1:
        raise problems.popitem()[1]
    faults = [f"With features in {side}: {in_flags(problem)}" for side, problem in problems.items()]
    for side, dataset in readings.items():
        if rule.has_names:
            fault = f"none is one of the signature's, which include {listing(rule.names, 3)}"
            fault += f"; they are named like {listing(dataset.feature_names.tolist(), 3)}"
        else:
            fault = f"the signature, which goes by position, needs {rule.n_columns:,}"
        faults.append(f"With features in {side}: there are {dataset.X.shape[1]:,}, but {fault}.")
    remedy = " If another column has the signature's names, name it with --id-column."
    raise ValueError(f"{options.file.name} fits neither way round. {' '.join(faults)}{remedy}")


def _read_label_file(options: Namespace) -> LabelFile:
    request = Request(
        target=options.time or options.target,
        sheet=options.labels_sheet,
        id_column=options.id_column,
        limit=Limit(parse_size("max_size", options.max_size)),
        notes=[],
    )
    source = Source(options.labels, request.limit, request.notes, other_encoding=options.encoding)
    return read_labels(source, request)


def _changed(options: Namespace, **changes: Any) -> Namespace:
    return Namespace(**vars(options) | changes)
