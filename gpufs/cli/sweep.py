"""`gpufs sweep`."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib

from gpufs import L1SVCCV, QPFSCV
from gpufs.cli import output
from gpufs.cli.study import load, method_options
from gpufs.extras import optional
from gpufs.report.analysis import Analyst
from gpufs.report.summary import summarize

_PATIENCE = 30  # seconds to wait for a scheduler, and for its first worker


def run(options: Namespace) -> int:
    output.check_destinations([options.output, options.report], [options.file, options.labels])
    search, study = _search(options), load(options)
    detailed = options.report or (options.output and options.output.suffix.lower() == ".json")
    with _cluster(options.scheduler):
        analyst = Analyst(study, search, options.folds, options.seed)
        output.say("Searching, then repeating the search inside each fold to estimate the error.")
        analysis, details = analyst.analyse(), None
        if detailed:
            output.say("Computing the error curve and the selection frequency.")
            details = analyst.detail(analysis.search, options.subsamples)

    summary = summarize(analysis, details, _provenance(options))
    chosen = ", ".join(f"{name} = {value:.4g}" for name, value in summary["chosen"].items())
    estimate = summary["nested_error"]
    output.say(
        f"Chose {chosen}. Nested error ({summary['error_measure']}): {estimate['mean_error']:.3g}, "
        f"with a standard error of {estimate['standard_error']:.2g}."
    )
    if options.report and details:
        from gpufs.report.page import render  # matplotlib is slow to import

        output.write_atomically(options.report, render(analysis, details, summary))
    output.deliver(summary["candidates"], options.output, summary)
    return 0


def _search(options: Namespace) -> Any:
    settings: dict[str, Any] = method_options(options) | {
        "one_standard_error": options.one_standard_error,
        "n_jobs": -1 if options.scheduler else options.jobs,
        "progress": not options.no_progress,
    }
    if options.method == "l1svm":
        if options.k:
            raise ValueError("With l1svm, C sets the number of features: give --C in place of -k.")
        return L1SVCCV(Cs=options.C or 30, **settings)
    thetas = {"thetas": options.theta} if options.theta else {}
    return QPFSCV(n_features=options.k, random_state=options.seed, **thetas, **settings)


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    distributed = optional("distributed", "--scheduler", "dask")
    with distributed.Client(address, timeout=_PATIENCE) as client:
        client.wait_for_workers(1, timeout=_PATIENCE)
        with joblib.parallel_config(backend="dask"):
            yield


def _provenance(options: Namespace) -> dict[str, Any]:
    given = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in vars(options).items()
        if name not in ("command", "arguments") and value not in (None, [])
    }
    command = shlex.join(["gpufs", *options.arguments])
    return {"file": options.file.name, "command": command, "options": given}
