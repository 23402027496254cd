"""`gpufs compare`."""

from argparse import Namespace
from typing import Any

import pandas as pd

from gpufs.cli import output, runs
from gpufs.cli.messages import say
from gpufs.cli.methods import make_method, refuse_idle_flags, takes_the_variables
from gpufs.cli.prepare import count_missing, input_files, read_study, with_notes
from gpufs.evaluation.compare import BASELINE, compare
from gpufs.inputs.target import Classes
from gpufs.studies import METHODS
from gpufs.studies.summary import describe_data
from gpufs.studies.verdict import Scoring, judge_comparison


def run(options: Namespace) -> int:
    output.check_destinations([options.output, options.report], input_files(options))
    names = options.methods or [name for name in METHODS if takes_the_variables(name, options)]
    refuse_idle_flags(options, names)
    data = read_study(options)
    if not options.methods and not isinstance(data.target, Classes):
        names = [name for name in names if name != "l1svm"]
    methods = {name: make_method(name, options, data) for name in [*names, BASELINE]}
    n_missing = count_missing(data.matrix.values)
    notes = [f"{name}: {note}" for name in methods for note in methods[name].notes(n_missing)]
    data = with_notes(data, notes)
    scoring = Scoring.check(options.scoring, data.target)

    with runs.working(options):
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
            **runs.workers(options),
        )
        findings = judge_comparison(comparison, methods, data, scoring)
    summary = {
        "data": describe_data(data),
        "findings": findings,
        "scoring": scoring.name,
        "baseline_score": scoring.of_chance(data.target).item(),
        "n_folds": len(comparison.splits),
        "results": _rows(comparison.to_frame()),
        **runs.record(options),
    }
    for finding in summary["findings"]:
        say(finding)
    if options.report:
        from gpufs.report.page import render_comparison  # matplotlib is slow to import

        output.write(options.report, render_comparison(comparison, summary))
    output.deliver(summary["results"], options.output, as_json=summary)
    return 0


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return plain values, with None for NaN."""
    return table.astype(object).where(table.notna(), None).to_dict("records")
