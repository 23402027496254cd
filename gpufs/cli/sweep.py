"""`gpufs sweep`."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib

from gpufs._utils import counters
from gpufs._utils.extras import optional
from gpufs.cli import output
from gpufs.cli.messages import say
from gpufs.cli.prepare import prepare
from gpufs.report.analysis import add_details, analyse
from gpufs.report.summary import summarize

_PATIENCE = 30  # seconds to wait for a scheduler, and for its first worker


def run(options: Namespace) -> int:
    output.check_destinations([options.output, options.report], [options.file, options.labels])
    dataset, method = prepare(options)
    search = method.search(
        one_standard_error=options.one_standard_error,
        n_jobs=-1 if options.scheduler else options.jobs,
        progress=not options.no_progress,
    )
    details = None
    with _cluster(options.scheduler), counters.shown(not options.no_progress):
        say("Searching, then repeating the search inside each fold to estimate the error.")
        analysis = analyse(dataset, method, search, options.folds, options.seed)
        if options.report or (options.output and options.output.suffix.lower() == ".json"):
            say("Computing the error curve and the selection frequency.")
            details = add_details(analysis, options.subsamples, options.seed)

    summary = summarize(analysis, details, _provenance(options))
    chosen = ", ".join(f"{name} = {value:.4g}" for name, value in summary["chosen"].items())
    estimate = summary["nested_error"]
    say(
        f"Chose {chosen}. Nested error ({summary['error_measure']}): {estimate['mean_error']:.3g}, "
        f"with a standard error of {estimate['standard_error']:.2g}."
    )
    if options.report and details:
        from gpufs.report.page import render  # matplotlib is slow to import

        output.write(options.report, render(analysis, details, summary))
    output.deliver(summary["candidates"], options.output, as_json=summary)
    return 0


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
