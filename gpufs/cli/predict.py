"""`gpufs predict`."""

from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from gpufs.cli import output, variables
from gpufs.cli.messages import say
from gpufs.cli.prepare import describe_reading
from gpufs.cli.reading import read_dataset
from gpufs.cli.signatures import as_text, with_features_of
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.target import Classes, Continuous, Survival, Target
from gpufs.io import Dataset
from gpufs.io.names import find, listing
from gpufs.scoring.intervals import Interval, score_cohort
from gpufs.signature.cohort import values_of
from gpufs.signature.estimator import read_rule
from gpufs.signature.rule import Rule


def run(options: Namespace) -> int:
    output.check_destinations([options.output], [options.signature, options.file, options.labels])
    variables.check_survival_flags(options)
    rule = read_rule(options.signature)
    _check_flags(rule, options)
    dataset = _read_with_features_of(rule, options)
    for note in describe_reading(options.file, dataset):
        say(note)
    if options.time:
        dataset = variables.with_survival(dataset, options)
    dataset = with_features_of(rule, dataset)

    _check_positions(rule, dataset, options)
    names = dataset.feature_names if rule.has_names else None
    values = values_of(rule, replace(check_matrix(dataset.X), names=names))
    decisions = rule.decisions(values)
    is_centred = np.allclose(rule.standardized(values).mean(axis=0), 0)
    if is_centred and len(values) == rule.provenance.get("samples"):
        options.warnings.add(
            "These seem to be the samples that the signature was fitted on, so it will predict "
            "them far better than new ones."
        )
    if rule.provenance.get("beats_chance") is False:
        options.warnings.add("In its own study, this signature predicted no better than chance.")
    scores = _score(rule, dataset, decisions, options)
    for each in scores:
        say(f"{each.name}: {each.value:.3f} (95% interval {each.low:.3f} to {each.high:.3f})")

    rows = _rows(rule, dataset, decisions)
    summary = {
        "predictions": rows,
        "metrics": [asdict(each) for each in scores],
        "warnings": options.warnings.given,
    }
    output.deliver(rows, options.output, as_json=summary)
    return 0


def _check_flags(rule: Rule, options: Namespace) -> None:
    is_survival = rule.kind == Survival.kind
    if options.time and not is_survival:
        raise ValueError("This signature is not for survival. Name its labels with --target.")
    if options.target and is_survival:
        raise ValueError("This signature is for survival. Name its labels with --time and --event.")
    if options.target_type not in (None, rule.kind):
        raise ValueError(f"This signature's target is {rule.kind}, so drop --target-type.")


def _read_with_features_of(rule: Rule, options: Namespace) -> Dataset:
    """Read the file the way round in which it has most of the signature's features.

    Without labels a table often leaves its orientation open, but here the names settle it.
    """
    if options.features_in or not rule.has_names:
        return read_dataset(options)
    readings = []
    problems = []
    for side in (None, "rows", "columns"):
        try:
            dataset = read_dataset(Namespace(**vars(options) | {"features_in": side}))
        except ValueError as problem:
            problems.append(problem)
            continue
        n_found = len(set(rule.names) & set(with_features_of(rule, dataset).feature_names))
        if n_found == len(rule.names):
            return dataset
        readings.append((n_found, dataset))
    if not readings:
        raise problems[0]
    return max(readings, key=lambda reading: reading[0])[1]


def _check_positions(rule: Rule, dataset: Dataset, options: Namespace) -> None:
    """A file without names numbers its features, which then say only where a column stands."""
    names = list(dataset.feature_names)
    is_numbered = names == [str(k) for k in range(len(names))]
    is_numbered |= names == [str(k + 1) for k in range(len(names))]
    if rule.has_names and is_numbered and len(names) != rule.n_columns:
        options.warnings.add(
            f"The features are named by position, but there are {len(names):,} where the training "
            f"data had {rule.n_columns:,}. Check that the same numbers mean the same features."
        )


def _score(
    rule: Rule, dataset: Dataset, decisions: np.ndarray, options: Namespace
) -> list[Interval]:
    y = dataset.y
    target: Target
    if y is None:
        return []
    if rule.classes is not None:
        numbers = _class_numbers(y, rule.classes, options)
        is_known = numbers >= 0
        if not is_known.any():
            return []
        return score_cohort(Classes(numbers[is_known], rule.classes), decisions[is_known])
    if options.time:
        target = Survival(values=y["time"], events=y["event"])
    elif rule.kind == Continuous.kind and y.dtype.kind in "iuf":
        target = Continuous(y.astype(np.float64))
    else:
        needed = "--time and --event" if rule.kind == Survival.kind else "labels that are numbers"
        options.warnings.add(f"The predictions are not scored, which would need {needed}.")
        return []
    return score_cohort(target, decisions)


def _class_numbers(y: np.ndarray, classes: np.ndarray, options: Namespace) -> np.ndarray:
    """Return each label's place among the signature's classes, or −1."""
    known = [as_text(name) for name in classes]
    labels, places = np.unique([as_text(label) for label in y], return_inverse=True)
    matches = [find(label, known) for label in labels.tolist()]
    numbers = np.array([found[0] if len(found) == 1 else -1 for found in matches])
    if (numbers < 0).any():
        options.warnings.add(
            f"{np.sum(numbers[places] < 0):,} of {len(y):,} samples are not scored, since their "
            f"labels, {listing([*labels[numbers < 0]])}, are none of the signature's classes: "
            f"{listing(known)}."
        )
    return numbers[places]


def _rows(rule: Rule, dataset: Dataset, decisions: np.ndarray) -> list[dict[str, Any]]:
    ids = dataset.sample_ids
    columns = {
        "sample": range(1, len(decisions) + 1) if ids is None else ids.tolist(),
        "prediction": rule.predictions(decisions).tolist(),
    }
    if rule.classes is not None:  # two classes have one score, which favours the second
        scored = rule.classes[-decisions.shape[1] :]
        for name, values in zip(scored, decisions.T, strict=True):
            columns[f"score_{name}"] = values.tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
