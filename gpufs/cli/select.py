"""`gpufs select`."""

from argparse import Namespace

from gpufs._utils import counters
from gpufs.cli import output
from gpufs.cli.messages import say
from gpufs.cli.prepare import input_files, prepare
from gpufs.report.summary import feature_rows

_DEFAULT_K = 50


def run(options: Namespace) -> int:
    output.check_destinations([options.output], input_files(options))
    cohort, method = prepare(options)
    k = min(options.k or max(_DEFAULT_K, len(cohort.kept)), cohort.dataset.X.shape[1])
    if options.k and options.k > k:
        options.warnings.add(
            f"-k is {options.k}, but there are only {k} features, so all are listed."
        )
    with counters.shown(not options.no_progress):
        selection = method.select(cohort.dataset, k)
    if selection.remark:
        say(selection.remark)
    rows = feature_rows(cohort, selection)
    output.deliver(rows, options.output, as_json=rows)
    return 0
