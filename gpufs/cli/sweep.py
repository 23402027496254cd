"""`gpufs sweep`."""

from argparse import Namespace

from gpufs.cli import output, runs
from gpufs.cli.messages import say
from gpufs.cli.prepare import input_files, prepare
from gpufs.studies.summary import findings, summarize, with_findings
from gpufs.studies.sweep import sweep, sweep_exhibits, sweep_rule, with_details
from gpufs.studies.verdict import Scoring


def run(options: Namespace) -> int:
    output.check_destinations([options.output, options.report, options.save], input_files(options))
    data, method = prepare(options)
    scoring = Scoring.check(options.scoring, data.target)
    validation = runs.cross_validation(options)
    with runs.working(options):
        say("Searching, then repeating the search inside each fold to estimate the error.")
        analysis = sweep(data, method, scoring, validation, options.one_standard_error)
        if options.report or (options.output and options.output.suffix.lower() == ".json"):
            say("Computing the error curve and the selection frequency.")
            analysis = with_details(analysis, method, validation, options.subsamples)

    summary = summarize(analysis) | runs.record(options)
    for finding in findings(summary):
        say(finding)
    if options.report:
        from gpufs.report.page import render_study  # matplotlib is slow to import

        output.write(options.report, render_study(summary, sweep_exhibits(analysis, method)))
    try:
        if options.save:
            rule = with_findings(sweep_rule(analysis, method), summary)
            runs.save_signature(rule, summary, options.save)
    finally:  # neither a refused signature nor a closed pipe may cost the other
        output.deliver(summary["candidates"], options.output, as_json=summary)
    return 0
