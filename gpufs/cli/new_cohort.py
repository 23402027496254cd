"""Reading the cohort that a signature is applied to, whose labels may be few or none."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.memory import parse_size
from gpufs._utils.names import find, listing
from gpufs.cli.reading import read_dataset
from gpufs.cli.signatures import kept_variables, with_features_of
from gpufs.io import Dataset
from gpufs.io.contents import Request
from gpufs.io.formats import read_labels
from gpufs.io.labels import LabelFile
from gpufs.io.limits import Limit
from gpufs.io.source import Source
from gpufs.io.variables import with_samples
from gpufs.signature.rule import Rule

_ASKS_FOR_SIDE = "--features-in rows|columns"  # in a reader's error


def read_new_cohort(rule: Rule, options: Namespace) -> tuple[Dataset, Dataset | None]:
    """Return all the samples, and those of them that have a label, if any do."""
    if options.labels and not (options.target or options.time):
        header = _read_label_file(options).header
        if kept := [name for name in kept_variables(rule) if find(name, header)]:
            # The reader joins a label file through a target, so a kept variable stands in.
            dataset = _read_right_way_round(rule, _changed(options, target=kept[0]))
            note = f"{options.labels.name} gives {listing(kept)}. Name any labels with --target."
            return replace(dataset, y=None, notes=(*dataset.notes, note)), None
    dataset = _read_right_way_round(rule, options)
    if dataset.y is None:
        return dataset, None
    has_label = pd.notna(dataset.y)
    return dataset, dataset if has_label.all() else with_samples(dataset, np.flatnonzero(has_label))


def _read_right_way_round(rule: Rule, options: Namespace) -> Dataset:
    """Read the file the way round in which it has most of the signature's features.

    Without labels a table often leaves its orientation open, but here the signature settles it.
    """
    if options.features_in:
        return read_dataset(options)
    readings: dict[str | None, Dataset] = {}
    problems: dict[str | None, str] = {}
    for side in (None, "rows", "columns"):
        try:
            dataset = readings[side] = read_dataset(_changed(options, features_in=side))
        except ValueError as problem:
            problems[side] = str(problem)
            continue
        if side and not rule.has_names and dataset.X.shape[0] == dataset.X.shape[1]:
            del readings[side]  # it would fit either way round
        elif _count_found(rule, dataset) == len(rule.names):
            return dataset

    best = max(readings.values(), key=lambda each: _count_found(rule, each), default=None)
    if best is not None and (None in readings or _count_found(rule, best)):
        return best
    of_either_side = problems.pop(None)
    if _ASKS_FOR_SIDE not in of_either_side or not (readings or problems):
        raise ValueError(of_either_side)
    if not readings and len(set(problems.values())) == 1:
        raise ValueError(problems.popitem()[1])
    faults = [f"With features in {side}: {problem}" for side, problem in problems.items()]
    for side, dataset in readings.items():
        if rule.has_names:
            fault = f"none is one of the signature's, which include {listing(rule.names, 3)}"
        else:
            fault = f"the signature, which goes by position, needs {rule.n_columns:,}"
        faults.append(f"With features in {side}: there are {dataset.X.shape[1]:,}, but {fault}.")
    raise ValueError(f"{options.file.name} fits neither way round. {' '.join(faults)}")


def _count_found(rule: Rule, dataset: Dataset) -> int:
    names = with_features_of(rule, dataset).feature_names
    if rule.has_names:
        return len(set(rule.names) & set(names))
    return len(rule.names) if len(names) == rule.n_columns else 0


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
