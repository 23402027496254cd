"""The commands that work on one labelled study: `study`, `select`, `sweep` and `compare`."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from gpufs._utils.extras import optional
from gpufs.cli import output
from gpufs.cli.messages import say
from gpufs.cli.prepare import (
    count_missing,
    input_files,
    make_method,
    prepare,
    read_study,
    refuse_unused_flags,
    say_and_keep_notes,
    takes_keep_and_adjust_for,
)
from gpufs.evaluation.compare import BASELINE, compare
from gpufs.evaluation.evaluate import CrossValidation
from gpufs.inputs.target import Classes
from gpufs.signature import file
from gpufs.signature.cv import SignatureCV
from gpufs.signature.estimator import rule_of
from gpufs.signature.rule import Rule
from gpufs.studies import METHODS
from gpufs.studies.study import N_SUBSAMPLES, run_study, with_record
from gpufs.studies.summary import describe_data, feature_rows, findings, summarize, with_findings
from gpufs.studies.sweep import sweep, sweep_exhibits, sweep_rule, with_details
from gpufs.studies.verdict import Scoring, judge_comparison

_DEFAULT_K = 50
_SEARCHING = "Searching, then repeating the search inside each fold to estimate the error."
_PATIENCE = 30  # seconds to wait for a scheduler, and for its first worker


def study_command(options: Namespace) -> int:
    """Fit a signature, estimate its error, and report on it."""
    output.check_destinations([options.output, options.report, options.save], input_files(options))
    if options.C or options.one_standard_error:
        flag = "--C" if options.C else "--one-standard-error"
        raise ValueError(f"{flag} is for gpufs sweep. To hold a study to few features, give -k.")
    data, method = prepare(options)
    signature = SignatureCV(
        method.selector(max(len(data.kept), 1)),
        n_features=options.k[0] if options.k and len(options.k) == 1 else options.k,
        class_weight=options.class_weight,
    )
    validation = _cross_validation(options)
    with _on_any_cluster(options):
        say(_SEARCHING)
        n_subsamples = options.subsamples or N_SUBSAMPLES
        study = run_study(data, signature, options.scoring, validation, n_subsamples)

    study = with_record(study, **output.record_of_run(options))
    for finding in findings(study.summary):
        say(finding)
    if options.report:
        study.save_report(options.report)
        say(f"Wrote {options.report}.")
    if options.save:
        _save_signature(rule_of(study.signature), study.summary, options.save)
    output.write_table(study.summary["features"], options.output, as_json=study.summary)
    return 0


def select_command(options: Namespace) -> int:
    """Rank the features."""
    output.check_destinations([options.output], input_files(options))
    data, method = prepare(options)
    k = min(options.k or max(_DEFAULT_K, len(data.kept)), data.matrix.n_features)
    if options.k and options.k > k:
        options.warnings.add(
            f"-k is {options.k}, but there are only {k} features, so all are listed."
        )
    selection = method.select(data, k)
    if selection.remark:
        say(selection.remark)
    rows = feature_rows(data, selection)
    output.write_table(rows, options.output, as_json=rows)
    return 0


def sweep_command(options: Namespace) -> int:
    """Tune one method's parameters, estimate its error, and report on it."""
    output.check_destinations([options.output, options.report, options.save], input_files(options))
    data, method = prepare(options)
    scoring = Scoring.check(options.scoring, data.target)
    validation = _cross_validation(options)
    with _on_any_cluster(options):
        say(_SEARCHING)
        analysis = sweep(data, method, scoring, validation, options.one_standard_error)
        if options.report or (options.output and options.output.suffix.lower() == ".json"):
            say("Computing the error curve and the selection frequency.")
            analysis = with_details(analysis, method, validation, options.subsamples)

    summary = summarize(analysis) | output.record_of_run(options)
    for finding in findings(summary):
        say(finding)
    if options.report:
        from gpufs.report.page import render_study  # matplotlib is slow to import

        output.write(options.report, render_study(summary, sweep_exhibits(analysis, method)))
    try:  # a refused signature must not cost the user the table
        if options.save:
            rule = with_findings(sweep_rule(analysis, method), summary)
            _save_signature(rule, summary, options.save)
    finally:  # the table comes last, since a closed pipe ends the command
        output.write_table(summary["candidates"], options.output, as_json=summary)
    return 0


def compare_command(options: Namespace) -> int:
    """Score several methods on the same folds."""
    output.check_destinations([options.output, options.report], input_files(options))
    names = options.methods or [
        name for name in METHODS if takes_keep_and_adjust_for(name, options)
    ]
    refuse_unused_flags(options, names)
    data = read_study(options)
    if not options.methods and not isinstance(data.target, Classes):
        names = [name for name in names if name != "l1svm"]
    methods = {name: make_method(name, options, data) for name in [*names, BASELINE]}
    n_missing = count_missing(data.matrix.values)
    notes = [f"{name}: {note}" for name in methods for note in methods[name].notes(n_missing)]
    data = say_and_keep_notes(data, notes)
    scoring = Scoring.check(options.scoring, data.target)

    with _on_any_cluster(options):
        comparison = compare(
            {name: method.selector(max(len(data.kept), 1)) for name, method in methods.items()},
            data.matrix,
            data.target,
            n_features=options.k,
            cv=scoring.folds(data.samples, options.folds, options.seed),
            scoring=scoring.name,
            n_repeats=options.repeats,
            random_state=options.seed,
            **data.fit_arguments,
            **_worker_options(options),
        )
        findings = judge_comparison(comparison, methods, data, scoring)
    summary = {
        "data": describe_data(data),
        "findings": findings,
        "scoring": scoring.name,
        "baseline_score": scoring.of_chance(data.target).item(),
        "n_folds": len(comparison.splits),
        "results": _plain_rows(comparison.to_frame()),
        **output.record_of_run(options),
    }
    for finding in summary["findings"]:
        say(finding)
    if options.report:
        from gpufs.report.page import render_comparison  # matplotlib is slow to import

        output.write(options.report, render_comparison(comparison, summary))
    output.write_table(summary["results"], options.output, as_json=summary)
    return 0


def _plain_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows as plain values, with None for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _worker_options(options: Namespace) -> dict[str, Any]:
    return {
        "n_jobs": -1 if options.scheduler else options.jobs,
        "progress": not options.no_progress,
    }


def _cross_validation(options: Namespace) -> CrossValidation:
    return CrossValidation(
        cv=options.folds,
        n_repeats=options.repeats,
        n_permutations=options.permutations,
        random_state=options.seed,
        **_worker_options(options),
    )


@contextmanager
def _on_any_cluster(options: Namespace) -> Iterator[None]:
    """Inside a `with` block, send the folds to the Dask cluster of `--scheduler`, if any."""
    if options.scheduler is None:
        yield
        return
    distributed = optional("distributed", "--scheduler", "dask")
    with distributed.Client(options.scheduler, timeout=_PATIENCE) as client:
        client.wait_for_workers(1, timeout=_PATIENCE)
        with joblib.parallel_config(backend="dask"):
            yield


def _save_signature(rule: Rule, summary: dict[str, Any], path: Path) -> None:
    """Write a rule, with the command that made it."""
    made_by = {key: summary["provenance"][key] for key in ("file", "command")}
    output.write(path, file.to_json(replace(rule, provenance=rule.provenance | made_by)))
