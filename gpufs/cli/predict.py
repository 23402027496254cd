"""`gpufs predict`."""

import warnings
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from gpufs._utils.names import find, listing
from gpufs.cli import output
from gpufs.cli.messages import say
from gpufs.cli.new_cohort import read_new_cohort
from gpufs.cli.prepare import check_survival_flags, describe_reading, without_named_columns
from gpufs.cli.signatures import added_features, as_text, kept_variables, with_features_of
from gpufs.inference.intervals import Interval, score_cohort
from gpufs.inputs.matrix import check_matrix
from gpufs.inputs.target import Classes, Continuous, Survival, Target
from gpufs.io import Dataset
from gpufs.io.companions import list_files
from gpufs.io.variables import has_feature_names, take_variable
from gpufs.scoring.metrics import probabilities_of
from gpufs.signature.cohort import values_of
from gpufs.signature.estimator import read_rule
from gpufs.signature.rule import Rule
from gpufs.studies.data import with_survival


def run(options: Namespace) -> int:
    inputs = [options.signature, *list_files(options.file), options.labels]
    output.check_destinations([options.output], inputs)
    check_survival_flags(options)
    rule = read_rule(options.signature)
    _check_flags(rule, options)
    dataset, labelled = read_new_cohort(rule, options)
    _say_notes(rule, dataset, options)

    values = _values(rule, dataset, options)
    decisions = rule.decisions(values)
    is_centred = np.allclose(rule.standardized(values).mean(axis=0), 0)
    if is_centred and len(values) == rule.provenance.get("samples"):
        options.warnings.add(
            "These seem to be the samples that the signature was fitted on, so it will predict "
            "them far better than new ones."
        )
    _check_matrix_of_file(rule, options)
    if rule.provenance.get("beats_chance") is False:
        options.warnings.add("In its own study, this signature predicted no better than chance.")
    if rule.provenance.get("is_due_to_covariates") is True:
        options.warnings.add(
            "In its own study, this signature's features were not shown to add to the variables "
            "that were kept or adjusted for."
        )
    scores = [] if labelled is None else _score(rule, labelled, options)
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


def _check_matrix_of_file(rule: Rule, options: Namespace) -> None:
    """An .h5ad file holds several matrices, which are usually on different scales."""
    layer = rule.provenance.get("layer")
    flag = "--use-raw" if rule.provenance.get("use_raw") else layer and f"--layer {layer}"
    if flag and options.file.suffix.lower() == ".h5ad" and not (options.layer or options.use_raw):
        options.warnings.add(f"The signature was fitted with {flag}, but this reads the file's X.")


def _say_notes(rule: Rule, dataset: Dataset, options: Namespace) -> None:
    named = Namespace(event=options.event, adjust_for=None, keep=kept_variables(rule))
    for note in without_named_columns(describe_reading(options.file, dataset), named):
        if rule.kind == Survival.kind and "--target" in note:
            say("To score the predictions, name the outcome with --time and --event.")
        else:
            say(note)


def _values(rule: Rule, dataset: Dataset, options: Namespace) -> np.ndarray:
    has_names = has_feature_names(dataset)
    if options.time:
        dataset = take_variable(dataset, options.event, "event")[0]
    dataset = with_features_of(rule, dataset)
    if not (rule.has_names and has_names):
        _check_positions(rule, dataset, options)
    names = dataset.feature_names if rule.has_names or has_names else None
    return values_of(rule, replace(check_matrix(dataset.X), names=names))


def _check_positions(rule: Rule, dataset: Dataset, options: Namespace) -> None:
    """Check a signature or a file without names, whose numbers only say where a column stands."""
    names = dataset.feature_names
    if rule.has_names:
        finding = f"The signature finds its features by name, but {options.file.name} has none."
        if len(names) != rule.n_columns or not set(rule.names) <= set(names):
            raise ValueError(f"{finding} Give it names, such as {listing(rule.names, 3)}.")
        options.warnings.add(f"{finding} Check that its columns' numbers are those names.")
    elif missing := [name for name in added_features(rule) if name not in names]:
        raise ValueError(f"The data lacks the signature's kept variables: {listing(missing)}.")
    elif len(names) != rule.n_columns:
        raise ValueError(
            f"The signature is from a file without names, so it finds its features by position. "
            f"It needs {rule.n_columns:,}, but {options.file.name} has {len(names):,}. Name any "
            "column that is no feature with --target or --ignore."
        )


def _score(rule: Rule, labelled: Dataset, options: Namespace) -> list[Interval]:
    if options.time:
        n_timed = labelled.X.shape[0]
        labelled = with_survival(labelled, options.time, options.event, drop_unlabeled=True)
        if n_lacking := n_timed - labelled.X.shape[0]:
            say(f"{n_lacking:,} sample(s) lack {options.event!r}. They are only predicted.")
    with warnings.catch_warnings():  # all the samples have given them
        warnings.simplefilter("ignore")
        decisions = rule.decisions(_values(rule, labelled, options))
    y = labelled.y
    assert y is not None
    target: Target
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
    if isinstance(target, Survival) and not target.has_comparable_pair:
        options.warnings.add("There is no concordance, since no sample outlasts an event.")
    elif isinstance(target, Continuous) and np.ptp(target.values) == 0:
        options.warnings.add("There is no R², since the labels do not vary.")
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
        if rule.has_probabilities:
            for name, values in zip(rule.classes, probabilities_of(decisions).T, strict=True):
                columns[f"probability_{name}"] = values.tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
