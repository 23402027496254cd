"""`gpufs predict`: reading a new cohort, whose labels may be few or none, and applying a rule."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpufs._utils.errors import Note, OptionError, changes_answer
from gpufs._utils.names import find, listing
from gpufs._utils.warnings import muted
from gpufs.cli import output
from gpufs.cli.messages import in_flags, say, say_notes
from gpufs.cli.prepare import (
    check_survival_flags,
    describe_reading,
    read_dataset,
    without_named_columns,
)
from gpufs.inputs.target import Survival
from gpufs.io import Dataset, variables
from gpufs.io.companions import list_files
from gpufs.io.contents import ReadRequest
from gpufs.io.formats import read_labels
from gpufs.io.labels import LabelFile
from gpufs.io.source import SizeLimit
from gpufs.io.variables import has_feature_names
from gpufs.scoring.metrics import probabilities_of
from gpufs.signature import file, matching
from gpufs.signature.adapting import adapt_rule
from gpufs.signature.checks import check_values, warn_of_history
from gpufs.signature.cohort import count_recognised, read_cohort
from gpufs.signature.file import read_rule
from gpufs.signature.rule import Rule
from gpufs.signature.table import as_table
from gpufs.signature.validation import UnscorableError, Validation, validate_decisions
from gpufs.studies.data import take_confounders, with_survival

_ROW = "row of the cohort"  # an annotation that keeps each sample's row when others are dropped
_NOT_IN_METRICS = ("brier_score", "calibration_slope", "hazard_ratio")


def predict_command(options: Namespace) -> int:
    """Apply a saved signature to a cohort, and score it if there are labels."""
    inputs = [options.signature, *list_files(options.file), options.labels]
    output.check_destinations([options.output, options.report, options.save], inputs)
    check_survival_flags(options)
    rule = read_rule(options.signature)
    _check_flags(rule, options)
    dataset = _read_new_cohort(rule, options)
    notes = _say_notes(rule, dataset, options)
    if dataset.y is None and (options.report or options.adjust_for or options.groups):
        raise ValueError(
            "--report, --adjust-for and --groups are for scoring the predictions, so name the "
            f"labels with {'--time and --event' if rule.kind == Survival.kind else '--target'}."
        )
    dataset = _without_named_variables(rule, dataset, options)

    _check_positions(rule, dataset, options)
    cohort = read_cohort(rule, dataset, may_lack=options.adapt)
    _warn_of_other_layer(rule, options)
    warn_of_history(rule, cohort.values)
    if options.adapt:
        rule = adapt_rule(rule, cohort, options.shares)
        say(f"Adapted to the means and scales of these {len(cohort.values):,} samples.")
        with muted():  # the features are found as before
            cohort = read_cohort(rule, dataset)
    check_values(rule, cohort.values, cohort.reference, cohort.depths)
    decisions = rule.decisions(cohort.values)
    validation = _validate(rule, dataset, decisions, options)

    rows = _prediction_rows(rule, dataset, decisions)
    summary = {"predictions": rows, "metrics": [], "warnings": options.warnings.given}
    if validation is not None:
        for line in repr(validation).splitlines():
            say(line)
        summary |= {
            "metrics": _metrics(validation, rule),
            "validation": _validation_figures(validation),
        }
    if options.save:
        output.write(options.save, file.to_json(rule))
    if options.report and validation is not None:
        data = validation.summary["data"] | {
            "notes": notes,
            "notes_to_check": list(filter(changes_answer, notes)),
        }
        page = validation.summary | {"data": data} | output.record_of_run(options)
        replace(validation, summary=page).save_report(options.report)
        say(f"Wrote {options.report}.")
    output.write_table(rows, options.output, as_json=summary)
    return 0


def _check_flags(rule: Rule, options: Namespace) -> None:
    is_survival = rule.kind == Survival.kind
    if options.time and not is_survival:
        raise ValueError("This signature is not for survival. Name its labels with --target.")
    if options.target and is_survival:
        raise ValueError("This signature is for survival. Name its labels with --time and --event.")
    if options.target_type not in (None, rule.kind):
        raise ValueError(f"This signature's target is {rule.kind}, so drop --target-type.")
    if (options.shares or options.save) and not options.adapt:
        raise ValueError(f"--{'shares' if options.shares else 'save'} needs --adapt.")


def _read_new_cohort(rule: Rule, options: Namespace) -> Dataset:
    """Read the cohort, keeping the samples that have no label."""
    if options.labels and not (options.target or options.time):
        header = _read_label_file(options).header
        if kept := [name for name in map(str, rule.recorded("kept", list)) if find(name, header)]:
            # The reader joins a label file through a target, so a kept variable stands in.
            dataset = _read_right_way_round(rule, _with_flags(options, target=kept[0]))
            note = f"{options.labels.name} gives {listing(kept)}. Name any labels with --target."
            return replace(dataset, y=None, notes=(*dataset.notes, note))
    return _read_right_way_round(rule, options)


def _check_positions(rule: Rule, dataset: Dataset, options: Namespace) -> None:
    """If the signature or the file has no names, check that features can be matched by position."""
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
            dataset = readings[side] = read_dataset(_with_flags(options, features_in=side))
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
    first_problem = problems.pop(None)
    asks_for_side = isinstance(first_problem, OptionError) and first_problem.option == "features_in"
    if not asks_for_side or not (readings or problems):
        raise first_problem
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
    request = ReadRequest(
        target=options.time or options.target,
        sheet=options.labels_sheet,
        id_column=options.id_column,
        limit=SizeLimit.parse(options.max_size),
    )
    return read_labels(options.labels, request, options.encoding)


def _with_flags(options: Namespace, **changes: Any) -> Namespace:
    return Namespace(**vars(options) | changes)


def _warn_of_other_layer(rule: Rule, options: Namespace) -> None:
    """Warn if the signature was fitted on another matrix of an .h5ad file than is read now.

    The matrices of one file are usually on different scales.
    """
    if options.file.suffix.lower() != ".h5ad" or options.layer or options.use_raw:
        return
    if rule.provenance.get("use_raw"):
        flag = "--use-raw"
    elif layer := rule.provenance.get("layer"):
        flag = f"--layer {layer}"
    else:
        return
    options.warnings.add(f"The signature was fitted with {flag}, but this reads the file's X.")


def _say_notes(rule: Rule, dataset: Dataset, options: Namespace) -> tuple[Note, ...]:
    named = Namespace(**vars(options), keep=rule.recorded("kept", list))
    notes = without_named_columns(describe_reading(options.file, dataset), named)
    if rule.merges_repeats and matching.repeated_stems(dataset.feature_names.tolist()):
        notes = [*notes, "The signature then averages the repeats of a name, as in training."]
    if rule.kind == Survival.kind:
        offer = "To score the predictions, name the outcome with --time and --event."
        notes = [offer if getattr(note, "kind", None) == "no labels" else note for note in notes]
    return say_notes(notes)


def _without_named_variables(rule: Rule, dataset: Dataset, options: Namespace) -> Dataset:
    """Move the variables that flags name out of X, unless the signature uses them as features."""
    named = [("event", options.event), ("groups", options.groups)]
    named += [("covariates", name) for name in options.adjust_for or []]
    for option, name in named:
        if name:
            without = variables.take_variable(dataset, name, option)[0]
            if not (rule.has_names and _holds_a_feature(rule, dataset, without, name)):
                dataset = without
    return dataset


def _holds_a_feature(rule: Rule, dataset: Dataset, without: Dataset, variable: str) -> bool:
    """Tell whether the signature needs the column of X that is named like a variable.

    `without` is the data set with that column taken out.
    """
    if variables.find_annotation(dataset, variable) is not None:
        return True  # as the gene TP53 is, beside the label file's mutation status
    names = dataset.feature_names
    alleles = matching.wanted_alleles(rule)
    columns = matching.match(
        rule.names, names.tolist(), dataset.feature_annotations, alleles
    ).columns
    return not set(names[columns[columns != matching.ABSENT]]) <= set(without.feature_names)


def _validate(
    rule: Rule, dataset: Dataset, decisions: np.ndarray, options: Namespace
) -> Validation | None:
    """Score the samples that have labels, or return None if they allow no score."""
    if dataset.y is None:
        return None
    dataset = replace(dataset, annotations=dataset.annotations | {_ROW: np.arange(len(decisions))})
    labelled = variables.with_samples(dataset, np.flatnonzero(pd.notna(dataset.y)))
    if options.time:
        n_timed = labelled.X.shape[0]
        labelled = with_survival(labelled, options.time, options.event, drop_unlabeled=True)
        if n_lacking := n_timed - labelled.X.shape[0]:
            say(f"{n_lacking:,} sample(s) lack {options.event!r}. They are only predicted.")
    covariates = groups = None
    if options.adjust_for:
        covariates = take_confounders(labelled, options.adjust_for)[1]
    if options.groups:
        groups = variables.take_variable(labelled, options.groups, "groups")[1]
        variables.require_values(labelled, groups, options.groups, "groups")
    try:
        if rule.kind == Survival.kind and not options.time:
            raise UnscorableError("That would need --time and --event.")
        own = decisions[labelled.annotations[_ROW]]
        return validate_decisions(rule, own, labelled.y, covariates, groups)
    except UnscorableError as error:
        if options.report:
            raise
        options.warnings.add(f"The predictions are not scored. {in_flags(error)}")
        return None


def _metrics(validation: Validation, rule: Rule) -> list[dict[str, Any]]:
    """Return the JSON key "metrics", which has fewer scores than "validation", named by title."""
    rows = [
        {"name": row["title"]} | {k: row[k] for k in ("value", "low", "high")}
        for row in validation.summary["scores"]
        if row["name"] not in _NOT_IN_METRICS
    ]
    is_one_class = rule.classes is not None and "balanced_accuracy" not in validation.scores
    return rows[:1] if is_one_class else rows


def _validation_figures(validation: Validation) -> dict[str, Any]:
    return {
        "scores": validation.scores,
        "positive_class": validation.positive_class,
        "confusion": dict(validation.exhibits.get("confusion", [])) or None,
        "log_rank_p_value": validation.log_rank_p_value,
        "added_value_p_value": validation.added_value_p_value,
    }


def _prediction_rows(rule: Rule, dataset: Dataset, decisions: np.ndarray) -> list[dict[str, Any]]:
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
