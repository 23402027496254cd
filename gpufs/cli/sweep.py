"""`gpufs sweep`."""

from argparse import Namespace
from typing import Any

from gpufs.cli import output, pitfalls, runs
from gpufs.cli.messages import say
from gpufs.cli.prepare import input_files, prepare
from gpufs.cli.signatures import rule_of
from gpufs.report.analysis import add_details, analyse
from gpufs.report.folds import Folds
from gpufs.report.scoring import Scoring
from gpufs.report.summary import summarize
from gpufs.signature import file


def run(options: Namespace) -> int:
    output.check_destinations([options.output, options.report, options.save], input_files(options))
    cohort, method = prepare(options)
    scoring = Scoring.check(options.scoring, cohort)
    pitfalls.check_validation(cohort, options)
    search = method.search(one_standard_error=options.one_standard_error, **runs.workers(options))
    details = None
    with runs.working(options):
        say("Searching, then repeating the search inside each fold to estimate the error.")
        analysis = analyse(
            cohort,
            method,
            search,
            scoring,
            Folds.of(cohort.samples, options.folds, options.seed, scoring.name),
            n_repeats=options.repeats,
            n_permutations=options.permutations,
        )
        if options.report or (options.output and options.output.suffix.lower() == ".json"):
            say("Computing the error curve and the selection frequency.")
            details = add_details(analysis, options.subsamples, options.seed)

    summary = summarize(analysis, details) | runs.record(options)
    _say_findings(summary)
    if options.report and details:
        from gpufs.report.page import render_sweep  # matplotlib is slow to import

        output.write(options.report, render_sweep(analysis, details, summary))
    try:
        if options.save:
            output.write(options.save, file.to_json(rule_of(analysis, summary, options)))
    finally:  # neither a refused signature nor a closed pipe may cost the other
        output.deliver(summary["candidates"], options.output, as_json=summary)
    return 0


def _say_findings(summary: dict[str, Any]) -> None:
    chosen = ", ".join(f"{name} = {value:.4g}" for name, value in summary["chosen"].items())
    estimate = summary["nested_error"]
    say(
        f"Chose {chosen}. Nested error ({summary['error_measure']}): {estimate['mean_error']:.3g}, "
        f"with a standard error of {estimate['standard_error']:.2g}. The baseline, without "
        f"features, is {summary['baseline_error']:.3g}."
    )
    if estimate["spread"] is not None:
        repeats = estimate["repeats"]
        say(
            f"That is the mean of {len(repeats)} repeats, which range from {min(repeats):.3g} to "
            f"{max(repeats):.3g}, with a standard deviation of {estimate['spread']:.2g}."
        )
    say(f"{summary['verdict']['headline']} {summary['verdict']['reason']}")
